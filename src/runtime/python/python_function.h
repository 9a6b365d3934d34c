/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Part of the BPF program. Before 3.11 only a function has a qualified name, and a frame does not
 * say whose it is. So the function is looked for where it usually is, and known by its code.
 */
#pragma once

#include "bpf/runtime_program.h"
#include "runtime/python/python_layout.h"

enum {
    WORD = sizeof(__u64),
    SEARCHED_OPERANDS = 32,
    SEARCHED_CLASSES = 16,
    MOST_PROBES = 8,

    FRAME_CALLER = 24,
    FRAME_OPERANDS = 64,
    WRAPPED = 16, /* the function of a bound, static or class method, or of a property */
    TEXT_HASH = 24,
    TUPLE_ITEMS = 24,
    TYPE_DICT = 264,
    TYPE_ANCESTORS = 344,
    DICT_KEYS = 32,
    KEYS_SIZE = 8,
    KEYS_INDICES = 40,
    ENTRY_KEY = 8,
    ENTRY_VALUE = 16,
    ENTRY_SIZE = 24,
    PERTURB_SHIFT = 5,
};

#define TYPE_IS_TYPE (1ULL << 31)
#define TYPE_NAME_FUNCTION 0x6e6f6974636e7566 /* "function" */

/* Types are known by what they say, since an executable may hold copies of its library's. */
INLINE int type_has_flag(__u64 object, __u64 flag)
{
    return (user_word(user_word(object + PYTHON_OBJECT_TYPE) + PYTHON_TYPE_FLAGS) & flag) != 0;
}

/* A name lies among the file's constants, which a forked process may have yet to fault in. */
INLINE int may_be_named(__u64 type, __u64 name, __u64 mask)
{
    __u64 address = user_word(type + PYTHON_TYPE_NAME), start;
    return read_user(&start, sizeof(start), address) ? (start & mask) == name
                                                     : may_be_address(address);
}

/* This and the next give 0 for none. */
SUBPROGRAM __u64 qualified_name_in(__u64 object, __u64 code, __u64 code_offset, __u64 name_offset)
{
    if (!object)
        return 0;
    if (user_word(object + code_offset) != code)
        object = user_word(object + WRAPPED);
    if (user_word(object + code_offset) != code ||
        !may_be_named(user_word(object + PYTHON_OBJECT_TYPE), TYPE_NAME_FUNCTION, ~0ULL))
        return 0;
    return user_word(object + name_offset);
}

/* Both the keys of a class and the name are interned. */
SUBPROGRAM __u64 class_attribute(__u64 type, __u64 name)
{
    __u64 keys = user_word(user_word(type + TYPE_DICT) + DICT_KEYS);
    __u64 size = user_word(keys + KEYS_SIZE), width = size <= 0xff ? 1 : 2;
    __u64 perturb = user_word(name + TEXT_HASH), slot = perturb;
    for (int probe = 0; probe < MOST_PROBES; probe++) {
        __u64 index = user_word(keys + KEYS_INDICES + (slot & (size - 1)) * width);
        __u64 entry =
            keys + KEYS_INDICES + size * width + (index & ((1ULL << 8 * width) - 1)) * ENTRY_SIZE;
        if (user_word(entry + ENTRY_KEY) == name)
            return user_word(entry + ENTRY_VALUE);
        perturb >>= PERTURB_SHIFT;
        slot = slot * 5 + perturb + 1;
    }
    return 0;
}

/* 0 if it is not found. */
INLINE __u64 find_qualified_name(const struct python_layout *layout, __u64 frame, __u64 code,
                                 __u64 name)
{
    __u64 generator = user_word(frame + layout->frame_generator), found = 0;
    if (generator)
        return user_word(generator + layout->generator_name);

    __u64 operands = user_word(user_word(frame + FRAME_CALLER) + FRAME_OPERANDS);
    for (__u64 at = 0; at < SEARCHED_OPERANDS && !found; at++)
        found = qualified_name_in(user_word(operands + at * WORD), code, layout->function_code,
                                  layout->function_name);

    __u64 self = user_word(frame + layout->frame_locals);
    __u64 type = type_has_flag(self, TYPE_IS_TYPE) ? self : user_word(self + PYTHON_OBJECT_TYPE);
    __u64 ancestors = user_word(type + TYPE_ANCESTORS);
    __u64 count = user_word(ancestors + PYTHON_OBJECT_SIZE);
    for (__u64 at = 0; at < SEARCHED_CLASSES && at < count && !found; at++)
        found =
            qualified_name_in(class_attribute(user_word(ancestors + TUPLE_ITEMS + at * WORD), name),
                              code, layout->function_code, layout->function_name);
    return found;
}
