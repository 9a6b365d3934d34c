/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * From an address to the generated code that holds it. A function does not say: its frames may
 * still be running code that it has since replaced. The code's header is the nearest one before.
 */
#pragma once

#include "runtime/v8/v8_heap.bpf.h"

enum {
    HEAP_PAGE_SIZE = 256 << 10,
    CODE_ALIGNMENT = ON_ARM64 ? 32 : 64,
    SEARCH_SIZE = sizeof(((struct v8_state *)0)->search_words),
    HEADER_CODE = 8,
    CODE_KIND_MASK = 15,
    REMEMBERED_HEADERS = 1 << 16,
};

/* Where the last search ended, by process and aligned address. It is checked at each use. */
struct remembered_header {
    __u64 key, header, contents;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, REMEMBERED_HEADERS);
    __type(key, __u32);
    __type(value, struct remembered_header);
} v8_headers SEC(".maps");

/* Sets the code in hand, if the header is that of code that holds the address. */
SUBPROGRAM int open_code(__u64 header, __u64 address)
{
    struct runtime_sample *sample = current_sample();
    if (!sample || type_of(header) != offsets_of(sample)->header_type)
        return 0;
    const struct v8_offsets *offsets = offsets_of(sample);
    struct machine_code *code = &state_of(sample)->code;
    code->header = header;
    code->object = offsets->header_is_code ? header : field(header, HEADER_CODE);
    code->start = header - V8_HEAP_TAG + offsets->header_size;
    code->size = field_32(code->object, offsets->code_size);
    code->kind = field_32(code->object, offsets->code_flags) & CODE_KIND_MASK;
    return address - code->start < code->size &&
           (offsets->header_is_code || type_of(code->object) == offsets->code_type);
}

static long search_block(__u32 index, void *unused)
{
    (void)index, (void)unused;
    struct runtime_sample *sample = current_sample();
    if (!sample)
        return 1;
    struct v8_state *state = state_of(sample);
    const struct v8_offsets *offsets = offsets_of(sample);
    /* A block lies within one page of memory, since the page before may be unreadable. */
    __u64 last = state->search_start;
    __u64 first = last - last % SEARCH_SIZE + last % CODE_ALIGNMENT;
    if (!read_user(state->search_words, SEARCH_SIZE - CODE_ALIGNMENT + WORD, first))
        return 1;

    for (int at = SEARCH_SIZE - CODE_ALIGNMENT; at >= 0; at -= CODE_ALIGNMENT) {
        /* Few words of machine code look like an address. */
        __u64 map = state->search_words[at / WORD];
        if (first + at <= last && may_be_address(map) &&
            type_of(first + at + V8_HEAP_TAG) == offsets->header_type) {
            state->search_header = first + at + V8_HEAP_TAG;
            return 1;
        }
    }
    state->search_start = first - CODE_ALIGNMENT;
    return 0;
}

/* A page of the heap starts with its size or its flags, as a library's code seldom does. */
INLINE int may_start_heap_page(__u64 address)
{
    __u64 word = heap_word(address);
    return word && !(word >> 32);
}

INLINE int search_code(struct runtime_sample *sample, __u64 address)
{
    struct v8_state *state = state_of(sample);
    __u64 aligned = address & -(__u64)CODE_ALIGNMENT, key = mix(sample->salt, aligned);
    __u32 index = key % REMEMBERED_HEADERS;
    struct remembered_header *remembered = bpf_map_lookup_elem(&v8_headers, &index);

    __u64 contents = heap_word(aligned);
    if (remembered && remembered->key == key && remembered->contents == contents &&
        open_code(remembered->header, address))
        return 1;

    /* Large code runs on past the first page. */
    __u64 page = address & -(__u64)HEAP_PAGE_SIZE;
    if (!may_start_heap_page(page)) {
        page -= HEAP_PAGE_SIZE;
        if (!may_start_heap_page(page))
            return 0;
    }
    state->search_start = aligned - offsets_of(sample)->header_size;
    state->search_header = 0;
    bpf_loop((address - page) / SEARCH_SIZE + 2, search_block, NULL, 0);
    if (!open_code(state->search_header, address))
        return 0;
    if (remembered)
        *remembered = (struct remembered_header){key, state->search_header, contents};
    return 1;
}

/* Sets the code in hand. Much of what it tries as an address is none, so it misses nothing. */
SUBPROGRAM int find_code(__u64 address)
{
    struct runtime_sample *sample = current_sample();
    if (!sample || address - parameters_of(sample)->text_start < parameters_of(sample)->text_size)
        return 0;
    __u32 had_missed = sample->has_missed;
    int is_found = search_code(sample, address);
    sample->has_missed = had_missed;
    return is_found;
}
