/* A growing run of bytes, with appends that are fast enough for the hot path. Zeroed is empty. */
#pragma once

#include <string.h>

#include "base/memory.h"

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
};

void buffer_grow(struct buffer *buffer, size_t more);
void buffer_free(struct buffer *buffer);

/* Room for `more` bytes at the end. The caller adds to `size` what it wrote there. */
static inline char *buffer_reserve(struct buffer *buffer, size_t more)
{
    if (unlikely(more >= buffer->capacity - buffer->size))
        buffer_grow(buffer, more);
    return buffer->data + buffer->size;
}

static inline void buffer_put(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(buffer_reserve(buffer, size), bytes, size);
    buffer->size += size;
}

static inline void buffer_put_char(struct buffer *buffer, char character)
{
    *buffer_reserve(buffer, 1) = character;
    buffer->size++;
}

static inline void buffer_put_text(struct buffer *buffer, const char *text)
{
    buffer_put(buffer, text, strlen(text));
}

static inline void buffer_put_repeated(struct buffer *buffer, char character, size_t count)
{
    memset(buffer_reserve(buffer, count), character, count);
    buffer->size += count;
}

/* Numbers as text. `width` is as in printf: spaces go before, or after if it is negative. */
void buffer_put_decimal(struct buffer *buffer, uint64_t value, int width);
void buffer_put_signed(struct buffer *buffer, int64_t value, int width);
void buffer_put_hex(struct buffer *buffer, uint64_t value, int width);
void buffer_put_zero_padded(struct buffer *buffer, uint64_t value, int width);
/* Two hex digits for each byte. */
void buffer_put_hex_bytes(struct buffer *buffer, const uint8_t *bytes, size_t size);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
/* Pads all that was put since `start` to `width` bytes. */
void buffer_pad_since(struct buffer *buffer, size_t start, int width);

/* Numbers as bytes, in this machine's order. */
#define DEFINE_BUFFER_PUT(bits)                                                        \
    static inline void buffer_put_u##bits(struct buffer *buffer, uint##bits##_t value) \
    {                                                                                  \
        buffer_put(buffer, &value, sizeof(value));                                     \
    }
DEFINE_BUFFER_PUT(8)
DEFINE_BUFFER_PUT(16)
DEFINE_BUFFER_PUT(32)
DEFINE_BUFFER_PUT(64)
void buffer_put_uleb128(struct buffer *buffer, uint64_t value);

/* The contents with a NUL after them, valid until the next append. */
char *buffer_text(struct buffer *buffer);
/* The same, but for the caller to free. The buffer is left empty. */
char *buffer_take_text(struct buffer *buffer) NEVER_NULL;
