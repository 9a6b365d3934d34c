#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/vector.h"

struct parallel_job {
    atomic_size_t next;
    size_t count;
    void (*work)(void *context, size_t index);
    void *context;
};

unsigned parallel_cpu_count(void)
{
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (unsigned)count : 1;
}

static void *work_until_done(void *argument)
{
    struct parallel_job *job = argument;
    for (size_t index; (index = atomic_fetch_add(&job->next, 1)) < job->count;)
        job->work(job->context, index);
    return NULL;
}

void parallel_for(size_t count, unsigned threads, void (*work)(void *context, size_t index),
                  void *context)
{
    struct parallel_job job = {.count = count, .work = work, .context = context};
    CLEANUP(vector_free) VECTOR(pthread_t) started = {0};
    /* If a thread cannot start, the others do its share. */
    for (pthread_t thread; started.count + 1 < MIN(count, (size_t)threads) &&
                           pthread_create(&thread, NULL, work_until_done, &job) == 0;)
        vector_push(&started, thread);
    work_until_done(&job);
    vector_for_each(thread, &started)
        pthread_join(*thread, NULL);
}
