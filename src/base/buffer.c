#include "base/buffer.h"

#include <stdio.h>

enum {
    MAX_DIGITS = 21
};

static const char hex_digits[] = "0123456789abcdef";

void buffer_grow(struct buffer *buffer, size_t more)
{
    buffer->capacity = MAX(buffer->size + more + 64, buffer->capacity * 2);
    buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

/* Writes backwards from `end`, and returns the first digit. */
static inline char *format_digits(char *end, uint64_t value, unsigned base)
{
    do {
        *--end = hex_digits[value % base];
        value /= base;
    } while (value);
    return end;
}

static void put_padded(struct buffer *buffer, const char *start, const char *end, int width,
                       char filler)
{
    size_t length = (size_t)(end - start);
    size_t total = MAX(length, (size_t)abs(width));
    char *out = buffer_reserve(buffer, total);
    memset(out, filler, total);
    memcpy(width < 0 ? out : out + total - length, start, length);
    buffer->size += total;
}

void buffer_put_decimal(struct buffer *buffer, uint64_t value, int width)
{
    char digits[MAX_DIGITS], *end = digits + MAX_DIGITS;
    put_padded(buffer, format_digits(end, value, 10), end, width, ' ');
}

void buffer_put_signed(struct buffer *buffer, int64_t value, int width)
{
    char digits[MAX_DIGITS], *end = digits + MAX_DIGITS;
    char *start = format_digits(end, value < 0 ? -(uint64_t)value : (uint64_t)value, 10);
    if (value < 0)
        *--start = '-';
    put_padded(buffer, start, end, width, ' ');
}

void buffer_put_hex(struct buffer *buffer, uint64_t value, int width)
{
    char digits[MAX_DIGITS], *end = digits + MAX_DIGITS;
    put_padded(buffer, format_digits(end, value, 16), end, width, ' ');
}

void buffer_put_zero_padded(struct buffer *buffer, uint64_t value, int width)
{
    char digits[MAX_DIGITS], *end = digits + MAX_DIGITS;
    put_padded(buffer, format_digits(end, value, 10), end, width, '0');
}

void buffer_put_hex_bytes(struct buffer *buffer, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        buffer_put_char(buffer, hex_digits[bytes[i] >> 4]);
        buffer_put_char(buffer, hex_digits[bytes[i] & 15]);
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    for (size_t room = 128;;) {
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(buffer_reserve(buffer, room), room, format, arguments);
        va_end(arguments);
        if (length < 0)
            return;
        if ((size_t)length < room) {
            buffer->size += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

void buffer_pad_since(struct buffer *buffer, size_t start, int width)
{
    size_t length = buffer->size - start;
    if (length >= (size_t)abs(width))
        return;
    size_t padding = (size_t)abs(width) - length;
    buffer_put_repeated(buffer, ' ', padding);
    if (width > 0) {
        memmove(buffer->data + start + padding, buffer->data + start, length);
        memset(buffer->data + start, ' ', padding);
    }
}

void buffer_put_uleb128(struct buffer *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_put_u8(buffer, (uint8_t)(value | 0x80));
    buffer_put_u8(buffer, (uint8_t)value);
}

char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->data;
}

char *buffer_take_text(struct buffer *buffer)
{
    char *text = buffer_text(buffer);
    *buffer = (struct buffer){0};
    return text;
}
