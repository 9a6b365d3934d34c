/*
 * One event's samples, added up by sort keys. The time taken grows with the distinct stacks, not
 * with the samples. A grouping borrows its profile, and several threads may read it.
 */
#pragma once

#include "profile/sort_key.h"
#include "profile/weight.h"

struct group_request {
    uint32_t event;
    struct sort_keys keys;
    enum value_style style;
    bool children;     /* count a stack for each row that it passes through, once */
    bool keep_entries; /* as call trees need */
};

struct row_entry {
    uint32_t entry;
    /* The levels from the leaf to the row's outermost; all of them if the leaf is the row's. */
    uint32_t depth;
};

struct group_row {
    /* Of one of its samples, so they speak for the row only as far as the keys go. */
    uint32_t labels;
    uint32_t location;
    struct weight self;
    struct weight total;              /* with children, if they were asked for */
    VECTOR(struct row_entry) entries; /* those that make up `total`, if they were asked for */
};

struct grouping {
    const struct profile *profile;
    struct group_request request;
    VECTOR(struct group_row) rows; /* the heaviest first, then by name */
    uint32_t *code_classes;        /* by location; equal where the keys see no difference */
};

void grouping_build(struct grouping *grouping, const struct profile *profile,
                    const struct group_request *request);
void grouping_free(struct grouping *grouping);

static inline struct key_value group_row_value(const struct grouping *grouping,
                                               const struct group_row *row, enum sort_key key)
{
    return key_value_of(grouping->profile, key, grouping->request.style, row->labels,
                        row->location);
}

/* Whether the code at `location` is the code of this row. */
static inline bool group_row_covers(const struct grouping *grouping, const struct group_row *row,
                                    uint32_t location)
{
    return grouping->code_classes[location] == grouping->code_classes[row->location];
}

/* How many rows, all of which come first, have at least this share of the event. */
size_t grouping_count_at_least(const struct grouping *grouping, double percent);
