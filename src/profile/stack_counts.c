#include "profile/stack_counts.h"

void stack_counts_intern_group(struct stack_counts *counts, struct stack_group *group,
                               uint32_t *stacks)
{
    struct interner_request requests[STACK_GROUP_SIZE];
    size_t count = group->count;
    if (!count)
        return;
    for (size_t i = 0, start = 0; i < count; start = group->ends[i++])
        requests[i] = (struct interner_request){group->words.items + start,
                                                (group->ends[i] - start) * sizeof(uint32_t)};
    interner_add_all(&counts->stacks, requests, count, stacks);
    group->count = group->words.count = 0;
}

/* The place that has the entry's index plus one, or 0 if it is new. */
static uint32_t *find_entry(struct stack_counts *counts, const struct profile_entry *entry)
{
    vector_extend_to(&counts->first_entries, (size_t)entry->stack + 1);
    uint32_t *first = &counts->first_entries.items[entry->stack];
    if (!*first || counts->entries.items[*first - 1].labels == entry->labels)
        return first;

    const uint32_t key[] = {entry->labels, entry->stack};
    uint32_t other = interner_add(&counts->other_keys, key, sizeof(key));
    vector_extend_to(&counts->other_entries, (size_t)other + 1);
    return &counts->other_entries.items[other];
}

void stack_counts_add(struct stack_counts *counts, const struct profile_entry *entry)
{
    uint32_t *place = find_entry(counts, entry);
    if (*place) {
        counts->entries.items[*place - 1].samples += entry->samples;
        counts->entries.items[*place - 1].period += entry->period;
    } else {
        vector_push(&counts->entries, *entry);
        *place = (uint32_t)counts->entries.count;
    }
}

void stack_counts_free(struct stack_counts *counts)
{
    interner_free(&counts->stacks);
    vector_free(&counts->entries);
    vector_free(&counts->first_entries);
    interner_free(&counts->other_keys);
    vector_free(&counts->other_entries);
}
