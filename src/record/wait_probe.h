/* What /proc shows of a thread whose last switch was not seen. It never stops the thread. */
#pragma once

#include "format/sample.h"

struct thread_glimpse {
    bool runnable; /* or running */
    bool sleeps_soundly;
    bool in_kernel;
    int cpu;
};

/* False if the thread has gone. */
bool wait_probe_state(int tid, struct thread_glimpse *glimpse) MUST_CHECK;

/*
 * Appends a sample of the kernel's `event` with the user stack of a sleeping thread, or nothing if
 * it is awake or may not be read. The caller has to find out whether it woke meanwhile.
 */
void wait_probe_stack(const struct event *event, const struct stamp *stamp, uint64_t cgroup,
                      struct buffer *out);
