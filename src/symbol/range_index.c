#include "symbol/range_index.h"

enum {
    MAX_NESTING = 1024 /* so that a hostile file cannot make each search linear */
};

void range_index_add(struct range_index *index, uint64_t start, uint64_t size, uint32_t value)
{
    vector_push(&index->ranges, (struct range){.start = start, .size = size, .value = value});
}

static int compare_ranges(const void *left_item, const void *right_item)
{
    const struct range *left = left_item, *right = right_item;
    if (left->start != right->start)
        return COMPARE(left->start, right->start);
    return COMPARE(left->value, right->value);
}

void range_index_sort(struct range_index *index)
{
    vector_sort(&index->ranges, compare_ranges);
}

void range_index_link(struct range_index *index)
{
    struct range *ranges = index->ranges.items;
    for (size_t i = 0; i < index->ranges.count; i++) {
        uint32_t enclosing = (uint32_t)i;
        while (enclosing && !range_holds(&ranges[enclosing - 1], ranges[i].start))
            enclosing = ranges[enclosing - 1].enclosing;
        ranges[i].enclosing = enclosing;
    }
}

void range_index_free(struct range_index *index)
{
    vector_free(&index->ranges);
}

static const struct range *search_outwards(const struct range_index *index, size_t link,
                                           uint64_t address)
{
    for (unsigned steps = 0; link && steps < MAX_NESTING; steps++) {
        const struct range *range = &index->ranges.items[link - 1];
        if (range_holds(range, address))
            return range;
        link = range->enclosing;
    }
    return NULL;
}

const struct range *range_index_find(const struct range_index *index, uint64_t address)
{
    size_t begun = COUNT_LEADING(i, index->ranges.count, index->ranges.items[i].start <= address);
    return search_outwards(index, begun, address);
}

const struct range *range_index_find_outer(const struct range_index *index,
                                           const struct range *inner, uint64_t address)
{
    return search_outwards(index, inner->enclosing, address);
}
