/*
 * Uploads an agent's finished windows, which it reads from disk on a thread of its own. It finds
 * them with format/window_folder.h. None of these waits for a receiver.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

/* As the user gave them. */
struct push_options {
    text_vector receivers; /* the text of each --push */
};

struct push_counters {
    uint64_t uploads; /* requests that were accepted */
    uint64_t retries;
    uint64_t refused; /* requests that were refused for good */
    uint64_t dropped; /* windows that were deleted before they could be sent */
};

struct pusher;

/* Checks the options, and touches nothing. `*pusher` stays NULL if they name no receiver. */
struct error *pusher_open(const struct push_options *options, struct pusher **pusher) MUST_CHECK;

/* The agent holds the lock of `directory`, and the signals that end it are blocked. */
struct error *pusher_start(struct pusher *pusher, const char *directory) MUST_CHECK;

/* A window has ended. Any thread may call these two. */
void pusher_wake(struct pusher *pusher);
struct push_counters pusher_counters(const struct pusher *pusher);

/* After the last window has ended: gives what is left a few seconds, and stops the thread. */
void pusher_stop(struct pusher *pusher);
/* It stops first, if need be. */
void pusher_close(struct pusher *pusher);
