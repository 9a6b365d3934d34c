/* What /proc shows of a thread whose last switch was not seen. It never stops the thread. */
#pragma once

#include "format/sample.h"

struct thread_glimpse {
    bool runnable; /* or running */
    bool sleeps_soundly;
    bool in_kernel;
    int cpu;
};

/* False if the thread has gone, or is on its way. */
bool wait_probe_state(int tid, struct thread_glimpse *glimpse) MUST_CHECK;

/* On cgroup v1, /proc puts a thread that has begun to exit in the root. Ask this afterwards. */
static inline bool wait_probe_is_alive(int tid)
{
    return wait_probe_state(tid, &(struct thread_glimpse){0});
}

/*
 * Appends a sample of the kernel's `event` with the user stack of a sleeping thread, or nothing if
 * it is awake or may not be read. The caller has to find out whether it woke meanwhile.
 */
void wait_probe_stack(const struct event *event, const struct stamp *stamp, uint64_t cgroup,
                      struct buffer *out);
