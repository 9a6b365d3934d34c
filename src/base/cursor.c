#include "base/cursor.h"

/* Leaves in `*bits` how many bits the number had. */
static uint64_t read_leb128(struct cursor *cursor, unsigned *bits)
{
    uint64_t value = 0;
    for (*bits = 7; *bits <= 70; *bits += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << (*bits - 7);
        if (!(byte & 0x80))
            return cursor->failed ? 0 : value;
    }
    cursor_fail(cursor);
    return 0;
}

uint64_t cursor_uleb128(struct cursor *cursor)
{
    unsigned bits;
    return read_leb128(cursor, &bits);
}

int64_t cursor_sleb128(struct cursor *cursor)
{
    unsigned bits;
    uint64_t value = read_leb128(cursor, &bits);
    if (bits < 64 && value >> (bits - 1))
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}

const char *cursor_text(struct cursor *cursor)
{
    const uint8_t *nul = memchr(cursor->at, '\0', cursor_left(cursor));
    if (!nul) {
        cursor_fail(cursor);
        return "";
    }
    const char *text = (const char *)cursor->at;
    cursor->at = nul + 1;
    return text;
}
