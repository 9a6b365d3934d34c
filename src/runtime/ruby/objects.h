/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Reads Ruby's strings, arrays, symbols and classes, in the kernel. Each gives 0 for the unknown.
 */
#pragma once

#include "bpf/runtime_program.h"
#include "runtime/ruby/parameters.h"

/* libbpf has the kernel verify such a function once, rather than at each call. */
#define VERIFIED_ONCE __attribute__((noinline))

enum {
    TYPE_MASK = 0x1f,
    TYPE_CLASS = 2,
    TYPE_MODULE = 3,
    TYPE_STRING = 5,
    TYPE_ARRAY = 7,
    TYPE_INCLUDED = 0x1c, /* stands for a module among the ancestors of a class */
    TYPE_MOVED = 0x1e,
    STRING_IS_APART = 1 << 13,
    ARRAY_IS_EMBEDDED = 1 << 13,

    LAST_OPERATOR_ID = 1023, /* or rather, above it and below all other ids */
    ID_SCOPE_BITS = 4,
    ID_SCOPE_MASK = 0xe,
    IDS_IN_A_CHUNK = 512,
    SYMBOLS_CHUNKS = 16,

    CLASS_EXTENSION = 24,
    CLASS_VARIABLES = 32,
    CLASS_PATH = 152,
    EXTENSION_VARIABLES = 8,
    VM_SHAPES = 376,
    MOST_CLASS_VARIABLES = 256,
};

struct object {
    __u64 flags, klass, words[3];
};

struct text {
    __u64 address, size;
};

INLINE const struct ruby_parameters *parameters_of(const struct runtime_sample *sample)
{
    return (const struct ruby_parameters *)sample->process.parameters;
}

INLINE int read_object(struct object *object, __u64 value, __u64 type)
{
    return read_needed(object, sizeof(*object), value) && (object->flags & TYPE_MASK) == type;
}

INLINE struct text string_text(const struct ruby_parameters *ruby, __u64 value)
{
    struct object string;
    if (!read_object(&string, value, TYPE_STRING))
        return (struct text){0};
    if (string.flags & STRING_IS_APART)
        return (struct text){string.words[1], string.words[0]};
    if (ruby->layout.has_fixed_slots)
        return (struct text){value + offsetof(struct object, words[0]), string.flags >> 14 & 31};
    return (struct text){value + offsetof(struct object, words[1]), string.words[0]};
}

INLINE __u64 array_item(const struct ruby_parameters *ruby, __u64 value, __u64 index)
{
    struct object array;
    if (!read_object(&array, value, TYPE_ARRAY))
        return 0;
    __u64 items = array.words[2], count = array.words[0];
    if (array.flags & ARRAY_IS_EMBEDDED) {
        items = value + offsetof(struct object, words);
        count = array.flags >> 15 & (ruby->layout.has_fixed_slots ? 3 : 127);
    }
    return index < count ? needed_word(items + index * sizeof(__u64)) : 0;
}

/* Gives a string. */
VERIFIED_ONCE __u64 name_of_id(__u64 id)
{
    const struct runtime_sample *sample = current_sample();
    if (!sample)
        return 0;
    const struct ruby_parameters *ruby = parameters_of(sample);
    __u64 serial = id > LAST_OPERATOR_ID ? id >> ID_SCOPE_BITS : id;
    __u64 chunks = needed_word(ruby->bias + ruby->symbols + SYMBOLS_CHUNKS);
    return array_item(ruby, array_item(ruby, chunks, serial / IDS_IN_A_CHUNK),
                      serial % IDS_IN_A_CHUNK * 2);
}

enum hidden_variable {
    NOT_HIDDEN,
    HIDDEN_PATH,
    HIDDEN_ATTACHED,
};

/* Their ids are handed out as Ruby starts, so only their names tell. */
VERIFIED_ONCE __u64 hidden_variable_of(__u64 id)
{
    const struct runtime_sample *sample = current_sample();
    if (!sample || id & ID_SCOPE_MASK)
        return NOT_HIDDEN;
    struct text name = string_text(parameters_of(sample), name_of_id(id));
    if (name.size == sizeof("__classpath__") - 1 &&
        needed_word(name.address) == *(const __u64 *)"__classp")
        return HIDDEN_PATH;
    if (name.size == sizeof("__attached__") - 1 &&
        needed_word(name.address) == *(const __u64 *)"__attach")
        return HIDDEN_ATTACHED;
    return NOT_HIDDEN;
}

VERIFIED_ONCE __u64 variable_in_table(__u64 klass, __u64 wanted)
{
    struct {
        __u64 unused[4], first, end, entries;
    } table;
    struct {
        __u64 hash, id, value;
    } entry;
    const __u64 deleted = ~0ULL;
    read_needed(&table, sizeof(table),
                needed_word(needed_word(klass + CLASS_EXTENSION) + EXTENSION_VARIABLES));
    for (__u64 i = 0; i < MOST_CLASS_VARIABLES && table.first + i < table.end; i++) {
        if (!read_needed(&entry, sizeof(entry), table.entries + (table.first + i) * sizeof(entry)))
            break;
        if (entry.hash != deleted && hidden_variable_of(entry.id) == wanted)
            return entry.value;
    }
    return 0;
}

VERIFIED_ONCE __u64 variable_in_shape(__u64 klass, __u64 wanted, __u64 vm)
{
    struct {
        __u64 edges, id;
        __u32 variable_count, capacity, type, parent;
    } shape = {.parent = needed_word(klass) >> 32};
    __u64 shapes = needed_word(needed_word(vm) + VM_SHAPES);
    for (int i = 0; i < MOST_CLASS_VARIABLES; i++) {
        if (!read_needed(&shape, sizeof(shape), shapes + shape.parent * sizeof(shape)) ||
            !shape.variable_count)
            break;
        if (hidden_variable_of(shape.id) == wanted)
            return needed_word(needed_word(klass + CLASS_VARIABLES) +
                               (shape.variable_count - 1) * sizeof(__u64));
    }
    return 0;
}

VERIFIED_ONCE __u64 hidden_variable(__u64 klass, __u64 wanted)
{
    const struct runtime_sample *sample = current_sample();
    __u64 type = needed_word(klass) & TYPE_MASK;
    if (!sample || (type != TYPE_CLASS && type != TYPE_MODULE))
        return 0;
    const struct ruby_parameters *ruby = parameters_of(sample);
    if (ruby->layout.class_storage == RUBY_CLASS_TABLE)
        return variable_in_table(klass, wanted);
    if (ruby->layout.class_storage == RUBY_CLASS_SHAPE)
        return variable_in_shape(klass, wanted, ruby->bias + ruby->vm);
    return needed_word(klass + (wanted == HIDDEN_PATH ? CLASS_PATH : ruby->layout.class_attached));
}
