/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Runs in the kernel: reads the Python frames of the thread that is sampled. */
#include "bpf/runtime_program.h"
#include "runtime/python/python_function.h"

enum {
    MOST_THREADS = 4096,
    FEW_THREADS = 4, /* that are quicker to search than to look up */
    MOST_STEPS = 2 * PAYLOAD_MOST_FRAMES,
    LONGEST_TEXT = 1024,
    PAGE_BYTES = 4096,
    FRAME_BYTES = 112,
    CODE_BYTES = 144,
    WINDOW_BYTES = 256,

    TYPE_IS_BYTES = 1 << 27,
    TYPE_IS_TEXT = 1 << 28,
    TYPE_NAME_CODE = 0x65646f63, /* "code" */
    TEXT_IS_COMPACT = 1 << 5,
    TEXT_IS_ASCII = 1 << 6,
    OWNER_IS_C = 3, /* or more */
    TAG_BITS = 7,
};

enum {
    GO_ON,
    STOP,
};

struct walk {
    __u64 interpreter, thread, searched;
    __u64 frame, cframe; /* the next */
    __u64 is_whole;
    /* The latest of each, which the next frame often shares. */
    __u64 code, identity, file, file_hash;
    __u8 frame_bytes[FRAME_BYTES + sizeof(__u64)];
    __u8 code_bytes[CODE_BYTES + sizeof(__u64)];
    __u64 window[2 * WINDOW_BYTES / sizeof(__u64)];
};

/* The state that a thread last had, by its salt and pointer. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MOST_THREADS);
    __type(key, __u64);
    __type(value, __u64);
} thread_states SEC(".maps");

INLINE struct walk *walk_of(struct runtime_sample *sample)
{
    _Static_assert(sizeof(struct walk) <= sizeof(sample->state), "it has to fit");
    return (struct walk *)sample->state;
}

INLINE const struct python_layout *layout_of(const struct runtime_sample *sample)
{
    return (const struct python_layout *)sample->process.parameters;
}

INLINE __u64 frame_word(const struct walk *walk, __u64 offset)
{
    return *(const unaligned_word *)(walk->frame_bytes + at_most(offset, FRAME_BYTES));
}

INLINE __u64 code_word(const struct walk *walk, __u64 offset)
{
    return *(const unaligned_word *)(walk->code_bytes + at_most(offset, CODE_BYTES));
}

/* On arm64, what pthread_self() gives ends at the thread pointer. No stack is so small. */
INLINE int is_this_thread(const struct runtime_sample *sample, __u64 id)
{
    return ON_ARM64 ? sample->is_only_thread || sample->thread_pointer - id < PAGE_BYTES
                    : sample->thread_pointer == id;
}

/* True if the state is this thread's, and is running Python code. */
INLINE int enter_thread(struct runtime_sample *sample, __u64 thread)
{
    const struct python_layout *layout = layout_of(sample);
    struct walk *walk = walk_of(sample);
    if (!is_this_thread(sample, needed_word(thread + layout->thread_id)))
        return 0;
    if (layout->thread_cframe)
        walk->cframe = needed_word(thread + layout->thread_cframe);
    walk->frame = needed_word(layout->thread_frame ? thread + layout->thread_frame
                                                   : walk->cframe + layout->cframe_frame);
    return walk->frame != 0;
}

static long try_next_thread(__u32 index, void *unused)
{
    (void)unused;
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return STOP;
    const struct python_layout *layout = layout_of(sample);
    struct walk *walk = walk_of(sample);
    walk->searched = index;
    if (walk->thread)
        walk->thread = needed_word(walk->thread + PYTHON_THREAD_NEXT);
    if (!walk->thread) {
        walk->interpreter = needed_word(index ? walk->interpreter + layout->interpreter_next
                                              : layout->interpreters);
        if (!walk->interpreter)
            return STOP;
        walk->thread = needed_word(walk->interpreter + layout->interpreter_threads);
    }
    return walk->thread && enter_thread(sample, walk->thread) ? STOP : GO_ON;
}

/* It sets the walk's first frame, or leaves that 0. */
INLINE void find_thread(struct runtime_sample *sample)
{
    struct walk *walk = walk_of(sample);
    __u64 key = mix(sample->salt, sample->thread_pointer);
    const __u64 *last = bpf_map_lookup_elem(&thread_states, &key);
    walk->thread = walk->frame = 0;
    if (last && enter_thread(sample, *last))
        return;
    sample->has_missed = 0;
    bpf_loop(MOST_THREADS, try_next_thread, NULL, 0);
    if (walk->frame && walk->searched >= FEW_THREADS)
        bpf_map_update_elem(&thread_states, &key, &walk->thread, BPF_ANY);
}

