/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Walks PHP's chain of zend_execute_data, at the moment of the sample. */
#include "bpf/runtime_program.h"
#include "runtime/php/php_state.h"

enum {
    INTERNAL_FUNCTION = 1,
    USER_FUNCTION = 2,
    EVALUATED_CODE = 4,
    FUNCTION_IS_TRAMPOLINE = 1 << 18,
    CALL_IS_FROM_C = 1 << 17,
    CALL_IS_GENERATOR = 1 << 24,
    OPCODE_YIELD_FROM = 166,
    TYPE_STRING = 6,
    TYPE_FLAGS = 0x3f0,

    LONGEST_TEXT = 1024,
    USUAL_TEXT = 104,
    MOST_STEPS = 2 * PAYLOAD_MOST_FRAMES,
    GO_ON = 0,
    STOP = 1,
};

/* As much of PHP's structures as is the same in every version. */

struct zend_frame {
    __u64 instruction, call, return_value, function, object;
    __u32 call_flags, argument_count;
    __u64 caller;
};

union zend_function {
    struct {
        __u8 type;
        __u32 flags;
        __u64 name, class;
    };
    __u32 halves[46];
    __u64 words[23];
};

struct zend_instruction {
    __u64 handler;
    __u32 operands[4], line;
    __u8 opcode;
};

struct zend_class {
    __u64 type, name;
};

struct zend_string {
    __u32 references, type;
    __u64 hash, length;
};

struct text {
    __u64 address, length, hash;
};

struct walk {
    __u64 next;  /* the frame to read, or 0 at the end */
    __u64 inner; /* the one before it */
    /* In a chain of `yield from`: the generator to read, and where the chain's frames begin. */
    __u64 generator, chain_start;
    __u64 owes_place; /* the last frame was called from C, but more may go with it */
    __u64 is_resumer; /* the walk has left a fiber for the code that resumed it */
    __u64 is_whole;
    __u64 likely_instruction; /* of the innermost frame */

    struct zend_frame frame;
    union zend_function function;
    /* Of the latest function. The next often shares some, which are then not read again. */
    struct text name, class_name, file;
    __u64 class;

    struct {
        struct zend_string header;
        __u64 words[LONGEST_TEXT / 8 + 1];
    } string;
};

_Static_assert(sizeof(struct walk) <= sizeof(((struct runtime_sample *)0)->state), "no room");

INLINE struct walk *walk_of(struct runtime_sample *sample)
{
    return (struct walk *)sample->state;
}

INLINE const struct php_parameters *parameters_of(const struct runtime_sample *sample)
{
    return (const struct php_parameters *)sample->process.parameters;
}

INLINE __u64 function_word(const struct walk *walk, __u64 offset)
{
    return walk->function.words[at_most(offset / 8, sizeof(walk->function) / 8 - 1)];
}

INLINE __u32 function_half(const struct walk *walk, __u64 offset)
{
    return walk->function.halves[at_most(offset / 4, sizeof(walk->function) / 4 - 1)];
}

/*
 * Without opcache every request compiles other code to the same addresses, and PHP's own hash takes
 * "Ez" for "FY". So a text is known by all of its bytes.
 */
SUBPROGRAM __u64 hash_string(__u64 length)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 0;
    const __u64 *words = walk_of(sample)->string.words;
    __u64 hash = length, whole_words = at_most(length / 8, LONGEST_TEXT / 8);
    __u64 rest = words[whole_words] & ((1ULL << length % 8 * 8) - 1);
    for (__u64 i = 0; i < LONGEST_TEXT / 8 && i < whole_words; i++)
        hash = mix(hash, words[i]);
    return mix(hash, rest);
}

INLINE int read_text(struct walk *walk, struct text *text, __u64 address)
{
    if (address == text->address)
        return 1;
    *text = (struct text){0};
    if (!address)
        return 1;

    const struct zend_string *header = &walk->string.header;
    int has_start = read_user(&walk->string, sizeof(*header) + USUAL_TEXT, address);
    if (!has_start)
        read_user(&walk->string, sizeof(*header), address);
    /* The allocator writes over the header of a string that it frees. */
    if ((header->type & ~TYPE_FLAGS) != TYPE_STRING)
        return 0;
    __u64 length = at_most(header->length, LONGEST_TEXT);
    if ((!has_start || length > USUAL_TEXT) &&
        !read_user(walk->string.words, length, address + sizeof(*header)))
        return 0;

    *text = (struct text){address, length, hash_string(length)};
    return 1;
}

INLINE int read_class_name(struct walk *walk, __u64 class)
{
    if (class == walk->class)
        return 1;
    struct zend_class start = {0};
    walk->class = ~0ULL;
    if ((class && !read_user(&start, sizeof(start), class)) ||
        !read_text(walk, &walk->class_name, start.name))
        return 0;
    walk->class = class;
    return 1;
}

INLINE int describe_text(struct description *description, const struct text *text)
{
    return describe_bytes(description, text->address + sizeof(struct zend_string), text->length);
}

