/*
 * An agent's hold on its directory: the lock, the numbering of windows, and which of them to
 * delete. It deletes only files that have a window's name. One thread at a time writes windows,
 * and the keeper works beside it. Any thread may read the atomics.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "agent/merge/merge_plan.h"
#include "base/problem_log.h"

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

    pthread_mutex_t mutex; /* for all that follows */
    pthread_cond_t changed;
    bool has_keeper, keeper_is_called, keeper_has_work;
    stored_windows windows; /* the finished ones, the oldest first */
    uint64_t open_size;
    uint64_t backlog; /* what an agent with a larger limit left, which takes a while to thin */
    uint64_t largest_size;
    uint64_t room; /* that the disk has for all windows */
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
/* Takes back the open window with its number, since a gap means that a window was deleted. */
void window_store_discard(struct window_store *store, const struct window_file *window);

/*
 * Before the open window grows from `size` by `more` bytes. Rather than delete windows, it waits a
 * while for the keeper to thin them.
 */
void window_store_make_room(struct window_store *store, uint64_t size, uint64_t more);

void window_store_call_keeper(struct window_store *store);

/* The rest are for the keeper, which holds the mutex. */

struct merge_plan window_store_plan(const struct window_store *store, uint64_t oldest_waiting);
/* NULL if it has been deleted. */
struct stored_window *window_store_find(struct window_store *store, uint64_t number);
/* `merged` has taken the place of `count` windows, whose files the caller deletes. */
void window_store_replace(struct window_store *store, const struct window_file *merged,
                          size_t count, bool ends_run);
/* For a change, or until `deadline` on CLOCK_MONOTONIC, and then it is false. */
bool window_store_wait(struct window_store *store, uint64_t deadline);
/* It can do no more until it is called. */
void window_store_rest(struct window_store *store);
