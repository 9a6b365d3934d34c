/* The consumer that adds samples up into a profile, over any number of recordings. */
#pragma once

#include "engine/consumer.h"
#include "profile/profile.h"

struct consumer *aggregator_new(const struct profile_detail *detail) NEVER_NULL;

/*
 * Hands over what has been added up, and starts a new profile. Within a recording, call
 * replay_catch_up() first.
 */
struct profile *aggregator_take(struct consumer *consumer) NEVER_NULL;

/* For one window, on any thread. It adds to the same profile, in the window's turn. */
struct consumer *aggregator_fork(struct consumer *consumer) NEVER_NULL;
void aggregator_free(struct consumer *consumer);
