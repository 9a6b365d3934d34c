/* Compression for readers that want gzip. */
#pragma once

#include "base/buffer.h"

/* Appends `bytes` as one gzip member, with no name or time in it. */
void gzip_append(struct buffer *out, const void *bytes, size_t size);