INLINE __u64 hash_window(struct walk *walk, __u64 start, __u64 size)
{
    /* What follows the object is no part of it. */
    *(unaligned_word *)((__u8 *)walk->window + at_most(size, WINDOW_BYTES)) = 0;
    __u64 hash = size;
    for (__u64 word = 0; word < WINDOW_BYTES / sizeof(__u64); word++) {
        if (word * sizeof(__u64) >= size)
            break;
        if (word * sizeof(__u64) >= start)
            hash = mix(hash, walk->window[word]);
    }
    return hash;
}

/* Of a str or a bytes whose contents start at that offset: of its size, and of both its ends. */
SUBPROGRAM int hash_contents(__u64 object, __u64 start, __u64 *hash)
{
    struct runtime_sample *sample = current_sample();
    if (!sample || !hash)
        return 0;
    struct walk *walk = walk_of(sample);
    /* The next page may not be there, so the first read guesses no further than it has to. */
    __u64 guess = PAGE_BYTES - object % PAGE_BYTES;
    guess = at_most(guess < start ? start : guess, WINDOW_BYTES / 2);
    if (!read_user(walk->window, guess, object))
        return 0;
    __u64 end = start + walk->window[PYTHON_OBJECT_SIZE / sizeof(__u64)];
    __u64 size = at_most(end, WINDOW_BYTES);
    if (size > guess && !read_user(walk->window, size, object))
        return 0;
    *hash = mix(mix(*hash, end), hash_window(walk, start, size));
    if (end <= WINDOW_BYTES)
        return 1;
    if (!read_user(walk->window, WINDOW_BYTES, object + end - WINDOW_BYTES))
        return 0;
    *hash = mix(*hash, hash_window(walk, 0, WINDOW_BYTES));
    return 1;
}

/*
 * A freed code object's address comes back, and so do those of its texts. From 3.12 a number tells
 * such objects apart, and before that only their contents do. 0 if it cannot be read.
 */
INLINE __u64 identify(struct runtime_sample *sample, __u64 code)
{
    const struct python_layout *layout = layout_of(sample);
    struct walk *walk = walk_of(sample);
    __u64 name = code_word(walk, layout->code_name), file = code_word(walk, layout->code_file);
    __u64 lines = code_word(walk, layout->code_lines);
    __u64 hash = mix(mix(mix(mix(sample->salt, code), name), file), lines);
    hash = mix(hash, (__u32)code_word(walk, layout->code_first_line));
    __u32 version = layout->code_version ? code_word(walk, layout->code_version) : 0;
    if (version)
        return mix(hash, version);

    if (file != walk->file) {
        __u64 file_hash = 0;
        if (!hash_contents(file, layout->text_ascii, &file_hash))
            return 0;
        walk->file = file;
        walk->file_hash = file_hash;
    }
    hash = mix(hash, walk->file_hash);
    if (!hash_contents(name, layout->text_ascii, &hash))
        return 0;
    /* A table that is built into the program may never have been paged in. */
    hash_contents(lines, PYTHON_BYTES_DATA, &hash);
    return hash;
}

INLINE int is_living_code(const struct walk *walk)
{
    return may_be_named(code_word(walk, PYTHON_OBJECT_TYPE), TYPE_NAME_CODE, ~0U) &&
           code_word(walk, 0);
}

SUBPROGRAM int describe_text(__u64 text)
{
    const struct runtime_sample *sample = current_sample();
    struct description *description = current_description();
    if (!sample || !description)
        return 0;
    const struct python_layout *layout = layout_of(sample);
    __u64 state = needed_word(text + PYTHON_TEXT_STATE), width = state >> 2 & 7;
    if (!type_has_flag(text, TYPE_IS_TEXT))
        return 0;
    __u64 length = at_most(needed_word(text + PYTHON_OBJECT_SIZE), LONGEST_TEXT);
    __u64 start = text + (state & TEXT_IS_ASCII ? layout->text_ascii : layout->text_compact);
    if (!(state & TEXT_IS_COMPACT))
        start = needed_word(text + layout->text_compact);
    return describe_number(description, width) &&
           describe_bytes(description, start, length * width);
}

