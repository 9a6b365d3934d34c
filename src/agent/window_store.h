/*
 * An agent's hold on its directory: the lock, the numbering of windows, and which of them to
 * delete. It deletes only files that have a window's name. One thread at a time, but for the
 * atomics.
 */
#pragma once

#include <stdatomic.h>

#include "agent/problem_log.h"
#include "format/window_folder.h"

#define LONGEST_WINDOW (3600 * NS_PER_SECOND)

struct retention {
    uint64_t keep; /* nanoseconds of recording: no clock is asked, so none can empty the store */
    uint64_t max_size;
};

struct window_store {
    const char *path;
    struct retention retention;
    int folder;
    int lock;
    uint64_t last_number;

    VECTOR(struct stored_window {
        struct window_file file;
        uint64_t size;
        uint64_t length;
    }) windows; /* the finished ones, the oldest first */
    uint64_t length;
    _Atomic uint64_t size;
    _Atomic uint64_t deleted;

    uint64_t least_size; /* while the disk is full, what it does not give up; else 0 */
    struct problem cannot_delete, cannot_rename, short_of_space;
};

/* Makes and locks the directory, and finishes what a killed agent left. `path` outlives it. */
struct error *window_store_open(struct window_store *store, const char *path,
                                struct retention retention) MUST_CHECK;
/* A zeroed one may be closed, and so may one that failed to open. */
void window_store_close(struct window_store *store);

/* Makes the next window's file. */
struct error *window_store_create(struct window_store *store, uint64_t start,
                                  struct window_file *window, int *descriptor) MUST_CHECK;
/* Gives an open window its final name, and deletes those that are now too old. */
struct window_file window_store_finish(struct window_store *store, const struct window_file *window,
                                       uint64_t start, uint64_t end);
void window_store_discard(struct window_store *store, const struct window_file *window);

/* Before the open window grows from `size` by `more` bytes. */
void window_store_make_room(struct window_store *store, uint64_t size, uint64_t more);
