#include "record/source/ring_guard.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "host/urgency.h"

enum {
    MOST_BYTES = 16 << 20,
    CROWDED_SHARE = 8,
    /* A flood writes a byte in 10 ns at best, so this leaves a ring half empty. */
    REST_NS_PER_BYTE = 4,
    STOP = -1,
};

struct taking {
    struct ring_guard *guard;
    const struct event *event;
    uint64_t last_time;
};

static void take(void *context, const void *bytes)
{
    struct taking *taking = context;
    struct record record = record_at(bytes, NULL);
    struct task_event task;
    if (task_event_decode(taking->event, &record, &task))
        taking->last_time = task.stamp.time;
    if (!floods_absorb(&taking->guard->floods, &task))
        buffer_put(&taking->guard->records, bytes, record.size);
}

static void make_room(struct ring_guard *guard, struct ring *ring, enum event_role role)
{
    if (ring_used(ring) < ring->size / CROWDED_SHARE || guard->records.size >= MOST_BYTES)
        return;
    struct taking taking = {guard, guard->events->plan->with_role[role]};
    if (role != ROLE_TRACKER)
        ring_read(ring, take, &taking);
    else if (!ring_read_gapless(ring, LARGEST_TASK_RECORD, take, &taking))
        time_span_widen(&guard->gap,
                        (struct time_span){taking.last_time, clock_now(CLOCK_MONOTONIC)});
}

static void *keep_guard(void *context)
{
    struct ring_guard *guard = context;
    pthread_setname_np(pthread_self(), "cgperf-guard");
    urgency_raise_to_real_time();
    struct timespec rest = timespec_of(guard->events->plan->task_ring_size * REST_NS_PER_BYTE);
    for (;;) {
        struct epoll_event ready[256];
        int count = epoll_wait(guard->events->task_poller, ready, ARRAY_SIZE(ready), -1);
        pthread_mutex_lock(&guard->lock);
        bool stops = false;
        for (int i = 0; i < count; i++) {
            uint64_t number = ready[i].data.u64;
            stops |= number == (uint64_t)STOP;
            if (number != (uint64_t)STOP)
                make_room(guard, event_set_ring(guard->events, number), number % ROLE_COUNT);
        }
        pthread_mutex_unlock(&guard->lock);
        if (stops)
            return NULL;
        /* A ring tells only the first who asks that it has news. */
        eventfd_write(guard->drain_waker, 1);
        ppoll(&(struct pollfd){guard->stopper, POLLIN}, 1, &rest, NULL);
    }
}

struct error *ring_guard_start(struct ring_guard *guard, struct event_set *events, int drain_waker)
{
    *guard = (struct ring_guard){events, drain_waker, eventfd(0, EFD_CLOEXEC)};
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&guard->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    struct epoll_event interest = {EPOLLIN, {.u64 = (uint64_t)STOP}};
    if (epoll_ctl(events->task_poller, EPOLL_CTL_ADD, guard->stopper, &interest) != 0)
        return error_errno(errno, "cannot wait for records");
    int failure = pthread_create(&guard->thread, NULL, keep_guard, guard);
    guard->is_running = !failure;
    return failure ? error_errno(failure, "cannot start a thread") : NULL;
}

void ring_guard_close(struct ring_guard *guard)
{
    if (!guard->events)
        return;
    if (guard->is_running) {
        eventfd_write(guard->stopper, 1);
        pthread_join(guard->thread, NULL);
    }
    cleanup_descriptor(&guard->stopper);
    pthread_mutex_destroy(&guard->lock);
    buffer_free(&guard->records);
    floods_free(&guard->floods);
}

void ring_guard_relieve(struct ring_guard *guard, const struct source_visitor *visitor)
{
    pthread_mutex_lock(&guard->lock);
    for (struct record record = {0}; buffer_next_record(&guard->records, &record);)
        visitor->take(visitor->context, record.bytes);
    id_map_for_each(slot, &guard->floods.by_process)
        visitor->passed_over(visitor->context, slot->item);
    if (guard->gap.until)
        visitor->missed_tasks(visitor->context, guard->gap);
    buffer_free(&guard->records);
    floods_free(&guard->floods);
    guard->gap = (struct time_span){0};
}

void ring_guard_release(struct ring_guard *guard)
{
    pthread_mutex_unlock(&guard->lock);
}