/* Of the function that was just read. 0 if its names cannot be. */
INLINE __u64 identify(void *context, struct runtime_sample *sample, int is_user)
{
    struct walk *walk = walk_of(sample);
    const struct php_offsets *offsets = &parameters_of(sample)->offsets;
    if (!read_text(walk, &walk->name, walk->function.name) ||
        !read_class_name(walk, walk->function.class) ||
        !read_text(walk, &walk->file, is_user ? function_word(walk, offsets->file) : 0))
        return 0;

    __u32 first_line = is_user ? function_half(walk, offsets->first_line) : 0;
    __u64 identity = mix(mix(sample->salt, first_line), walk->name.hash);
    identity = mix(mix(identity, walk->class_name.hash), walk->file.hash);
    struct description *description = begin_description(sample, identity);
    if (description && describe_number(description, first_line) &&
        describe_text(description, &walk->name) && describe_text(description, &walk->class_name) &&
        describe_text(description, &walk->file))
        send_description(context, sample, description);
    return identity;
}

/* Zeros unless the address is that of one of the function's instructions. */
INLINE struct zend_instruction read_instruction(struct runtime_sample *sample, __u64 address)
{
    const struct walk *walk = walk_of(sample);
    const struct php_offsets *offsets = &parameters_of(sample)->offsets;
    struct zend_instruction instruction = {0};
    __u64 distance = address - function_word(walk, offsets->instructions);
    if (distance % sizeof(instruction) == 0 &&
        distance / sizeof(instruction) < function_half(walk, offsets->instruction_count))
        read_user(&instruction, sizeof(instruction), address);
    return instruction;
}

/* An internal function is smaller than the other kinds, so memory may end after it. */
INLINE void read_function(struct walk *walk)
{
    if (read_user(&walk->function, sizeof(walk->function), walk->frame.function))
        return;
    read_user(&walk->function, __builtin_offsetof(union zend_function, class) + sizeof(__u64),
              walk->frame.function);
    if (walk->function.type != INTERNAL_FUNCTION)
        walk->function.type = 0;
}

INLINE int is_user_code(const struct walk *walk)
{
    return walk->function.type == USER_FUNCTION || walk->function.type == EVALUATED_CODE;
}

static long swap_pair(__u32 index, void *unused __attribute__((unused)))
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return STOP;
    __u64 low = walk_of(sample)->chain_start + index;
    __u64 high = (__u64)sample->payload.header.frame_count - 1 - index;
    struct payload_frame *first = &sample->payload.frames[at_most(low, PAYLOAD_MOST_FRAMES - 1)];
    struct payload_frame *last = &sample->payload.frames[at_most(high, PAYLOAD_MOST_FRAMES - 1)];
    struct payload_frame held = *first;
    *first = *last;
    *last = held;
    return GO_ON;
}

/* Older versions have moved on to the next instruction by the time they wait. */
INLINE __u32 line_of_yield_from(struct runtime_sample *sample, __u64 address)
{
    struct zend_instruction instruction = read_instruction(sample, address);
    if (instruction.opcode != OPCODE_YIELD_FROM)
        instruction = read_instruction(sample, address - sizeof(instruction));
    return instruction.opcode == OPCODE_YIELD_FROM ? instruction.line : 0;
}

/*
 * Generators that wait in `yield from` are not in the chain of frames. One placeholder stands for
 * them all, and they lead from the outermost inwards, so their frames are turned round at the end.
 * False if one cannot be read.
 */
INLINE int read_generator(struct runtime_sample *sample, __u64 *frame)
{
    struct walk *walk = walk_of(sample);
    const struct php_offsets *offsets = &parameters_of(sample)->offsets;
    __u64 delegate;
    if (!read_user(frame, sizeof(*frame), walk->generator + offsets->generator_frame) ||
        !read_user(&delegate, sizeof(delegate), walk->generator + offsets->generator_delegate))
        return 0;
    walk->generator = delegate;
    if (walk->generator && *frame && *frame != walk->inner)
        return 1;
    *frame = walk->generator = 0;
    bpf_loop((sample->payload.header.frame_count - walk->chain_start) / 2, swap_pair, NULL, 0);
    return 1;
}

#if ON_ARM64
#define FRAME_REGISTER x[27]
#define INSTRUCTION_REGISTER x[28]
#else
#define FRAME_REGISTER r14
#define INSTRUCTION_REGISTER r15
#endif

INLINE int is_in_preserved_register(const struct user_registers *registers, __u64 value)
{
#if ON_ARM64
    int found = 0;
    for (int number = 19; number <= 28; number++)
        found |= registers->x[number] == value;
    return found;
#else
    return value == registers->bx || value == registers->fp || value == registers->r12 ||
           value == registers->r13 || value == registers->r14 || value == registers->r15;
#endif
}

/*
 * The interpreter keeps its frame and its instruction in registers, and stores the latter only
 * before it calls something that may ask. That may have put the registers to other uses.
 */
