#include "agent/upload_signal.h"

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

bool upload_signal_wait(struct upload_signal *signal, struct window_file *latest)
{
    pthread_mutex_lock(&signal->lock);
    while (signal->latest.number <= latest->number && !signal->deadline)
        pthread_cond_wait(&signal->changed, &signal->lock);
    bool is_new = signal->latest.number > latest->number;
    *latest = signal->latest;
    pthread_mutex_unlock(&signal->lock);
    return is_new;
}

bool upload_signal_sleep(struct upload_signal *signal, uint64_t duration)
{
    uint64_t end = clock_now(CLOCK_MONOTONIC) + duration;
    const struct timespec until = {(time_t)(end / NS_PER_SECOND), (long)(end % NS_PER_SECOND)};
    pthread_mutex_lock(&signal->lock);
    while (!signal->deadline && clock_now(CLOCK_MONOTONIC) < end)
        pthread_cond_clockwait(&signal->changed, &signal->lock, CLOCK_MONOTONIC, &until);
    bool going_on = !signal->deadline;
    pthread_mutex_unlock(&signal->lock);
    return going_on;
}

bool upload_signal_is_late(struct upload_signal *signal)
{
    pthread_mutex_lock(&signal->lock);
    uint64_t deadline = signal->deadline;
    pthread_mutex_unlock(&signal->lock);
    return deadline && clock_now(CLOCK_MONOTONIC) >= deadline;
}
