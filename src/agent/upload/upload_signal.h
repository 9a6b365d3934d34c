/* What the agent tells the threads that upload. Any thread may call these. */
#pragma once

#include <pthread.h>

#include "format/window_folder.h"

struct upload_signal {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct window_file latest; /* to have ended; zeroed until one has */
    uint64_t deadline;         /* on the monotonic clock; 0 until the agent stops */
};

void upload_signal_init(struct upload_signal *signal);
void upload_signal_destroy(struct upload_signal *signal);

void upload_signal_window(struct upload_signal *signal, const struct window_file *ended);
void upload_signal_stop(struct upload_signal *signal, uint64_t grace);

struct window_file upload_signal_latest(struct upload_signal *signal);

/*
 * Waits for a window with a number above `known`, or until that time on the monotonic clock, if it
 * is not 0. False if the agent stops without such a window.
 */
bool upload_signal_wait(struct upload_signal *signal, uint64_t known, uint64_t until) MUST_CHECK;
/* False, at once, if the agent stops. */
bool upload_signal_sleep_until(struct upload_signal *signal, uint64_t until) MUST_CHECK;
/* Whether the agent has stopped, and the grace has been over for `overtime`. */
bool upload_signal_is_later_than(struct upload_signal *signal, uint64_t overtime);

static inline bool upload_signal_is_late(struct upload_signal *signal)
{
    return upload_signal_is_later_than(signal, 0);
}
