/*
 * The one way to read foreign bytes. A read past the end gives zeros and marks the cursor failed
 * for good, so a parser reads a run of fields and checks `failed` once, before it trusts them.
 */
#pragma once

#include <string.h>

#include "base/compiler.h"

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool swap; /* the bytes are in the other byte order */
    bool failed;
};

/* Unaligned loads in this machine's byte order, for bytes whose bounds are known. */
#define DEFINE_LOAD(bits)                                        \
    static inline uint##bits##_t load_u##bits(const void *bytes) \
    {                                                            \
        uint##bits##_t value;                                    \
        memcpy(&value, bytes, sizeof(value));                    \
        return value;                                            \
    }
DEFINE_LOAD(16)
DEFINE_LOAD(32)
DEFINE_LOAD(64)

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    const uint8_t *start = bytes ? bytes : (const void *)"";
    return (struct cursor){.at = start, .end = start + size};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->failed = true;
    cursor->at = cursor->end;
}

/* Steps over `size` bytes and returns where they start, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (unlikely(size > cursor_left(cursor))) {
        cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *start = cursor->at;
    cursor->at += size;
    return start;
}

static inline const uint8_t *cursor_take_array(struct cursor *cursor, uint64_t count, size_t size)
{
    uint64_t total;
    return cursor_take(cursor, __builtin_mul_overflow(count, size, &total) ? UINT64_MAX : total);
}

/* A cursor over the next `size` bytes, which this one steps over. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor_take(cursor, size);
    struct cursor part = cursor_over(start, start ? size : 0);
    part.swap = cursor->swap;
    part.failed = cursor->failed;
    return part;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    const uint8_t *byte = cursor_take(cursor, 1);
    return byte ? *byte : 0;
}

#define DEFINE_CURSOR_READ(bits)                                       \
    static inline uint##bits##_t cursor_u##bits(struct cursor *cursor) \
    {                                                                  \
        const uint8_t *bytes = cursor_take(cursor, (bits) / 8);        \
        uint##bits##_t value = bytes ? load_u##bits(bytes) : 0;        \
        return cursor->swap ? __builtin_bswap##bits(value) : value;    \
    }
DEFINE_CURSOR_READ(16)
DEFINE_CURSOR_READ(32)
DEFINE_CURSOR_READ(64)

uint64_t cursor_uleb128(struct cursor *cursor);
int64_t cursor_sleb128(struct cursor *cursor);
/* Text that ends with a NUL before the cursor does; otherwise "". It borrows the bytes. */
const char *cursor_text(struct cursor *cursor);
