/* The buffer through which one CPU's events send their records. One thread at a time. */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"
#include "base/error.h"

/* A zeroed ring is closed. */
struct ring {
    int descriptor; /* readable once enough has arrived; it never hangs up */
    struct perf_event_mmap_page *control;
    uint64_t size;
    struct buffer wrapped; /* a record that lay across the end */
};

/*
 * `size` is a power of two and at least a page. A poller wakes for each `wake_bytes` that arrive.
 * If the limit on locked memory is the cause of a failure, the error's errnum is EPERM.
 */
struct error *ring_open(struct ring *ring, int cpu, uint64_t size, uint32_t wake_bytes) MUST_CHECK;
void ring_close(struct ring *ring);

static inline bool ring_is_open(const struct ring *ring)
{
    return ring->control != NULL;
}

/* The event is on the ring's CPU and on CLOCK_MONOTONIC. Returns 0 or an errno value. */
int ring_attach(const struct ring *ring, int event_descriptor);

uint64_t ring_used(const struct ring *ring);
/* Whether so little room is left that a record may have been turned away. */
bool ring_is_nearly_full(const struct ring *ring);

/* The record's bytes last until it returns. */
typedef void ring_visitor(void *context, const void *record);

/* Visits each record that has arrived. */
void ring_read(struct ring *ring, ring_visitor *visit, void *context);
/* The same, but it stops, with false, where a record of that size may have been turned away. */
bool ring_read_gapless(struct ring *ring, uint64_t record_size, ring_visitor *visit, void *context)
    MUST_CHECK;
