/* Weights by labels and stack, both given as numbers. A zeroed table is empty. */
#pragma once

#include "profile/profile.h"

struct stack_counts {
    struct interner stacks;
    VECTOR(struct profile_entry) entries; /* in order of first appearance */

    /* Most stacks have one set of labels, so the first is found without hashing. */
    u32_vector first_entries;
    struct interner other_keys;
    u32_vector other_entries;
};

static inline uint32_t stack_counts_intern(struct stack_counts *counts, const u32_vector *stack)
{
    return interner_add(&counts->stacks, stack->items, stack->count * sizeof(uint32_t));
}

void stack_counts_add(struct stack_counts *counts, const struct profile_entry *entry);
void stack_counts_free(struct stack_counts *counts);
