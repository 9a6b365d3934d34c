#include "record/existing.h"

#include "base/clock.h"
#include "base/log.h"

static void add_thread(struct sieve *sieve, int pid, int tid)
{
    task_watch_add_existing(&sieve->tasks, pid, tid);
    if (sieve->off_cpu)
        off_cpu_roster_add_existing(&sieve->off_cpu->roster, pid, tid, clock_now(CLOCK_MONOTONIC));
}

/* There may be very many, so the rings are emptied in between. */
static void feed_thread(struct sieve *sieve, int pid, int tid)
{
    sieve_pull(sieve);
    add_thread(sieve, pid, tid);
}

static void feed_all_processes(struct sieve *sieve)
{
    CLEANUP(vector_free) int_vector pids = {0};
    procfs_list_processes(&pids);
    vector_for_each(pid, &pids) {
        CLEANUP(vector_free) int_vector tids = {0};
        procfs_list_threads(*pid, &tids);
        vector_for_each(tid, &tids)
            feed_thread(sieve, *pid, *tid);
    }
}

/* False if every thread of the process has events, of its own or by inheritance. */
static bool attach_new_threads(struct sieve *sieve, int pid)
{
    CLEANUP(vector_free) int_vector tids = {0};
    procfs_list_threads(pid, &tids);
    /* A thread shows in /proc just before its FORK is written. */
    nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
    sieve_pull(sieve);
    if (vector_last(&sieve->lost))
        return false; /* a second set of events would count a thread twice */

    bool any = false;
    vector_for_each(tid, &tids) {
        struct procfs_task task;
        if (task_watch_is_described(&sieve->tasks, *tid) || !procfs_read_task(*tid, &task))
            continue;
        struct error *error = event_set_add_thread(sieve->intake.events, *tid);
        if (error) {
            log_error_as_warning(error_context(error, "new threads of %d are not recorded", pid));
            return false;
        }
        add_thread(sieve, task.pid, *tid);
        any = true;
    }
    return any;
}

static void feed_chosen_threads(struct sieve *sieve)
{
    enum {
        MAX_ATTEMPTS = 8
    };
    vector_for_each(thread, &sieve->target->threads)
        feed_thread(sieve, thread->pid, thread->tid);
    if (sieve->plan->scope != SCOPE_EVERYTHING)
        return;
    vector_for_each(pid, &sieve->target->options->pids) {
        for (int attempt = 0; attempt < MAX_ATTEMPTS && attach_new_threads(sieve, *pid);)
            attempt++;
    }
}

static void feed_tasks(struct sieve *sieve)
{
    const struct target *target = sieve->target;
    CLEANUP(vector_free) int_vector tids = {0};
    switch (target->kind) {
    case TARGET_COMMAND:
        task_watch_add_held(&sieve->tasks, target->threads.items[0].pid);
        break;
    case TARGET_TASKS:
        feed_chosen_threads(sieve);
        break;
    case TARGET_CGROUPS:
        cgroup_watch_list_threads(&sieve->cgroups, &tids);
        vector_for_each(tid, &tids)
            feed_thread(sieve, 0, *tid);
        break;
    case TARGET_MACHINE:
        /* With -C, which tasks will run there is not known until they do. */
        if (sieve->plan->scope == SCOPE_EVERYTHING)
            feed_all_processes(sieve);
        break;
    }
}

void existing_feed(struct sieve *sieve)
{
    if (sieve->plan->samples_kernel)
        kernel_watch_begin(&sieve->kernel);
    if (sieve->plan->tracks_cgroups)
        cgroup_watch_begin(&sieve->cgroups);
    feed_tasks(sieve);
}
