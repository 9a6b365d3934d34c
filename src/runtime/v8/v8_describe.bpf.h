/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Sends all that names a function when it is first seen. A later read could not tell a function
 * that has been freed from one that lives, and would follow its references to other objects.
 */
#pragma once

#include "runtime/v8/v8_heap.bpf.h"

enum {
    DEBUG_INFO_SCRIPT = 24,
    SHARED_LITERAL_ID = 4, /* after its flags */
    SCOPE_SLOTS = 8,
    SCOPE_LOCAL_COUNT = 2,
    SCOPE_START = 3, /* in versions whose locals come later than this */
    SCOPE_MOST_LISTED_LOCALS = 74,
    INLINING_SIZE = 16,
    INLINING_LITERAL = 8,
    JUMP_TABLE_ROOM = 2048, /* for their relocations, which follow those of the exits */
    WEAK_TAG = 2,
    DATA_FIRST_EXIT = 1, /* these three come so far after the inlined calls */
    DATA_EAGER_EXITS = 2,
    DATA_LAZY_EXITS = 3,
    MOST_NAME_PIECES = 16,
    LONGEST_NAME_PIECE = 1024,
    /* A longer one has pages of its own, which never move, so the recorder can read it. */
    LONGEST_SENT_SOURCE = 128 << 10,
};

INLINE int is_known(__u64 identity)
{
    const __u64 *known = known_slot(identity);
    return known && *known == identity;
}

INLINE struct description *begin(struct runtime_sample *sample, __u64 identity, enum v8_kind kind)
{
    struct description *description = begin_description(sample, identity);
    if (description)
        describe_number(description, kind);
    return description;
}

SUBPROGRAM int send_chunk(event *context, __u64 identity, __u64 address, __u64 size)
{
    struct runtime_sample *sample = current_sample();
    struct description *description = sample ? begin_description(sample, identity) : NULL;
    if (description && describe_bytes(description, address, size))
        send_description(context, sample, description);
    return is_known(identity);
}

/* `first` is the identity of its first chunk. One that is too long is left out. */
SUBPROGRAM int send_run(event *context, __u64 first, __u64 address, __u64 size)
{
    if (size > V8_MOST_CHUNKS * V8_CHUNK_SIZE)
        return 1;
    for (unsigned chunk = 0; chunk < V8_MOST_CHUNKS; chunk++) {
        __u64 sent = (__u64)chunk * V8_CHUNK_SIZE;
        if (sent >= size)
            break;
        if (!send_chunk(context, v8_chunk_identity(first, 0, chunk), address + sent, size - sent))
            return 0;
    }
    return 1;
}

INLINE int describe_next_piece(struct v8_state *state, struct description *description)
{
    const struct piece *piece = &state->piece;
    return find_piece(state->pending[--state->pending_count % MOST_PENDING_STRINGS]) &&
           describe_number(description, piece->width) &&
           describe_bytes(description, piece->address,
                          at_most(piece->length, LONGEST_NAME_PIECE) * piece->width);
}

/* Ends the description in hand with a name, and sends it. */
SUBPROGRAM int send_with_name(event *context, __u64 name)
{
    struct runtime_sample *sample = current_sample();
    struct description *description = current_description();
    if (!sample || !description)
        return 0;
    struct v8_state *state = state_of(sample);
    state->pending[0] = name;
    state->pending_count = is_text(name);
    for (int piece = 0; piece < MOST_NAME_PIECES && state->pending_count; piece++) {
        if (!describe_next_piece(state, description))
            return 0;
    }
    if (!state->pending_count)
        send_description(context, sample, description);
    return 0;
}

/* 0 for a builtin, which has none. */
INLINE __u64 script_of(const struct v8_offsets *offsets, __u64 shared)
{
    __u64 script = field(shared, offsets->shared_script);
    int type = type_of(script);
    if (type == offsets->debug_info_type) {
        script = field(script, DEBUG_INFO_SCRIPT);
        type = type_of(script);
    }
    return type == offsets->script_type ? script : 0;
}

