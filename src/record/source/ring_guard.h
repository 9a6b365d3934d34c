/*
 * A thread that makes room in the rings of task records while the drain is busy, blocked or kept
 * from running. A flood fills one in milliseconds, and what is then lost may be anyone's.
 */
#pragma once

#include <pthread.h>

#include "record/source/event_set.h"

struct ring_guard {
    struct event_set *events;
    int drain_waker;
    int stopper;
    pthread_t thread;
    bool is_running;

    pthread_mutex_t lock; /* of the rings of task records, and of what follows */
    struct buffer records;
    struct floods floods;
    struct time_span gap;
};

/* `drain_waker` is an eventfd. Close the guard even if this fails, and before the events. */
struct error *ring_guard_start(struct ring_guard *guard, struct event_set *events, int drain_waker)
    MUST_CHECK;
void ring_guard_close(struct ring_guard *guard);

/* Gives the visitor what was taken from the rings. They are the caller's until the release. */
void ring_guard_relieve(struct ring_guard *guard, const struct source_visitor *visitor);
void ring_guard_release(struct ring_guard *guard);
