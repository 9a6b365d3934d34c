/* The compression that ELF files use. Each returns NULL for damaged input or a likely bomb. */
#pragma once

#include "base/compiler.h"

/* Exactly `size` bytes and a NUL, for the caller to free. */
uint8_t *inflate_zlib(const void *packed, size_t packed_size, uint64_t size) MUST_CHECK;
uint8_t *inflate_zstd(const void *packed, size_t packed_size, uint64_t size) MUST_CHECK;

/* At most `limit` bytes, for the caller to free. */
uint8_t *inflate_xz(const void *packed, size_t packed_size, size_t limit, size_t *size) MUST_CHECK;
