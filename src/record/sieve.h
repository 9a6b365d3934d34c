/* Passes the records that concern the target on to the feed. For the drain's thread. */
#pragma once

#include "record/intake.h"
#include "record/kernel_watch.h"
#include "record/off_cpu_watch.h"
#include "record/task_watch.h"

struct held_record {
    struct record record;
    const struct event *event;
};

struct sieve {
    const struct event_plan *plan;
    struct target *target;
    struct intake intake;
    struct feed feed;
    struct kernel_watch kernel;
    struct cgroup_watch cgroups;
    struct task_watch tasks;
    struct off_cpu_watch *off_cpu; /* may be NULL */

    /* All from the first sample of a container that its runtime has yet to name. */
    VECTOR(struct held_record) held;
    /* By LOST records so far, for each stored event. */
    u64_vector lost;
};

/* The sieve must not move afterwards. */
void sieve_init(struct sieve *sieve, struct event_set *events, struct target *target,
                const annotator_list *annotators);
void sieve_free(struct sieve *sieve);

/* Moves what the rings have into the feed. */
void sieve_pull(struct sieve *sieve);

/* Whether records wait that no new one may come to push out. */
static inline bool sieve_is_holding(const struct sieve *sieve)
{
    return sieve->held.count || sieve->intake.order.waiting.count || sieve->intake.arrivals.count;
}
