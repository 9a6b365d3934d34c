/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Finds the frame by which JavaScript called the C++ that is running, which may keep no frame
 * pointer. The thread's isolate notes that frame, at a fixed distance from its root.
 */
#pragma once

#include "runtime/v8/v8_heap.bpf.h"

enum {
    LARGEST_STACK = 64 << 20,
    /* A frame that is not a function's has one of these in the place of a context. */
    ENTRY_MARKER = 2,
    CONSTRUCT_ENTRY_MARKER = 4,
    LARGEST_MARKER = 128,
    ROOT_IN_ISOLATE = 128,
    ROOT_SEARCH_WORDS = 1024,
    FIRST_SEARCHES = 8,
    SAMPLES_BETWEEN_SEARCHES = 128, /* after those, since most threads have no isolate */
    REMEMBERED_THREADS = 4096,
};

#if ON_ARM64
/* There, C++ keeps frame pointers. */
INLINE void remember_root(struct runtime_sample *sample __attribute__((unused)))
{
}

INLINE __u64 find_exit_frame(void)
{
    return 0;
}
#else
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, REMEMBERED_THREADS);
    __type(key, __u32);
    __type(value, struct remembered_root);
} v8_roots SEC(".maps");

INLINE struct remembered_root *root_slot(struct runtime_sample *sample)
{
    __u64 thread = identify_thread(sample);
    __u32 index = thread % REMEMBERED_THREADS;
    struct remembered_root *slot = bpf_map_lookup_elem(&v8_roots, &index);
    if (!slot)
        slot = &state_of(sample)->root;
    if (slot->thread != thread)
        *slot = (struct remembered_root){.thread = thread};
    return slot;
}

/* For a leaf in JavaScript, which keeps the root in r13. */
INLINE void remember_root(struct runtime_sample *sample)
{
    root_slot(sample)->root = sample->registers.r13;
}

/* 0 if there is none, or that is no root. */
SUBPROGRAM __u64 exit_frame_of(__u64 root)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 0;
    __u64 sp = sample->registers.sp, fp = user_word(root + offsets_of(sample)->root_exit_frame);
    struct {
        __u64 sp, marker, caller_fp;
    } frame;
    if (fp - sp >= LARGEST_STACK || !read_user(&frame, sizeof(frame), fp - 2 * WORD))
        return 0;
    int is_exit = frame.marker > CONSTRUCT_ENTRY_MARKER && frame.marker < LARGEST_MARKER &&
                  frame.sp - sp < fp - sp && frame.caller_fp - fp < LARGEST_STACK;
    return is_exit ? fp : 0;
}

/* C++ keeps r13 or saves it on the stack, and passes the isolate around. */
static long try_as_root(__u32 index, void *unused)
{
    (void)unused;
    struct runtime_sample *sample = current_sample();
    struct remembered_root *slot = sample ? root_slot(sample) : NULL;
    __u64 word;
    if (!slot || !read_user(&word, sizeof(word), sample->registers.sp + (__u64)index * WORD))
        return 1;
    if (!index)
        word = sample->registers.r13;
    if (word % WORD || !may_be_address(word))
        return 0;
    if (exit_frame_of(word))
        slot->root = word;
    else if (exit_frame_of(word + ROOT_IN_ISOLATE))
        slot->root = word + ROOT_IN_ISOLATE;
    return slot->root != 0;
}

SUBPROGRAM __u64 find_exit_frame(void)
{
    struct runtime_sample *sample = current_sample();
    struct remembered_root *slot = sample ? root_slot(sample) : NULL;
    if (!slot)
        return 0;
    if (!slot->root) {
        __u64 count = slot->samples_without++ % SAMPLES_BETWEEN_SEARCHES;
        if (!count || slot->samples_without < FIRST_SEARCHES)
            bpf_loop(ROOT_SEARCH_WORDS, try_as_root, NULL, 0);
    }
    return slot->root ? exit_frame_of(slot->root) : 0;
}
#endif