/* An isolate never uses an id twice. The address and the thread tell isolates apart. */
INLINE __u64 identify_script(const struct runtime_sample *sample, __u64 script)
{
    return mix(mix(identify_thread(sample), script), field(script, V8_SCRIPT_ID));
}

/* Of a SharedFunctionInfo, which all closures of a function have in common. 0 if it is none. */
SUBPROGRAM __u64 identify_function(__u64 shared)
{
    const struct runtime_sample *sample = current_sample();
    if (!sample || type_of(shared) != offsets_of(sample)->shared_type)
        return 0;
    const struct v8_offsets *offsets = offsets_of(sample);
    __u64 script = script_of(offsets, shared);
    if (!script)
        return mix(mix(sample->salt, shared), field(shared, offsets->shared_builtin));
    return mix(identify_script(sample, script),
               field_32(shared, offsets->shared_flags + SHARED_LITERAL_ID));
}

INLINE int describe_script(event *context, struct runtime_sample *sample, __u64 script,
                           __u64 identity)
{
    if (is_known(identity) || sample->has_missed)
        return 0;
    struct v8_state *state = state_of(sample);
    struct piece *source = &state->piece;
    state->pending_count = 0;
    if (!find_piece(field(script, V8_SCRIPT_SOURCE)) || state->pending_count || sample->has_missed)
        *source = (struct piece){0};
    sample->has_missed = 0; /* without the source, only lines are lacking */
    if (source->length * source->width <= LONGEST_SENT_SOURCE)
        send_run(context, v8_chunk_identity(identity, V8_RUN_SOURCE, 0), source->address,
                 source->length * source->width);

    struct description *description = begin(sample, identity, V8_SCRIPT);
    if (!description)
        return 0;
    describe_number(description, script);
    describe_number(description, field(script, V8_SCRIPT_ID));
    describe_number(description, integer_of(field(script, V8_SCRIPT_LINE_OFFSET)) + 1);
    describe_number(description, source->address);
    describe_number(description, source->length);
    describe_number(description, source->width);
    describe_number(description,
                    source->is_external || source->length * source->width > LONGEST_SENT_SOURCE);
    return send_with_name(context, field(script, V8_SCRIPT_NAME));
}

INLINE __u64 scope_slot(__u64 scope, __u64 index)
{
    return field(scope, SCOPE_SLOTS + index * WORD);
}

/*
 * After the names and the details of its locals, a function's scope has its name and that name's
 * slot, then the name that V8 inferred, and then, in older versions, where it starts.
 */
INLINE __u64 read_scope(const struct v8_offsets *offsets, __u64 scope, __u64 *start)
{
    __u64 locals = integer_of(scope_slot(scope, SCOPE_LOCAL_COUNT));
    __u64 at =
        offsets->scope_first_local + (locals > SCOPE_MOST_LISTED_LOCALS ? 1 : locals) + locals;
    *start = integer_of(
        scope_slot(scope, offsets->scope_first_local > SCOPE_START ? SCOPE_START : at + 3));
    __u64 name = scope_slot(scope, at);
    return is_text(name) ? name : scope_slot(scope, at + 2);
}

SUBPROGRAM int describe_function(event *context, __u64 shared, __u64 identity)
{
    struct runtime_sample *sample = current_sample();
    if (!sample || !identity || is_known(identity))
        return identity != 0;
    const struct v8_offsets *offsets = offsets_of(sample);
    __u64 script = script_of(offsets, shared), script_identity = 0;
    if (script) {
        script_identity = identify_script(sample, script);
        describe_script(context, sample, script, script_identity);
        if (!is_known(script_identity))
            return 0;
    }

    __u64 name = field(shared, offsets->shared_name), start = V8_NO_POSITION;
    if (script && !field_32(shared, offsets->shared_flags + SHARED_LITERAL_ID))
        name = 0, start = V8_TOP_LEVEL;
    else if (type_of(name) == offsets->scope_type)
        name = read_scope(offsets, name, &start);

    struct description *description = begin(sample, identity, V8_FUNCTION);
    if (!description)
        return 0;
    describe_number(description, script_identity);
    describe_number(description, start);
    send_with_name(context, name);
    return is_known(identity);
}

