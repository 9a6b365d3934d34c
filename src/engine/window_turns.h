/*
 * Reads a history's windows on several threads. Each opens and unpacks one, does what it can
 * alone, and then waits for its turn. So what the windows share is changed in their order.
 */
#pragma once

#include "engine/history.h"

struct window_turns;

struct window_turn {
    struct window_turns *all;
    size_t index;
    struct reader *reader;
    bool has_come;
    bool is_first; /* of those that could be opened; known once it has come */
};

/* False if there is no point in going on. It is not called for a window that cannot be opened. */
typedef bool window_visitor(void *context, struct window_turn *turn);

/* How many windows are in hand at once. */
unsigned window_turns_width(const struct history *history, unsigned threads);

/* Returns how many windows were visited. */
size_t window_turns_run(struct history *history, unsigned threads, window_visitor *visit,
                        void *context);

/* The turn lasts until the visit ends. False if an earlier one saw no point in going on. */
bool window_turn_await(struct window_turn *turn);
