/*
 * Empties the rings, and puts their records in an order in which each cause precedes its effects.
 * For the thread that drains the rings.
 */
#pragma once

#include "engine/order.h"
#include "record/event_set.h"

/* How far the thread that writes is behind, and so what becomes of a sample. */
enum intake_pressure {
    PRESSURE_NONE,
    PRESSURE_DROP_STACKS,
    PRESSURE_DROP_SAMPLES,
};

struct arrival {
    size_t offset;
    uint64_t time;
    const struct event *event;
};

/* Set `events` and the order's first two fields, and leave the rest zero. */
struct intake {
    struct event_set *events;
    /* It delivers the kernel's event, but the ids in the record are those of the stored one. */
    struct order order;
    enum intake_pressure pressure;
    u64_vector dropped; /* samples, for each sampled event; for the caller to clear */

    struct buffer bytes; /* of `arrivals`, which the order has yet to get */
    struct buffer spare;
    VECTOR(struct arrival) arrivals;
    struct id_map pending_execs;
};

void intake_free(struct intake *intake);

/* Delivers all that had arrived before the call. */
void intake_pull(struct intake *intake);

/* Each delivered record goes through this, once it has been acted on or just before. */
void intake_retire(struct intake *intake, const struct record *record);
/* Whether a record that is not yet retired, or even read, gives the pid another program. */
bool intake_exec_is_pending(struct intake *intake, int32_t pid);
