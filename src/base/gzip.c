#include "base/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    GZIP_WINDOW_BITS = 16 + MAX_WBITS,
    MEMORY_LEVEL = 8,
    CHUNK_SIZE = 1 << 16,
};

/* With this allocator and room for its output, deflate has no way to fail. */
static void *allocate(UNUSED void *context, unsigned count, unsigned size)
{
    return xcalloc(count, size);
}

void gzip_append(struct buffer *out, const void *bytes, size_t size)
{
    z_stream stream = {.next_in = bytes, .zalloc = allocate};
    deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                 Z_DEFAULT_STRATEGY);
    for (int status = Z_OK; status == Z_OK;) {
        size_t left = size - stream.total_in;
        stream.avail_in = (unsigned)MIN(left, (size_t)CHUNK_SIZE);
        stream.next_out = (Bytef *)buffer_reserve(out, CHUNK_SIZE);
        stream.avail_out = CHUNK_SIZE;
        status = deflate(&stream, left <= CHUNK_SIZE ? Z_FINISH : Z_NO_FLUSH);
        out->size += CHUNK_SIZE - stream.avail_out;
    }
    deflateEnd(&stream);
}