/* Sends the bytes of an array, if it is one, and gives their number. Negative if they were not. */
INLINE __s64 send_positions(event *context, __u64 owner, __u64 table)
{
    __u64 length = is_reference(table) ? field(table, V8_ARRAY_LENGTH) : 0;
    __u64 size = (__u32)length ? 0 : length >> V8_SMI_SHIFT;
    __u64 first = v8_chunk_identity(owner, V8_RUN_POSITIONS, 0);
    return send_run(context, first, items_of(table), size) ? (__s64)size : -1;
}

/* Its table of positions may come only later. */
INLINE __u64 identify_bytecode(const struct v8_offsets *offsets, __u64 function, __u64 bytecode)
{
    return mix(mix(function, V8_BYTECODE), field(bytecode, offsets->bytecode_positions));
}

SUBPROGRAM int describe_bytecode(event *context, __u64 function, __u64 bytecode, __u64 identity)
{
    struct runtime_sample *sample = current_sample();
    if (!sample || is_known(identity))
        return 1;
    __u64 table = field(bytecode, offsets_of(sample)->bytecode_positions);
    __s64 size = send_positions(context, identity, table);
    struct description *description = size < 0 ? NULL : begin(sample, identity, V8_BYTECODE);
    if (!description)
        return 0;
    describe_number(description, function);
    describe_number(description, size);
    send_description(context, sample, description);
    return is_known(identity);
}

/* Of the code in hand. */
SUBPROGRAM int describe_baseline(event *context, __u64 bytecode, __u64 bytecode_identity,
                                 __u64 identity)
{
    struct runtime_sample *sample = current_sample();
    if (!sample || is_known(identity))
        return 0;
    const struct v8_offsets *offsets = offsets_of(sample);
    __u64 table = field(state_of(sample)->code.object, offsets->code_positions);
    __s64 size = send_positions(context, identity, table);
    __u64 length = length_of(bytecode);
    if (size < 0 || !send_run(context, v8_chunk_identity(identity, V8_RUN_BYTECODES, 0),
                              bytecode - V8_HEAP_TAG + offsets->bytecode_start, length))
        return 0;
    struct description *description = begin(sample, identity, V8_BASELINE);
    if (!description)
        return 0;
    describe_number(description, bytecode_identity);
    describe_number(description, size);
    describe_number(description, length);
    send_description(context, sample, description);
    return 0;
}

/* 0 where the function was inlined into itself. */
INLINE __u64 inlined_function(const struct v8_state *state, __u64 index)
{
    int literal =
        field_32(state->inlinings, V8_ARRAY_ITEMS + index * INLINING_SIZE + INLINING_LITERAL);
    return literal < 0 ? 0 : item(state->literals, literal) & ~(__u64)WEAK_TAG;
}

static long describe_inlined_function(__u32 index, event **context)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 1;
    __u64 shared = inlined_function(state_of(sample), index);
    __u64 identity = identify_function(shared);
    if (identity && !describe_function(*context, shared, identity))
        state_of(sample)->has_failed = 1;
    return 0;
}

static long describe_inlining(__u32 index, const __u64 *outer_function)
{
    struct runtime_sample *sample = current_sample();
    struct description *description = current_description();
    if (!sample || !description)
        return 1;
    const struct v8_state *state = state_of(sample);
    __u64 shared = inlined_function(state, index);
    describe_number(description, field(state->inlinings, V8_ARRAY_ITEMS + index * INLINING_SIZE));
    describe_number(description, shared ? identify_function(shared) : *outer_function);
    return 0;
}

