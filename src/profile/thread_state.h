/* What a thread was doing with its time. Recordings store these numbers. */
#pragma once

#include "base/compiler.h"

enum thread_state {
    THREAD_RUNNING = 0,
    THREAD_THROTTLED = 1, /* by the CPU quota of its cgroup, or of one above */
    THREAD_RUNQUEUE = 2,
    THREAD_BLOCKED = 3,
    THREAD_RUNNABLE = 4, /* throttled or in the run queue: the kernel did not tell which */
    THREAD_UNKNOWN = 5,  /* records were lost */
    THREAD_STATE_COUNT,
};

/* One word, as in JSON. */
static inline const char *thread_state_name(enum thread_state state)
{
    static const char *const names[THREAD_STATE_COUNT] = {
        "running", "throttled", "runqueue", "blocked", "runnable", "unknown",
    };
    return names[state];
}