INLINE __u32 line_of_leaf(struct runtime_sample *sample, __u64 address)
{
    struct walk *walk = walk_of(sample);
    const struct user_registers *registers = &sample->registers;
    __u32 line = read_instruction(sample, registers->INSTRUCTION_REGISTER).line;
    if (line) {
        walk->likely_instruction = registers->INSTRUCTION_REGISTER;
        return line;
    }
    int is_ending_call = user_word(registers->FRAME_REGISTER +
                                   __builtin_offsetof(struct zend_frame, caller)) == address;
    walk->likely_instruction = is_ending_call ? 0 : walk->frame.instruction;
    return read_instruction(sample, walk->frame.instruction).line;
}

/* Adds a frame for the function that was just read, unless it only stands in for __call(). */
INLINE int add_function(void *context, struct runtime_sample *sample, __u64 address)
{
    struct walk *walk = walk_of(sample);
    int is_user = is_user_code(walk);
    int is_internal = walk->function.type == INTERNAL_FUNCTION;
    if (is_user && walk->function.flags & FUNCTION_IS_TRAMPOLINE)
        return 1;

    __u64 identity = is_user || is_internal ? identify(context, sample, is_user) : 0;
    struct payload_frame *frame = add_frame(sample, identity, 0);
    if (!frame || !is_user)
        return frame != NULL;

    if (walk->generator)
        frame->position = line_of_yield_from(sample, walk->frame.instruction);
    else if (walk->inner)
        frame->position = read_instruction(sample, walk->frame.instruction).line;
    else
        frame->position = line_of_leaf(sample, address);
    return 1;
}

INLINE int is_placeholder(const struct runtime_sample *sample, const struct zend_frame *frame,
                          __u64 address)
{
    return !frame->function &&
           address == frame->object + parameters_of(sample)->offsets.generator_placeholder;
}

/*
 * PHP makes a generator's frame current, and only then replaces the caller that it last had. The
 * true one is in a preserved register meanwhile.
 */
INLINE int has_stale_caller(const struct runtime_sample *sample, const struct zend_frame *frame)
{
    const struct user_registers *registers = &sample->registers;
    const struct php_parameters *parameters = parameters_of(sample);
    if (!(frame->call_flags & CALL_IS_GENERATOR) ||
        registers->ip - parameters->resume >= parameters->resume_size)
        return 0;
    struct zend_frame next;
    __u64 caller = frame->caller;
    if (read_user(&next, sizeof(next), caller) && is_placeholder(sample, &next, caller))
        caller = next.caller;
    return !caller || !is_in_preserved_register(registers, caller);
}

static long step(__u32 index __attribute__((unused)), void **context)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return STOP;
    struct walk *walk = walk_of(sample);
    __u64 address = walk->next;
    if (walk->generator) {
        if (!read_generator(sample, &address))
            return STOP;
        if (!address)
            return GO_ON;
    }
    if (!address || !read_user(&walk->frame, sizeof(walk->frame), address))
        return STOP;
    read_function(walk);
    if (walk->generator)
        return add_function(*context, sample, address) ? GO_ON : STOP;

    walk->next = walk->frame.caller;
    if (is_placeholder(sample, &walk->frame, address)) {
        walk->generator = walk->frame.object;
        walk->chain_start = sample->payload.header.frame_count;
        return GO_ON;
    }
    if (walk->owes_place)
        place_last_frame(sample, PLACE_AT_EVALUATOR, 0);
    /* A fiber that is being suspended has been cut off from the code that resumed it. */
    int ends_fiber = walk->function.type == INTERNAL_FUNCTION && !walk->function.name;
    if (walk->frame.function && !ends_fiber && !add_function(*context, sample, address))
        return STOP;
    if (!walk->inner && has_stale_caller(sample, &walk->frame))
        return STOP;
    walk->is_whole = !walk->next && !ends_fiber;
    walk->is_resumer |= ends_fiber;
    walk->owes_place = !walk->is_resumer && walk->frame.function &&
                       walk->function.type != INTERNAL_FUNCTION &&
                       walk->frame.call_flags & CALL_IS_FROM_C;
    walk->inner = address;
    return GO_ON;
}

SEC("perf_event")
int cgperf_php(void *context)
{
    struct runtime_sample *sample = current_sample();
    __u64 ids = bpf_get_current_pid_tgid();
    /* PHP runs in the first thread. Others belong to libraries. */
    if (!sample || (__u32)ids != ids >> 32)
        return 1;

    struct walk *walk = walk_of(sample);
    const struct php_parameters *parameters = parameters_of(sample);
    __builtin_memset(walk, 0, __builtin_offsetof(struct walk, string));
    walk->next = user_word(parameters->globals + parameters->offsets.current_frame);
    if (!walk->next)
        return 1;
    bpf_loop(MOST_STEPS, step, &context, 0);
    if (walk->generator)
        sample->payload.header.frame_count = walk->chain_start;
    if (!walk->is_whole)
        sample->payload.header.is_cut = 1;
    place_last_frame(sample, walk->is_resumer ? PLACE_AT_ROOT : PLACE_AT_EVALUATOR, 0);
    sample->payload.frames[0].stack_address = walk->likely_instruction;
    return finish_sample(context, sample);
}
