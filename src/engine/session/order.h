/*
 * Puts records in time order. Rings are drained one after another, so a record is certain to be in
 * its place only once the round after its own has ended. Equal times keep their order of arrival.
 */
#pragma once

#include "base/vector.h"
#include "format/sample.h"

/* The record's bytes last until this returns, unless their chunk is held. */
typedef void order_deliver_fn(void *context, const struct record *record, const struct event *event,
                              uint64_t time);

struct order_entry {
    uint64_t time;
    const uint8_t *bytes;
    struct chunk *chunk;
    const struct event *event;
};

/* Set the first two fields, and leave the rest zero. */
struct order {
    order_deliver_fn *deliver;
    void *context;

    VECTOR(struct order_entry) waiting, spare;
    size_t delivered; /* of those that wait, in the midst of a delivery */
    size_t sorted;    /* so many of the first are in order */
    size_t runs;      /* that the others begin, roughly */
    uint64_t latest;  /* of all records so far */
    uint64_t settled; /* what `latest` was when the last round ended */
};

/* A record with no time, as synthesized ones have, is delivered at once. */
void order_add(struct order *order, const struct record *record, const struct event *event,
               uint64_t time);
void order_end_round(struct order *order);
/* For a caller who knows that nothing older than `time` is still to come. */
void order_deliver_until(struct order *order, uint64_t time);
/* Drops what is still waiting. */
void order_free(struct order *order);
