/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The maps that the sampler's programs share with those of the runtimes. */
#pragma once

#include "bpf/kernel_types.h"
#include "bpf/runtime_payload.h"

/* The sample in hand. */
struct runtime_sample {
    struct user_registers registers;
    __u64 thread_pointer; /* on x86-64, the base of fs, which is what pthread_self() gives */
    __u64 salt;           /* it differs for each program that each process runs */
    __u32 output;         /* the index of the event that writes to the sample's ring */
    __u32 ring_is_full;
    __u32 stacks_sent; /* on this CPU, ever */
    __u32 described_bytes;
    __u32 has_missed;     /* see read_needed() */
    __u32 is_only_thread; /* set where the thread pointer may date from before an exec */
    struct runtime_process process;
    /*
     * The runtime's own, and not cleared. Whatever a callback of bpf_loop() changes belongs here:
     * the verifier of Linux 6.1 takes a variable on the stack to be unchanged.
     */
    __u64 state[256];
    struct payload payload;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct runtime_sample);
} runtime_samples SEC(".maps");

/* PAYLOAD_RING_COUNT for each CPU. The recorder sets the size. */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} runtime_outputs SEC(".maps");

/* Identities whose descriptions have reached a ring, each at its remainder. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, RUNTIME_KNOWN_IDENTITIES);
    __type(key, __u32);
    __type(value, __u64);
} runtime_known SEC(".maps");

INLINE struct runtime_sample *current_sample(void)
{
    __u32 only = 0;
    return bpf_map_lookup_elem(&runtime_samples, &only);
}

/* Once its registers are known. */
INLINE void begin_sample(struct runtime_sample *sample, const struct runtime_process *process)
{
    sample->ring_is_full = sample->described_bytes = sample->has_missed = 0;
    sample->process = *process;
    sample->payload.header = (struct payload_header){
        .kind = MESSAGE_PAYLOAD,
        .program = process->program,
        .ip = sample->registers.ip,
        .sp = sample->registers.sp,
    };
}

/* The smaller of the two, in a way that the compiler cannot hide from the verifier. */
INLINE __u64 at_most(__u64 value, __u64 limit)
{
    barrier_var(value);
    if (value > limit)
        value = limit;
    barrier_var(value);
    return value;
}

/* Adds a word to a hash. */
INLINE __u64 mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}
