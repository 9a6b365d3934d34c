/*
 * Uploads an agent's finished windows, which it reads from disk with a thread for each receiver.
 * Only pusher_stop() waits for a receiver.
 */
#pragma once

#include "format/window_folder.h"

/* As the user gave them. They outlive the pusher. */
struct push_options {
    text_vector receivers;    /* each KIND=URL */
    text_vector token_files;  /* each [KIND=]FILE */
    text_vector header_files; /* likewise */
    text_vector ca_files;     /* likewise */
};

struct push_counters {
    uint64_t uploads; /* requests that were accepted */
    uint64_t retries;
    uint64_t repeated; /* accepted profiles that may have arrived before */
    uint64_t refused;  /* requests that were refused for good, wholly or in part */
    uint64_t dropped;  /* windows that were deleted, or grew too old, before they could be sent */
};

struct pusher;

/* Checks the options, and changes nothing. `*pusher` stays NULL if they name no receiver. */
struct error *pusher_open(const struct push_options *options, struct pusher **pusher) MUST_CHECK;

/* The agent holds the lock of `directory`. */
struct error *pusher_start(struct pusher *pusher, const char *directory) MUST_CHECK;

/* A window has ended, and has its final name. Any thread may call these two. */
void pusher_wake(struct pusher *pusher, const struct window_file *ended);
struct push_counters pusher_counters(const struct pusher *pusher);

/*
 * The lowest number of a window that some receiver still waits for; all below it are done with.
 * It is 0 until pusher_start(). Any thread may call it, and it never waits.
 */
uint64_t pusher_oldest_waiting(const struct pusher *pusher);

/*
 * After the last window has ended: gives what is left two seconds, and a request that has been sent
 * longer for its answer. Then it stops the threads.
 */
void pusher_stop(struct pusher *pusher);
/* It stops first, if need be. */
void pusher_close(struct pusher *pusher);
