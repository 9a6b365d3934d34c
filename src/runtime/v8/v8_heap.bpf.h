/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Reads V8's objects. The thread that owns them stands still meanwhile, but may be collecting. */
#pragma once

#include "runtime/v8/v8_memory.bpf.h"
#include "runtime/v8/v8_protocol.h"

enum {
    NO_TYPE = 0xffff,
    MAP_TYPE_SHIFT = 32,
    FIRST_NONSTRING_TYPE = 128,
    STRING_LENGTH = 12,
    STRING_CONTENT = 16,
    STRING_SECOND = 24, /* the second half, a slice's offset, or an external one's characters */
    STRING_SHAPE_MASK = 7,
    STRING_IS_NARROW = 8,
    STRING_IS_UNCACHED = 16,
    MOST_STRING_STEPS = 8,
    MOST_PENDING_STRINGS = 16,
    MOST_WANTS = 4,
};

enum string_shape {
    STRING_SEQUENTIAL = 0,
    STRING_PAIR = 1,
    STRING_EXTERNAL = 2,
    STRING_SLICE = 3,
    STRING_THIN = 5,
};

/* The verifier knows a program's context by this name. */
typedef struct bpf_perf_event_data {
    __u64 unread;
} event;

struct v8_state {
    /* The frame in hand. */
    __u64 fp, pc;
    struct frame_slots {
        __u64 bytecode_offset, bytecode, argument_count, function, context_or_marker;
        __u64 caller_fp, return_address;
    } slots;
    __u64 is_among_v8_frames, has_ended;
    __u64 doubtful_fp; /* of an unreadable frame, which counts if JavaScript is found outside it */

    struct remembered_root {
        __u64 thread, root;
        __u64 samples_without;
    } root; /* for a run outside the kernel, which has no maps */

    /* The machine code that was last looked up. */
    struct machine_code {
        __u64 header, object, start, size, kind;
    } code;
    __u64 search_start, search_header;
    __u64 search_words[128];

    /* The string that is being read. */
    struct piece {
        __u64 address, length, width, is_external;
    } piece;
    __u64 pending_count, pending[MOST_PENDING_STRINGS];

    /* What the frames of this step need described. */
    __u64 want_count;
    struct want {
        __u64 kind, identity, shared;
        __u64 object; /* the bytecode, or optimised code's data */
        struct machine_code code;
    } wants[MOST_WANTS];
    __u64 inlinings, literals, has_failed;
};

_Static_assert(sizeof(struct v8_state) <= sizeof(((struct runtime_sample *)0)->state), "");
_Static_assert(sizeof(struct v8_parameters) <= RUNTIME_PARAMETER_WORDS * WORD, "");

INLINE struct v8_state *state_of(struct runtime_sample *sample)
{
    return (struct v8_state *)sample->state;
}

INLINE const struct v8_parameters *parameters_of(const struct runtime_sample *sample)
{
    return (const struct v8_parameters *)sample->process.parameters;
}

INLINE const struct v8_offsets *offsets_of(const struct runtime_sample *sample)
{
    return &parameters_of(sample)->offsets;
}

INLINE __u64 identify_thread(const struct runtime_sample *sample)
{
    return mix(sample->salt, bpf_get_current_pid_tgid());
}

INLINE int is_reference(__u64 word)
{
    return word & V8_HEAP_TAG;
}

INLINE __u64 field(__u64 object, __u64 offset)
{
    return heap_word(object - V8_HEAP_TAG + offset);
}

INLINE __u32 field_32(__u64 object, __u64 offset)
{
    return heap_half_word(object - V8_HEAP_TAG + offset);
}

INLINE __s64 integer_of(__u64 word)
{
    return (__s64)word >> V8_SMI_SHIFT;
}

INLINE __u64 length_of(__u64 array)
{
    return field(array, V8_ARRAY_LENGTH) >> V8_SMI_SHIFT;
}

INLINE __u64 item(__u64 array, __u64 index)
{
    return field(array, V8_ARRAY_ITEMS + index * WORD);
}

INLINE __u64 items_of(__u64 array)
{
    return array - V8_HEAP_TAG + V8_ARRAY_ITEMS;
}

/* The collector leaves a moved object's new address in the place of its map. */
INLINE __u64 follow(__u64 object)
{
    __u64 map = field(object, 0);
    return is_reference(object) && map && !is_reference(map) ? map + V8_HEAP_TAG : object;
}

/* A moved object is still whole where it was, for as long as anything refers to it there. */
INLINE int type_of(__u64 object)
{
    if (!is_reference(object))
        return NO_TYPE;
    __u64 map = field(object, 0);
    if (!is_reference(map))
        map = heap_word(map);
    /* No map's word is 0: it has the size of its objects too. */
    __u64 word = is_reference(map) ? field(map, WORD) : 0;
    return word ? (__u16)(word >> MAP_TYPE_SHIFT) : NO_TYPE;
}

INLINE int is_text(__u64 object)
{
    return type_of(object) < FIRST_NONSTRING_TYPE && field_32(follow(object), STRING_LENGTH);
}

INLINE int put_off_string(struct v8_state *state, __u64 string)
{
    __u64 count = state->pending_count;
    barrier_var(count);
    if (count >= MOST_PENDING_STRINGS)
        return 0;
    state->pending[count] = string;
    state->pending_count = count + 1;
    return 1;
}

/* Finds a string's first characters. If it was joined from several, the rest are left pending. */
SUBPROGRAM int find_piece(__u64 string)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 0;
    struct v8_state *state = state_of(sample);
    struct piece *piece = &state->piece;
    __u64 skipped = 0;
    piece->length = field_32(follow(string), STRING_LENGTH);

    for (int step = 0; step < MOST_STRING_STEPS; step++) {
        string = follow(string);
        int type = type_of(string);
        if (type >= FIRST_NONSTRING_TYPE)
            return 0;
        piece->width = type & STRING_IS_NARROW ? 1 : 2;
        piece->is_external = (type & STRING_SHAPE_MASK) == STRING_EXTERNAL;
        int shape = type & STRING_SHAPE_MASK;
        __u64 second =
            shape == STRING_SEQUENTIAL || shape == STRING_THIN ? 0 : field(string, STRING_SECOND);
        switch (shape) {
        case STRING_SEQUENTIAL:
            piece->address = string - V8_HEAP_TAG + STRING_CONTENT + skipped * piece->width;
            return 1;
        case STRING_EXTERNAL:
            piece->address = second + skipped * piece->width;
            return !(type & STRING_IS_UNCACHED);
        case STRING_SLICE:
            skipped += integer_of(second);
            break;
        case STRING_PAIR:
            if (is_text(second) && !put_off_string(state, second))
                return 0;
            piece->length -= field_32(follow(second), STRING_LENGTH);
            break;
        case STRING_THIN:
            break;
        default:
            return 0;
        }
        string = field(string, STRING_CONTENT);
    }
    return 0;
}
