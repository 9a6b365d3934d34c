/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Identifies and describes the function of the frame in hand. */
#pragma once

#include "runtime/ruby/vm.h"

/* Such text is taken from the file: a forked process has yet to fault its pages in. */
INLINE int is_constant(const struct ruby_parameters *ruby, struct text text)
{
    return text.address - ruby->bias - ruby->constants_start < ruby->constants_size;
}

/* Of a string's size and its end, which is where paths differ. 0 if it is none. */
VERIFIED_ONCE __u64 string_hash(__u64 string)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 0;
    struct text text = string_text(parameters_of(sample), string);
    if (is_constant(parameters_of(sample), text))
        return mix(text.address, text.size);
    __u64 *words = walk_of(sample)->scratch;
    __u64 size = at_most(text.size, HASHED_WORDS * sizeof(__u64));
    if (!read_needed(words, size, text.address + text.size - size))
        return 0;
    *(__u64 *)((char *)words + size) = 0;
    __u64 hash = text.size;
    for (__u64 i = 0; i < HASHED_WORDS && i * sizeof(__u64) < size; i++)
        hash = mix(hash, words[i]);
    return hash;
}

struct owner {
    __u64 name;
    int is_singleton;
    int is_found; /* while the collector moves it, something else is in its place */
};

INLINE struct owner owner_of(const struct ruby_parameters *ruby, const struct method *method)
{
    __u64 klass = method->klass, flags = needed_word(klass);
    if ((flags & TYPE_MASK) == TYPE_INCLUDED) {
        klass = needed_word(klass + offsetof(struct object, klass));
        flags = needed_word(klass);
    }
    __u64 type = flags & TYPE_MASK;
    int is_singleton = type == TYPE_CLASS && flags & ruby->layout.singleton_flag;
    if (is_singleton) {
        klass = hidden_variable(klass, HIDDEN_ATTACHED);
        type = needed_word(klass) & TYPE_MASK;
    }
    __u64 name = hidden_variable(klass, HIDDEN_PATH);
    return (struct owner){name, is_singleton,
                          type && type != TYPE_MOVED &&
                              (needed_word(name) & TYPE_MASK) != TYPE_MOVED};
}

INLINE __u64 path_of(const struct ruby_parameters *ruby, const struct walk *walk)
{
    __u64 path = walk->body.words[BODY_PATH];
    return array_item(ruby, path, 0) ?: path;
}

/* Gives its address. */
INLINE __u64 read_body(struct walk *walk)
{
    struct object code;
    read_needed(&code, sizeof(code), walk->frame.code);
    int found = (code.flags & MEMO_MASK) == MEMO_CODE &&
                read_needed(&walk->body, sizeof(walk->body), code.words[0]);
    return found ? code.words[0] : 0;
}

/*
 * Addresses come back once the collector has freed them, but no two definitions have the same
 * serial, and each keeps its code and its blocks alive. All else is told apart by its text.
 */
VERIFIED_ONCE __u64 identify(int has_code)
{
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 0;
    const struct ruby_parameters *ruby = parameters_of(sample);
    struct walk *walk = walk_of(sample);
    const struct method *method = &walk->method;
    __u64 identity = mix(sample->salt, has_code ? walk->frame.code : 0);
    if (method->entry_found) {
        identity = mix(mix(identity, method->definition.serial), method->block_levels);
        if (method->definition.flags & ruby->layout.shared_definition) {
            struct owner owner = owner_of(ruby, method);
            identity = mix(identity + owner.is_singleton, string_hash(owner.name));
        }
        if (!method->in_eval)
            return identity;
    }
    if (!read_body(walk))
        return 0;
    identity = mix(mix(identity, walk->body.words[0]), walk->body.head.code_start);
    for (int i = 0; i < BODY_EXTENT_WORDS; i++)
        identity = mix(identity, walk->body.words[BODY_EXTENT + i]);
    __u64 label = string_hash(walk->body.words[BODY_LABEL]);
    return label ? mix(mix(identity, label), string_hash(path_of(ruby, walk))) : 0;
}

INLINE int describe_text(struct description *description, const struct ruby_parameters *ruby,
                         struct text text)
{
    __u64 size = at_most(text.size, LONGEST_TEXT), constant = 0;
    if (is_constant(ruby, text))
        constant = size << 32 | (text.address - ruby->bias - ruby->constants_start);
    return describe_number(description, constant) &&
           describe_bytes(description, text.address, constant ? 0 : size);
}

INLINE int describe_name(struct description *description, struct runtime_sample *sample)
{
    const struct ruby_parameters *ruby = parameters_of(sample);
    const struct walk *walk = walk_of(sample);
    const struct method *method = &walk->method;
    struct owner owner = {.is_found = 1};
    __u64 name = walk->body.words[BODY_LABEL];
    if (method->entry_found) {
        owner = owner_of(ruby, method);
        name = name_of_id(method->definition.id);
    }
    struct text text = string_text(ruby, name), klass = string_text(ruby, owner.name);
    return owner.is_found && text.size && describe_number(description, owner.is_singleton) &&
           describe_text(description, ruby, klass) && describe_text(description, ruby, text);
}

INLINE int describe_code(struct description *description, struct runtime_sample *sample, __u64 body)
{
    const struct ruby_parameters *ruby = parameters_of(sample);
    const struct walk *walk = walk_of(sample);
    const struct body *head = &walk->body.head;
    __u64 in_method = walk->method.entry_found;
    struct text path = string_text(ruby, path_of(ruby, walk));
    struct line_table lines;
    if (!path.address || !read_needed(&lines, sizeof(lines), body + ruby->layout.body_lines))
        return 0;
    __u64 words = at_most(head->code_words, 64 * RUBY_INDEX_BLOCK_WORDS);
    __u64 index_size = (words + 8) / 9 * sizeof(__u64);
    if (words > RUBY_INDEX_HEAD_WORDS)
        index_size = RUBY_INDEX_HEAD_SIZE +
                     ((words - RUBY_INDEX_HEAD_WORDS - 1) / RUBY_INDEX_BLOCK_WORDS + 1) *
                         RUBY_INDEX_BLOCK_SIZE;
    return describe_number(description, in_method ? walk->method.block_levels : 0) &&
           describe_number(description, in_method ? head->type : 0) &&
           describe_text(description, ruby, path) &&
           describe_number(description, head->code_start) &&
           describe_number(description, head->code_words) &&
           describe_bytes(description, lines.index, lines.index ? index_size : 0) &&
           describe_bytes(description, lines.entries, (__u64)lines.count * RUBY_LINE_ENTRY_SIZE);
}

/* Gives whether there is a description to send. */
VERIFIED_ONCE int describe(__u64 identity, int has_code)
{
    struct runtime_sample *sample = current_sample();
    struct description *description = sample ? begin_description(sample, identity) : NULL;
    if (!description)
        return 0;
    if (!has_code)
        return describe_name(description, sample);
    __u64 body = read_body(walk_of(sample));
    return body && describe_name(description, sample) && describe_code(description, sample, body);
}
