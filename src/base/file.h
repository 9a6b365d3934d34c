/* Whole reads and writes. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Returns 0 or an errno value. */
int write_fully(int descriptor, const void *bytes, size_t size);

/* Appends all that is left to read. Returns 0 or an errno value: EFBIG past `limit` bytes. */
int read_fully(int descriptor, size_t limit, struct buffer *contents);

/*
 * Appends the file at `path`, relative to `directory` (or AT_FDCWD). It is for the host's files:
 * a path that a container controls needs host/confined.h.
 */
struct error *file_read(int directory, const char *path, size_t limit, struct buffer *contents)
    MUST_CHECK;

/* The trimmed contents of a small file, as in sysfs, for the caller to free; or NULL. */
char *file_read_value(int directory, const char *path) MUST_CHECK;
