/*
 * A sink that makes each output a window in a store. It never fails: what cannot be written is
 * logged and counted, and gets a window of its own, which tells of the loss, once that can be
 * written.
 */
#pragma once

#include "agent/outage.h"
#include "agent/upload/push.h"
#include "agent/window_store.h"
#include "format/write/writer.h"
#include "record/output/sink.h"

/* Any thread may read the atomics. */
struct window_sink {
    struct sink sink;
    struct window_store *store;
    struct pusher *pusher; /* may be NULL */

    _Atomic bool wants_new_window; /* this one has failed, or has grown too large */
    _Atomic uint64_t windows;
    _Atomic uint64_t bytes;
    _Atomic uint64_t dropped_samples;

    const struct event_list *events;
    const struct features *features;
    struct window_file window;
    int descriptor;
    struct writer *writer; /* NULL once the window has failed */
    bool has_samples;
    uint64_t stored_until; /* on the samples' clock */
    struct outage outage;
    struct problem cannot_write;
};

void window_sink_init(struct window_sink *sink, struct window_store *store, struct pusher *pusher);
void window_sink_free(struct window_sink *sink);
