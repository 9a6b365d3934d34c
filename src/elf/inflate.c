#include "elf/inflate.h"

#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include "base/buffer.h"

enum {
    /* Real debug information shrinks 3 to 10 times; only small, repetitive sections go further. */
    MAX_RATIO = 64,
    ALWAYS_PLAUSIBLE = 8 << 20,
    XZ_MEMORY_LIMIT = 80 << 20, /* what `xz -9` asks for; only the part that is used is touched */
    XZ_STEP = 1 << 16,
};

static uint64_t plausible_size(size_t packed_size)
{
    return ALWAYS_PLAUSIBLE + (uint64_t)packed_size * MAX_RATIO;
}

static uint8_t *allocate_output(size_t packed_size, uint64_t size)
{
    if (size > plausible_size(packed_size))
        return NULL;
    uint8_t *bytes = xmalloc(size + 1);
    bytes[size] = '\0';
    return bytes;
}

uint8_t *inflate_zlib(const void *packed, size_t packed_size, uint64_t size)
{
    AUTO_FREE uint8_t *bytes = allocate_output(packed_size, size);
    uLongf produced = size;
    if (!bytes || uncompress(bytes, &produced, packed, packed_size) != Z_OK || produced != size)
        return NULL;
    return TAKE(bytes);
}

uint8_t *inflate_zstd(const void *packed, size_t packed_size, uint64_t size)
{
    AUTO_FREE uint8_t *bytes = allocate_output(packed_size, size);
    if (!bytes || ZSTD_decompress(bytes, size, packed, packed_size) != size)
        return NULL;
    return TAKE(bytes);
}

uint8_t *inflate_xz(const void *packed, size_t packed_size, size_t limit, size_t *size)
{
    CLEANUP(lzma_end) lzma_stream stream = {.next_in = packed, .avail_in = packed_size};
    CLEANUP(buffer_free) struct buffer out = {0};
    limit = MIN(limit, plausible_size(packed_size));

    lzma_ret status = lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0);
    while (status == LZMA_OK && out.size <= limit) {
        stream.next_out = (uint8_t *)buffer_reserve(&out, XZ_STEP);
        stream.avail_out = XZ_STEP;
        status = lzma_code(&stream, LZMA_FINISH);
        out.size += XZ_STEP - stream.avail_out;
    }
    if (status != LZMA_STREAM_END || out.size > limit)
        return NULL;
    *size = out.size;
    return (uint8_t *)TAKE(out.data);
}
