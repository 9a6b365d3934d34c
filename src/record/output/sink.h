/* Where a recorder's finished records go: one output after another, each of which stands alone. */
#pragma once

#include "format/event.h"
#include "format/features.h"

struct sink;

/* They are called by one thread at a time. An error from any of them ends the recording. */
struct sink_hooks {
    /* `events` and `features` last until the output has ended. */
    struct error *(*begin)(struct sink *sink, const struct event_list *events,
                           const struct features *features);
    /* One round of whole records. */
    struct error *(*write)(struct sink *sink, const void *records, size_t size);
    /* Once for each begin that succeeded, also after a write has failed. */
    struct error *(*end)(struct sink *sink);
};

/* Each kind embeds this, and finds itself with container_of(). */
struct sink {
    const struct sink_hooks *hooks;
    bool is_stream;        /* its reader cannot look ahead for names that came late */
    bool is_impatient;     /* it would rather have samples ahead of their names than late */
    uint64_t time_reached; /* on the samples' clock: no record so far is later */
};