/* Sends the tables of the code in hand, and begins its description. */
SUBPROGRAM int begin_optimised(event *context, __u64 data, __u64 function, __u64 identity)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 0;
    const struct machine_code *code = &state_of(sample)->code;
    const struct v8_offsets *offsets = offsets_of(sample);
    __s64 positions =
        send_positions(context, identity, field(code->object, offsets->code_positions));
    /* Without positions, there is only the code to go by, and the safepoints that follow it. */
    __u64 size =
        positions ? 0 : code->size + field_32(code->object, offsets->code_size + sizeof(__u32));
    if (positions < 0 ||
        !send_run(context, v8_chunk_identity(identity, V8_RUN_MACHINE_CODE, 0), code->start, size))
        return 0;

    /* Relocations are written backwards, so those of the exits are near the array's start. */
    __u64 relocations = offsets->header_relocations
                            ? field(code->header, offsets->header_relocations)
                            : field(code->object, WORD);
    __u64 exit_count = integer_of(item(data, offsets->data_inlinings + DATA_EAGER_EXITS)) +
                       integer_of(item(data, offsets->data_inlinings + DATA_LAZY_EXITS));
    __u64 exits = at_most(exit_count * V8_EXIT_NOTE_SIZE + JUMP_TABLE_ROOM, length_of(relocations));
    if (!send_run(context, v8_chunk_identity(identity, V8_RUN_EXITS, 0), items_of(relocations),
                  exits))
        return 0;

    struct description *description = begin(sample, identity, V8_OPTIMISED);
    if (!description)
        return 0;
    describe_number(description, function);
    describe_number(description, code->kind == offsets->baseline_kind + 1U);
    describe_number(description, positions);
    describe_number(description, size);
    describe_number(description, exits);
    describe_number(description, integer_of(item(data, offsets->data_inlinings + DATA_FIRST_EXIT)));
    describe_number(description, code->size);
    return 1;
}

/* Of the code in hand, which has that data. Its function has been described. */
SUBPROGRAM int describe_optimised(event *context, __u64 data, __u64 function, __u64 identity)
{
    struct runtime_sample *sample = current_sample();
    struct description *description = current_description();
    if (!sample || !description)
        return 0;
    struct v8_state *state = state_of(sample);
    const struct v8_offsets *offsets = offsets_of(sample);
    state->inlinings = item(data, offsets->data_inlinings);
    state->literals = item(data, offsets->data_literals);
    state->has_failed = 0;
    __u32 count = at_most(length_of(state->inlinings) / INLINING_SIZE, V8_MOST_INLININGS);
    bpf_loop(count, describe_inlined_function, &context, 0);

    if (state->has_failed || !begin_optimised(context, data, function, identity))
        return 0;
    bpf_loop(count, describe_inlining, &function, 0);
    send_description(context, sample, description);
    return 0;
}

/*
 * Has it described at the end of this step, with the code in hand. Linux 6.1 allows calls to nest
 * only eight deep, which is too few to do so at once.
 */
SUBPROGRAM int want_description(enum v8_kind kind, __u64 identity, __u64 shared, __u64 object)
{
    struct runtime_sample *sample = current_sample();
    if (!sample || is_known(identity))
        return 0;
    struct v8_state *state = state_of(sample);
    state->wants[state->want_count++ % MOST_WANTS] =
        (struct want){kind, identity, shared, object, state->code};
    return 0;
}

INLINE void describe_wanted(event *context, struct runtime_sample *sample, const struct want *want)
{
    __u64 function = identify_function(want->shared);
    if (!describe_function(context, want->shared, function) || want->kind == V8_FUNCTION)
        return;
    state_of(sample)->code = want->code;
    if (want->kind == V8_OPTIMISED) {
        describe_optimised(context, want->object, function, want->identity);
        return;
    }
    __u64 bytecode = identify_bytecode(offsets_of(sample), function, want->object);
    if (describe_bytecode(context, function, want->object, bytecode) && want->kind == V8_BASELINE)
        describe_baseline(context, want->object, bytecode, want->identity);
}
