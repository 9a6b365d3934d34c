/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Finds the innermost control frame of the fiber that a thread is running. */
#pragma once

#include "runtime/ruby/vm.h"

INLINE __u64 frame_flags(__u64 frame)
{
    return needed_word(needed_word(frame + offsetof(struct control_frame, scope)));
}

/* False between two fibers, and in a native thread that Ruby's threads share and have left. */
VERIFIED_ONCE int runs_on_its_stack(void)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 0;
    const __u64 *words = walk_of(sample)->context.machine, largest = 1ULL << 40;
    for (int i = 0; i < 8; i++) {
        if (words[i + 2] < largest && words[i] - sample->registers.sp < words[i + 2])
            return 1;
    }
    return 0;
}

/* Stripping leaves no symbol for the thread's variable, so it is known by what it points at. */
static long try_thread_word(__u32 index, const struct job *job)
{
    const struct ruby_parameters *ruby = parameters_of(job->sample);
    struct walk *walk = walk_of(job->sample);
    struct execution_context *context = &walk->context;
    __u64 candidate = user_word(walk->next_frame + index * sizeof(__u64));
    if (!candidate || !read_user(context, sizeof(*context), candidate))
        return 0;
    __u64 end = context->stack + context->stack_words * sizeof(__u64);
    __u64 size = ruby->layout.control_frame_size;
    if (context->frame < context->stack || context->frame >= end || (end - context->frame) % size ||
        (frame_flags(end - size) & FRAME_KIND_MASK) != FRAME_DUMMY)
        return 0;
    walk->context_address = candidate;
    walk->end = end;
    return 1;
}

#if ON_ARM64
/* YJIT came to arm64 with 3.2. */
INLINE int has_unfinished_frame(void)
{
    return 0;
}

/* The loader notes how far a variable is from the thread pointer. A program's block is first. */
INLINE __u64 find_thread_block(const struct runtime_sample *sample)
{
    const struct ruby_parameters *ruby = parameters_of(sample);
    if (!ruby->module_number)
        return sample->thread_pointer + 2 * sizeof(__u64);
    __u64 distance = user_word(ruby->bias + ruby->module_number + sizeof(__u64));
    return sample->thread_pointer + distance - ruby->variable_offset;
}
#else
/*
 * YJIT 3.1 pushes a frame before it fills it in. Its code keeps the context in r12 and its own
 * frame in r13, and has saved three registers below its return address.
 */
VERIFIED_ONCE int has_unfinished_frame(void)
{
    enum {
        FILLING_SIZE = 72
    };
    const __u64 push = 0x246c894d40ed8349; /* sub $64, %r13; mov %r13, ..(%r12) */
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 0;
    const struct ruby_parameters *ruby = parameters_of(sample);
    const struct user_registers *registers = &sample->registers;
    struct walk *walk = walk_of(sample);
    if (!ruby->layout.pushes_early || registers->r12 != walk->context_address ||
        is_own(ruby, registers->ip) || !is_own(ruby, user_word(registers->sp + 3 * sizeof(__u64))))
        return 0;
    /* For a method in C, it stays in its own frame. */
    if (registers->r13 != walk->context.frame)
        return registers->r13 == walk->context.frame + ruby->layout.control_frame_size;
    read_user(walk->scratch, FILLING_SIZE, registers->ip - FILLING_SIZE);
    for (int at = 0; at + sizeof(push) <= FILLING_SIZE; at++) {
        if (*(const __u64 *)((const char *)walk->scratch + at) == push)
            return 1;
    }
    return 0;
}

INLINE __u64 find_thread_block(const struct runtime_sample *sample)
{
    const struct ruby_parameters *ruby = parameters_of(sample);
    __u64 module = ruby->module_number ? user_word(ruby->bias + ruby->module_number) : 1;
    __u64 blocks = user_word(sample->thread_pointer + sizeof(__u64));
    return user_word(blocks + module * ruby->module_stride);
}
#endif

INLINE int find_context(struct job *job)
{
    const struct ruby_parameters *ruby = parameters_of(job->sample);
    struct walk *walk = walk_of(job->sample);
    walk->next_frame = find_thread_block(job->sample);
    walk->end = 0;
    bpf_loop(at_most(ruby->thread_words, MOST_THREAD_WORDS), try_thread_word, job, 0);
    walk->next_frame = walk->context.frame;
    if (has_unfinished_frame())
        walk->next_frame += ruby->layout.control_frame_size;
    walk->next_tag = walk->context.tag;
    return walk->end && runs_on_its_stack();
}
