/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Follows a thread's frame pointers, and says which JavaScript each frame is running. */
#include "runtime/v8/v8_code.bpf.h"
#include "runtime/v8/v8_describe.bpf.h"
#include "runtime/v8/v8_isolate.bpf.h"

enum {
    MOST_STEPS = 4 * PAYLOAD_MOST_FRAMES,
    FUNCTION_TYPE_COUNT = 17,
    /* The frame by which JavaScript had called the C++ that entered it. */
    ENTRY_SAVED_EXIT = ON_ARM64 ? -24 : -64,
    SLOTS_BELOW_FP = 5 * WORD,
    SHARED_CODE = 8,
    UNREAD_FUNCTION = 2,         /* no reference, so nothing is read through it */
    LONGEST_BASELINE_ENTRY = 48, /* up to the call of the builtin that makes its frame */
};

#if ON_ARM64
#define FUNCTION_REGISTER x[1]
#define OFFSET_REGISTER x[19]
#define BYTECODE_REGISTER x[20]
#else
#define FUNCTION_REGISTER first_argument
#define OFFSET_REGISTER r9
#define BYTECODE_REGISTER r12
#endif

INLINE int is_cpp(const struct runtime_sample *sample, __u64 pc)
{
    const struct v8_parameters *file = parameters_of(sample);
    return pc - file->text_start < file->text_size &&
           pc - file->builtins_start >= file->builtins_size;
}

SUBPROGRAM int add_v8_frame(enum v8_kind kind, __u64 identity, __u32 position,
                            enum frame_place place, __u64 stack_address)
{
    struct runtime_sample *sample = current_sample();
    struct payload_frame *frame = sample ? add_frame(sample, identity, position) : NULL;
    if (frame) {
        frame->kind = sample->has_missed ? V8_UNKNOWN : kind;
        frame->place = place;
        frame->stack_address = stack_address;
    }
    return 1;
}

/* The SharedFunctionInfo of the frame in hand, or UNREAD_FUNCTION, or 0 if it is no function's. */
SUBPROGRAM __u64 function_of_frame(void)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 0;
    struct v8_state *state = state_of(sample);
    const struct v8_offsets *offsets = offsets_of(sample);
    if (!is_reference(state->slots.context_or_marker) ||
        state->fp - 2 * WORD < sample->registers.sp)
        return 0;
    unsigned type = type_of(state->slots.function);
    int is_function = type - offsets->first_function_type < FUNCTION_TYPE_COUNT;
    /* Other code may happen to have saved a function in that place. */
    if (is_function && !state->is_among_v8_frames) {
        type = type_of(state->slots.context_or_marker);
        is_function = type >= offsets->first_context_type && type <= offsets->last_context_type;
    }
    __u64 shared = is_function ? field(state->slots.function, offsets->function_shared) : 0;
    if (!sample->has_missed)
        return shared;
    if (state->is_among_v8_frames)
        return UNREAD_FUNCTION;
    if (!is_cpp(sample, state->pc))
        state->doubtful_fp = state->fp;
    return 0;
}

/* The SharedFunctionInfo that the optimised code in hand was made from, or 0. */
INLINE __u64 function_of_code(const struct v8_offsets *offsets, __u64 data)
{
    __u64 shared = item(data, offsets->data_shared);
    return offsets->data_wraps_shared ? field(shared, WORD) : shared;
}

/* For the code in hand. Gives 0 and adds nothing unless it is that of `expected`, or that is 0. */
SUBPROGRAM int add_optimised_frame(__u64 expected, __u64 address, __u64 stack_address)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 0;
    const struct machine_code *code = &state_of(sample)->code;
    const struct v8_offsets *offsets = offsets_of(sample);
    __u64 data = field(code->object, offsets->code_data);
    __u64 shared = function_of_code(offsets, data);
    if (expected && shared != expected && follow(shared) != follow(expected))
        return 0;
    __u64 function = identify_function(shared);
    if (!function)
        return 0;
    __u64 identity = mix(mix(function, V8_OPTIMISED), item(data, offsets->data_id));
    want_description(V8_OPTIMISED, identity, shared, data);
    return add_v8_frame(V8_OPTIMISED, identity, address - code->start, PLACE_INSTEAD,
                        stack_address);
}

/* For the frame and the code in hand. Gives 0 and adds nothing unless they belong together. */
SUBPROGRAM int add_baseline_frame(__u64 shared, __u64 address)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 0;
    const struct v8_state *state = state_of(sample);
    const struct v8_offsets *offsets = offsets_of(sample);
    __u64 bytecode = field(state->code.object, offsets->code_data);
    /* Where each function has its own copy of the interpreter's entry, an object holds both. */
    if (bytecode != state->slots.bytecode && type_of(bytecode) != offsets->bytecode_type)
        bytecode = field(bytecode, WORD);
    if (bytecode != state->slots.bytecode && follow(bytecode) != follow(state->slots.bytecode))
        return 0;

    __u64 function = identify_function(shared);
    __u64 bytecode_identity = identify_bytecode(offsets, function, bytecode);
    __u64 identity = mix(mix(bytecode_identity, V8_BASELINE), state->code.size);
    want_description(V8_BASELINE, identity, shared, bytecode);
    return add_v8_frame(V8_BASELINE, identity, address - state->code.start, PLACE_INSTEAD,
                        state->fp);
}

