/* Walks a copied stack from its leaf towards its root, and says why it stopped. */
#pragma once

#include "base/vector.h"
#include "unwind/rule_cache.h"
#include "unwind/thread_state.h"

enum {
    WALK_MAX_FRAMES = 2048
};

struct walk_input {
    struct registers registers; /* with at least REGISTERS_TRACKED */
    struct stack_copy stack;
    /* The return addresses that the kernel found by frame pointer, if any; maybe unaligned. */
    const uint8_t *kernel_chain;
    size_t kernel_chain_count;

    /* False unless code is mapped at the address. */
    bool (*find_region)(const void *space, uint64_t address, struct code_region *region);
    const void *space;
    /* It goes before each address that is not just after a call, so before the leaf too. */
    uint64_t exact_marker;
};

/* Appends the addresses, leaf first. */
enum stack_end walk_stack(struct rule_cache *cache, const struct walk_input *input,
                          u64_vector *addresses);
