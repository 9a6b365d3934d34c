/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Reads the words of V8's heap. The kernel takes as long for a word as for a block, and a frame
 * takes some twenty words of a few objects, so the blocks are kept for the rest of the sample.
 */
#pragma once

#include "bpf/runtime_program.h"

enum {
    WORD = 8,
    BLOCK_SIZE = 128,
    KEPT_BLOCKS = 61, /* odd, since the heap's pages start at round addresses */
};

struct kept_blocks {
    __u64 starts[KEPT_BLOCKS];
    __u64 words[KEPT_BLOCKS][BLOCK_SIZE / WORD];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct kept_blocks);
} v8_blocks SEC(".maps");

INLINE struct kept_blocks *kept_blocks(void)
{
    __u32 only = 0;
    return bpf_map_lookup_elem(&v8_blocks, &only);
}

INLINE void forget_blocks(void)
{
    struct kept_blocks *kept = kept_blocks();
    if (kept)
        __builtin_memset(kept->starts, 0, sizeof(kept->starts));
}

/* As needed_word(), and 0 unless the address is aligned. */
SUBPROGRAM __u64 heap_word(__u64 address)
{
    if (address % WORD || !may_be_address(address))
        return 0;
    struct kept_blocks *kept = kept_blocks();
    if (!kept)
        return needed_word(address);
    __u64 start = address - address % BLOCK_SIZE;
    __u64 slot = at_most((__u32)(address / BLOCK_SIZE) % KEPT_BLOCKS, KEPT_BLOCKS - 1);
    if (kept->starts[slot] != start)
        kept->starts[slot] = read_needed(kept->words[slot], BLOCK_SIZE, start) ? start : 0;
    return kept->words[slot][address % BLOCK_SIZE / WORD];
}

INLINE __u32 heap_half_word(__u64 address)
{
    __u64 offset = address & sizeof(__u32);
    return heap_word(address - offset) >> offset * 8;
}