/* Gives 0 and adds nothing unless the code in hand is that of the frame in hand. */
INLINE int add_compiled_frame(struct runtime_sample *sample, __u64 shared, __u64 address)
{
    const struct v8_state *state = state_of(sample);
    __u64 baseline = offsets_of(sample)->baseline_kind;
    if (state->code.kind == baseline)
        return add_baseline_frame(shared, address);
    return state->code.kind > baseline && add_optimised_frame(shared, address, state->fp);
}

/* Gives 0 and adds nothing unless the frame in hand is the interpreter's. */
SUBPROGRAM int add_interpreted_frame(__u64 shared, int is_innermost, enum frame_place place)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 0;
    const struct v8_state *state = state_of(sample);
    const struct v8_offsets *offsets = offsets_of(sample);
    __u64 bytecode = state->slots.bytecode;
    if (state->fp - SLOTS_BELOW_FP < sample->registers.sp || (__u32)state->slots.bytecode_offset ||
        type_of(bytecode) != offsets->bytecode_type)
        return 0;

    /* The offset is in a register, and is saved in the frame only before a call. */
    __u64 offset = integer_of(state->slots.bytecode_offset);
    if (is_innermost) {
        offset =
            sample->registers.BYTECODE_REGISTER == bytecode ? sample->registers.OFFSET_REGISTER : 0;
        if (offset)
            remember_root(sample);
    }
    offset -= offsets->bytecode_start - V8_HEAP_TAG;

    __u64 function = identify_function(shared);
    __u64 identity = identify_bytecode(offsets, function, bytecode);
    want_description(V8_BYTECODE, identity, shared, bytecode);
    return add_v8_frame(V8_BYTECODE, identity,
                        offset < length_of(bytecode) ? offset : V8_NO_POSITION, place, state->fp);
}

/* For a frame of a function, which is running the byte at `address`, as far as is known. */
SUBPROGRAM int add_function_frame(__u64 shared, __u64 address, int is_innermost)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 0;
    const struct v8_state *state = state_of(sample);
    const struct v8_offsets *offsets = offsets_of(sample);
    int is_generated = find_code(address);
    if (is_generated && add_compiled_frame(sample, shared, address))
        return 1;
    enum frame_place place = is_generated ? PLACE_INSTEAD : PLACE_AT_ADDRESS;
    if (add_interpreted_frame(shared, is_innermost, place))
        return 1;

    /* Either C++ has saved a function there, or it keeps no frame and the frame is its caller's. */
    if (is_cpp(sample, state->pc) && !is_generated)
        return add_v8_frame(V8_UNKNOWN, 0, 0, PLACE_AT_ADDRESS, state->fp);
    /* It may be calling from a function that was inlined into it. */
    if (!is_innermost && script_of(offsets, shared))
        add_v8_frame(V8_UNKNOWN, 0, 0, PLACE_WITH_CALLER, 0);
    __u64 function = identify_function(shared);
    want_description(V8_FUNCTION, function, shared, 0);
    return add_v8_frame(V8_FUNCTION, function, V8_NO_POSITION, place, state->fp);
}

INLINE int read_frame(struct v8_state *state)
{
    return read_user(&state->slots, sizeof(state->slots), state->fp - SLOTS_BELOW_FP);
}

INLINE void move_to_frame(struct v8_state *state, __u64 fp, __u64 pc)
{
    state->has_ended = fp <= state->fp || fp - state->fp >= LARGEST_STACK || fp % WORD;
    state->fp = fp;
    state->pc = pc & RETURN_ADDRESS_MASK;
}

SUBPROGRAM int take_next_step(void)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 1;
    struct v8_state *state = state_of(sample);
    state->has_ended = !read_frame(state);
    if (state->has_ended)
        return 0;

    __u64 marker = state->slots.context_or_marker;
    __u64 shared = function_of_frame();
    if (shared) {
        if (state->doubtful_fp)
            add_v8_frame(V8_UNKNOWN, 0, 0, PLACE_AT_ADDRESS, state->doubtful_fp);
        state->doubtful_fp = 0;
        state->is_among_v8_frames = 1;
        add_function_frame(shared, state->pc - 1, 0);
    } else if (state->is_among_v8_frames &&
               (marker == ENTRY_MARKER || marker == CONSTRUCT_ENTRY_MARKER)) {
        __u64 exit = needed_word(state->fp + ENTRY_SAVED_EXIT);
        state->is_among_v8_frames = exit || sample->has_missed;
        move_to_frame(state, exit, 0);
        return 0;
    } else if (!state->is_among_v8_frames && find_code(state->pc - 1) &&
               state->code.kind == offsets_of(sample)->regexp_kind) {
        add_v8_frame(V8_REGEXP, 0, 0, PLACE_INSTEAD, state->fp);
    }
    move_to_frame(state, state->slots.caller_fp, state->slots.return_address);
    return 0;
}

