/* The thread that keeps the rings empty. It never parses a file, and never waits for the output. */
#pragma once

#include "record/handover.h"
#include "record/sieve.h"

struct drain {
    struct handover *handover;
    struct event_set *events;
    struct sieve sieve;
    uint64_t last_batch;
    uint64_t next_upkeep;
    uint64_t upkeeps;
    u64_vector losses_told; /* to earlier outputs, for each stored event */
};

/* Starts the events, and hands over what existed. The drain must not move afterwards. */
void drain_begin(struct drain *drain, struct handover *handover, struct event_set *events,
                 struct target *target, const annotator_list *annotators);
/* The thread's body, given the drain. It returns after a stop request, having closed the queue. */
void *drain_run(void *context);
void drain_free(struct drain *drain);
