#include "host/urgency.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    URGENT_NICENESS = -10
};

static int own_niceness(void)
{
    return getpriority(PRIO_PROCESS, (id_t)gettid());
}

void urgency_raise(void)
{
    if (own_niceness() <= 0 && own_niceness() > URGENT_NICENESS)
        setpriority(PRIO_PROCESS, (id_t)gettid(), URGENT_NICENESS);
}

void urgency_raise_to_real_time(void)
{
    urgency_raise();
    if (own_niceness() <= 0 && sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
}