SUBPROGRAM int describe(__u64 frame)
{
    struct runtime_sample *sample = current_sample();
    struct description *description = current_description();
    if (!sample || !description)
        return 0;
    const struct python_layout *layout = layout_of(sample);
    const struct walk *walk = walk_of(sample);
    __u64 lines = code_word(walk, layout->code_lines);
    __u64 name = code_word(walk, layout->code_name);
    __u64 qualified =
        layout->function_name ? find_qualified_name(layout, frame, walk->code, name) : 0;
    if (!is_living_code(walk) ||
        !describe_number(description, (__u32)code_word(walk, layout->code_first_line)) ||
        !describe_text(name) || !describe_text(qualified ? qualified : name) ||
        !describe_text(code_word(walk, layout->code_file)))
        return 0;
    __u32 size = description->header.size;
    if (!type_has_flag(lines, TYPE_IS_BYTES) ||
        !describe_bytes(description, lines + PYTHON_BYTES_DATA,
                        user_word(lines + PYTHON_OBJECT_SIZE)))
        description->header.size = size;
    return 1;
}

INLINE __u64 identity_of(void *context, struct runtime_sample *sample, __u64 frame, __u64 code)
{
    struct walk *walk = walk_of(sample);
    if (code == walk->code)
        return walk->identity;
    walk->code = code;
    walk->identity = read_user(walk->code_bytes, CODE_BYTES, code) ? identify(sample, code) : 0;
    struct description *description =
        walk->identity ? begin_description(sample, walk->identity) : NULL;
    sample->has_missed = 0;
    if (description && describe(frame))
        send_description(context, sample, description);
    return walk->identity;
}

INLINE __u32 position_in(const struct runtime_sample *sample, const struct walk *walk, __u64 code)
{
    const struct python_layout *layout = layout_of(sample);
    __u64 instruction = frame_word(walk, layout->frame_instruction);
    if (layout->code_instructions)
        return instruction - code - layout->code_instructions;
    return layout->minor == 10 ? instruction * 2 : instruction;
}

/* 3.11's evaluator keeps a cframe on the C stack. False if that is not yet filled in. */
INLINE int leave_cframe(struct runtime_sample *sample)
{
    const struct python_layout *layout = layout_of(sample);
    struct walk *walk = walk_of(sample);
    place_last_frame(sample, PLACE_AT_ADDRESS, walk->cframe);
    walk->cframe = user_word(walk->cframe + layout->cframe_previous);
    return user_word(walk->cframe + layout->cframe_frame) == walk->frame;
}

static long read_next_frame(__u32 index, void **context)
{
    (void)index;
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return STOP;
    const struct python_layout *layout = layout_of(sample);
    struct walk *walk = walk_of(sample);
    __u64 frame = walk->frame;
    __u64 last = layout->frame_entry ? layout->frame_entry : layout->frame_instruction + 3;
    if (!read_user(walk->frame_bytes, at_most(last + 1, FRAME_BYTES), frame))
        return STOP;
    walk->frame = frame_word(walk, layout->frame_previous);

    __u8 mark = frame_word(walk, layout->frame_entry);
    __u64 code = frame_word(walk, layout->frame_code) & ~TAG_BITS;
    int is_entry = 1;
    if (layout->minor >= 12 && mark >= OWNER_IS_C) {
        place_last_frame(sample, PLACE_AT_ADDRESS, frame);
    } else if (code && !add_frame(sample, identity_of(*context, sample, frame, code),
                                  position_in(sample, walk, code))) {
        return STOP;
    } else if (layout->minor < 11) {
        place_last_frame(sample, PLACE_AT_EVALUATOR, frame);
    } else if (layout->minor > 11 || !mark) {
        is_entry = 0;
    } else if (!leave_cframe(sample)) {
        sample->payload.header.frame_count = 0;
        return STOP;
    }
    walk->is_whole = is_entry && !walk->frame;
    return walk->frame ? GO_ON : STOP;
}

SEC("perf_event")
int cgperf_python(void *context)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 1;
    struct walk *walk = walk_of(sample);
    find_thread(sample);
    if (!walk->frame)
        return finish_without_frames(context, sample);
    walk->code = walk->file = walk->is_whole = 0;
    bpf_loop(MOST_STEPS, read_next_frame, &context, 0);
    sample->payload.header.is_cut = !walk->is_whole;
    return finish_sample(context, sample);
}
