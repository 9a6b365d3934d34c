/*
 * A window, read back to be cut into pieces. Its entries are in an order that depends on the file
 * alone, so that a span of them means the same to the next agent.
 */
#pragma once

#include "agent/upload/push_protocol.h"
#include "agent/upload/upload_ledger.h"

struct window_series {
    uint32_t first, end; /* in the order */
    uint64_t hash;       /* the same in every window */
};

struct upload_window {
    const struct push_protocol *protocol;
    struct window_file file;
    struct profile *profile;
    u32_vector order; /* the profile's entries, by event and series */
    VECTOR(struct window_series) series;
};

/* One profile of one series. */
struct upload_piece {
    struct entry_span span;
    uint64_t series;
    struct export_part part; /* it borrows from the window */
    size_t size;             /* before compression */
    uint64_t samples;
};

/* The caller has set the first two fields. It opens no file but the window. */
struct error *upload_window_read(struct upload_window *window, const char *directory) MUST_CHECK;
/* Leaves it zeroed. */
void upload_window_free(struct upload_window *window);

const struct window_series *upload_window_series_at(const struct upload_window *window,
                                                    uint32_t entry);
/* The first piece of `span`. It exceeds `max_size` only if it is a single entry, or in doubt. */
struct upload_piece upload_window_cut(const struct upload_window *window, struct entry_span span,
                                      size_t max_size);
