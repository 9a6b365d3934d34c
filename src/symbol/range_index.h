/* Address ranges that may nest: add them, finish, and then search. A zeroed index is empty. */
#pragma once

#include "base/vector.h"

struct range {
    uint64_t start;
    uint64_t size;
    uint32_t value;     /* among ranges with one start, the highest counts as innermost */
    uint32_t enclosing; /* the index of an earlier range that holds `start`, plus 1; or 0 */
};

struct range_index {
    VECTOR(struct range) ranges;
};

void range_index_add(struct range_index *index, uint64_t start, uint64_t size, uint32_t value);
/* After sorting and before linking, the caller may change sizes. */
void range_index_sort(struct range_index *index);
void range_index_link(struct range_index *index);
void range_index_free(struct range_index *index);

static inline void range_index_finish(struct range_index *index)
{
    range_index_sort(index);
    range_index_link(index);
}

static inline bool range_holds(const struct range *range, uint64_t address)
{
    return address >= range->start && address - range->start < range->size;
}

/* The innermost range that holds the address, or NULL. */
const struct range *range_index_find(const struct range_index *index, uint64_t address);
/* The next one outwards from `inner` that also holds it, or NULL. */
const struct range *range_index_find_outer(const struct range_index *index,
                                           const struct range *inner, uint64_t address);
