#include "agent/upload/upload_signal.h"

#include "base/clock.h"

void upload_signal_init(struct upload_signal *signal)
{
    *signal = (struct upload_signal){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
}

void upload_signal_destroy(struct upload_signal *signal)
{
    pthread_cond_destroy(&signal->changed);
    pthread_mutex_destroy(&signal->lock);
}

void upload_signal_window(struct upload_signal *signal, const struct window_file *ended)
{
    pthread_mutex_lock(&signal->lock);
    signal->latest = *ended;
    pthread_cond_broadcast(&signal->changed);
    pthread_mutex_unlock(&signal->lock);
}

void upload_signal_stop(struct upload_signal *signal, uint64_t grace)
{
    pthread_mutex_lock(&signal->lock);
    signal->deadline = clock_now(CLOCK_MONOTONIC) + grace;
    pthread_cond_broadcast(&signal->changed);
    pthread_mutex_unlock(&signal->lock);
}

struct window_file upload_signal_latest(struct upload_signal *signal)
{
    pthread_mutex_lock(&signal->lock);
    struct window_file latest = signal->latest;
    pthread_mutex_unlock(&signal->lock);
    return latest;
}

bool upload_signal_wait(struct upload_signal *signal, uint64_t known, uint64_t until)
{
    until = until ?: INT64_MAX;
    const struct timespec end = {(time_t)(until / NS_PER_SECOND), (long)(until % NS_PER_SECOND)};
    pthread_mutex_lock(&signal->lock);
    while (signal->latest.number <= known && !signal->deadline &&
           clock_now(CLOCK_MONOTONIC) < until)
        pthread_cond_clockwait(&signal->changed, &signal->lock, CLOCK_MONOTONIC, &end);
    bool going_on = signal->latest.number > known || !signal->deadline;
    pthread_mutex_unlock(&signal->lock);
    return going_on;
}

bool upload_signal_sleep_until(struct upload_signal *signal, uint64_t until)
{
    return upload_signal_wait(signal, UINT64_MAX, until);
}

bool upload_signal_is_later_than(struct upload_signal *signal, uint64_t overtime)
{
    pthread_mutex_lock(&signal->lock);
    uint64_t deadline = signal->deadline;
    pthread_mutex_unlock(&signal->lock);
    return deadline && clock_now(CLOCK_MONOTONIC) >= deadline + overtime;
}
