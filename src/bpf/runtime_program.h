/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * What a runtime's program is made of. It has one function in the section "perf_event", which adds
 * frames to current_sample() and returns finish_sample(). It reads no structure of the kernel.
 */
#pragma once

#include "bpf/runtime_maps.h"

/* The kernel lets only programs under a licence like its own read a task's memory. */
char licence[] SEC("license") = "Dual MIT/GPL";

enum {
    LOWEST_ADDRESS = 1 << 16,
    ADDRESS_BITS = ON_ARM64 ? 48 : 47,
    LAST_PART_START = 15 << 10,
    MOST_DESCRIBED_BYTES = 256 << 10, /* for one sample */
};

/* The kernel of either CPU lets a program read these in one go, wherever they lie. */
#ifdef __bpf__
#define ANYWHERE __attribute__((may_alias))
#else
#define ANYWHERE __attribute__((may_alias, aligned(1)))
#endif
typedef __u64 ANYWHERE unaligned_word;
typedef __u32 ANYWHERE unaligned_size;

struct description {
    struct description_header header;
    __u8 parts[LAST_PART_START + sizeof(__u32) + DESCRIPTION_LARGEST_PART];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct description);
} descriptions SEC(".maps");

/* On failure, the bytes are zeros. */
INLINE int read_user(void *bytes, __u32 size, __u64 address)
{
    return bpf_probe_read_user(bytes, size, (const void *)address) == 0;
}

/* 0 if it cannot be read. */
INLINE __u64 user_word(__u64 address)
{
    __u64 word;
    read_user(&word, sizeof(word), address);
    return word;
}

INLINE int may_be_address(__u64 word)
{
    return word - LOWEST_ADDRESS < (1ULL << ADDRESS_BITS) - LOWEST_ADDRESS;
}

/*
 * For memory whose zeros would have a meaning. A page that is swapped out, or is being moved,
 * cannot be read from here. That is noted, and nothing is described until the program clears the
 * note.
 */
INLINE int read_needed(void *bytes, __u32 size, __u64 address)
{
    if (read_user(bytes, size, address))
        return 1;
    struct runtime_sample *sample = current_sample();
    if (sample && may_be_address(address))
        sample->has_missed = 1;
    return 0;
}

INLINE __u64 needed_word(__u64 address)
{
    __u64 word;
    read_needed(&word, sizeof(word), address);
    return word;
}

/* The next frame outwards, placed with its caller. NULL if there is no room, which cuts the stack.
 */
INLINE struct payload_frame *add_frame(struct runtime_sample *sample, __u64 identity,
                                       __u32 position)
{
    __u64 count = sample->payload.header.frame_count;
    barrier_var(count);
    if (count >= PAYLOAD_MOST_FRAMES) {
        sample->payload.header.is_cut = 1;
        return NULL;
    }
    struct payload_frame *frame = &sample->payload.frames[count];
    *frame = (struct payload_frame){.identity = identity, .position = position};
    sample->payload.header.frame_count = count + 1;
    return frame;
}

/* Gives the last frame its place, unless it has one. */
INLINE void place_last_frame(struct runtime_sample *sample, enum frame_place place, __u64 address)
{
    __u64 last = (__u64)sample->payload.header.frame_count - 1;
    barrier_var(last);
    if (last >= PAYLOAD_MOST_FRAMES)
        return;
    struct payload_frame *frame = &sample->payload.frames[last];
    if (frame->place == PLACE_WITH_CALLER) {
        frame->place = place;
        frame->stack_address = address;
    }
}

INLINE int send_message(void *context, struct runtime_sample *sample, void *message, __u64 size)
{
    if (sample->ring_is_full)
        return 0;
    long outcome = bpf_perf_event_output(context, &runtime_outputs, sample->output, message, size);
    sample->ring_is_full = outcome == NO_SPACE;
    return outcome == 0;
}

INLINE __u64 *known_slot(__u64 identity)
{
    __u32 index = identity % RUNTIME_KNOWN_IDENTITIES;
    return bpf_map_lookup_elem(&runtime_known, &index);
}

INLINE struct description *current_description(void)
{
    __u32 only = 0;
    return bpf_map_lookup_elem(&descriptions, &only);
}

/* NULL unless the recorder lacks it. One that is not sent is asked for again by a later sample. */
INLINE struct description *begin_description(struct runtime_sample *sample, __u64 identity)
{
    const __u64 *known = known_slot(identity);
    if (!known || *known == identity || sample->described_bytes > MOST_DESCRIBED_BYTES)
        return NULL;
    struct description *description = current_description();
    if (description)
        description->header = (struct description_header){MESSAGE_DESCRIPTION, 0, identity};
    return description;
}

/* Adds a part from the process's memory, cut if it is too large. The largest should come last. */
INLINE int describe_bytes(struct description *description, __u64 address, __u64 size)
{
    __u64 start = description->header.size;
    barrier_var(start);
    if (start > LAST_PART_START)
        return 0;
    __u8 *part = description->parts + start;
    size = at_most(size, DESCRIPTION_LARGEST_PART);
    *(unaligned_size *)part = size;
    description->header.size = start + sizeof(__u32) + size;
    return bpf_probe_read_user(part + sizeof(__u32), size, (const void *)address) == 0 || !size;
}

INLINE int describe_number(struct description *description, __u64 number)
{
    __u64 start = description->header.size;
    barrier_var(start);
    if (start > LAST_PART_START)
        return 0;
    __u8 *part = description->parts + start;
    *(unaligned_size *)part = sizeof(number);
    *(unaligned_word *)(part + sizeof(__u32)) = number;
    description->header.size = start + sizeof(__u32) + sizeof(number);
    return 1;
}

INLINE void send_description(void *context, struct runtime_sample *sample,
                             struct description *description)
{
    if (sample->has_missed)
        return;
    __u64 size =
        sizeof(description->header) + at_most(description->header.size, sizeof(description->parts));
    __u64 *known = known_slot(description->header.identity);
    sample->described_bytes += size;
    if (send_message(context, sample, description, size) && known)
        *known = description->header.identity;
}

/*
 * Gives what the program returns. The kernel has counted a message that found no room as lost, so
 * its sample is not tried, or one loss would count as two.
 */
INLINE int finish_sample(void *context, struct runtime_sample *sample)
{
    struct payload *payload = &sample->payload;
    __u64 count = at_most(payload->header.frame_count, PAYLOAD_MOST_FRAMES);
    if (count || payload->header.is_cut)
        send_message(context, sample, payload,
                     sizeof(payload->header) + count * sizeof(struct payload_frame));
    return !sample->ring_is_full;
}

/* For a thread that was not found to run the language, though it may if a page was missed. */
INLINE int finish_without_frames(void *context, struct runtime_sample *sample)
{
    sample->payload.header.is_cut = sample->has_missed;
    return finish_sample(context, sample);
}