/*
 * Gives 0 and adds nothing unless the code in hand is the baseline code of the function that is
 * being entered, which is in a register until a builtin has made its frame.
 */
SUBPROGRAM int add_entered_function(enum frame_place place)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 0;
    const struct v8_offsets *offsets = offsets_of(sample);
    __u64 shared = field(sample->registers.FUNCTION_REGISTER, offsets->function_shared);
    __u64 function = identify_function(shared);
    if (!function || field(shared, SHARED_CODE) != state_of(sample)->code.object)
        return 0;
    want_description(V8_FUNCTION, function, shared, 0);
    return add_v8_frame(V8_FUNCTION, function, V8_NO_POSITION, place,
                        place == PLACE_WITH_CALLER ? 0 : sample->registers.sp);
}

/* For the code in hand, which was interrupted. Gives whether the frame in hand was its own. */
INLINE int add_generated_leaf(struct runtime_sample *sample, __u64 shared)
{
    const struct user_registers *registers = &sample->registers;
    const struct v8_offsets *offsets = offsets_of(sample);
    __u64 kind = state_of(sample)->code.kind;
    if (kind == offsets->regexp_kind) {
        add_v8_frame(V8_REGEXP, 0, 0, PLACE_INSTEAD, registers->sp);
        return 0;
    }
    if (kind < offsets->baseline_kind)
        return shared && add_interpreted_frame(shared, 1, PLACE_INSTEAD);

    remember_root(sample);
    if (shared && add_compiled_frame(sample, shared, registers->ip))
        return 1;
    if (!(kind == offsets->baseline_kind ? add_entered_function(PLACE_INSTEAD)
                                         : add_optimised_frame(0, registers->ip, registers->sp)))
        add_v8_frame(V8_UNKNOWN, 0, 0, PLACE_INSTEAD, registers->sp);
    return 0;
}

/* For the frame in hand, which is the interrupted code's or else, if that has none, its caller's.
 */
SUBPROGRAM int add_innermost_function(__u64 shared)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 0;
    const struct user_registers *registers = &sample->registers;
#if ON_ARM64
    __u64 top = registers->link & RETURN_ADDRESS_MASK;
#else
    const struct v8_state *state = state_of(sample);
    __u64 top = user_word(registers->sp);
    if (top == registers->fp ||
        (find_code(top - 1) && state->code.kind == offsets_of(sample)->baseline_kind &&
         top - state->code.start < LONGEST_BASELINE_ENTRY &&
         state->slots.function != registers->FUNCTION_REGISTER &&
         add_entered_function(PLACE_WITH_CALLER)))
        top = user_word(registers->sp + WORD);
#endif
    return add_function_frame(shared, top - 1, !sample->payload.header.frame_count);
}

SUBPROGRAM int take_first_step(void)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 0;
    struct v8_state *state = state_of(sample);
    int is_generated = find_code(sample->registers.ip);
    __u64 exit = is_generated ? 0 : find_exit_frame();
    if (exit) {
        state->fp = exit;
        state->pc = 0;
        return 0;
    }
    int has_frame = state->fp - sample->registers.sp < LARGEST_STACK && read_frame(state);
    __u64 shared = has_frame ? function_of_frame() : 0;
    /* C++ runs regular expressions too, with no entry frame between. */
    state->is_among_v8_frames =
        shared || (is_generated && state->code.kind >= offsets_of(sample)->baseline_kind);
    if (!(is_generated && add_generated_leaf(sample, shared)) && shared)
        add_innermost_function(shared);
    move_to_frame(state, has_frame ? state->slots.caller_fp : 0, state->slots.return_address);
    return 0;
}

static long step(__u32 index, event **context)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 1;
    struct v8_state *state = state_of(sample);
    state->want_count = sample->has_missed = 0;
    if (index)
        take_next_step();
    else
        take_first_step();
    for (unsigned at = 0; at < MOST_WANTS && at < state->want_count; at++)
        describe_wanted(*context, sample, &state->wants[at]);
    return state->has_ended || sample->payload.header.is_cut;
}

SEC("perf_event")
int cgperf_v8(void *context)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 1;
    struct v8_state *state = state_of(sample);
    state->fp = sample->registers.fp;
    state->pc = sample->registers.ip;
    state->is_among_v8_frames = state->has_ended = state->doubtful_fp = 0;

    forget_blocks();
    bpf_loop(MOST_STEPS, step, (event **)&context, 0);
    /* The walk has not come to where JavaScript was entered. */
    if (state->is_among_v8_frames)
        sample->payload.header.is_cut = 1;
    return finish_sample(context, sample);
}
