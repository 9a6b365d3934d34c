/*
 * An agent's directory. Each window is a perf.data whose name has its number, its start in UTC and,
 * once it has ended, its length. So a listing tells which to open. Any thread may call these.
 *
 *     cgperf-00000042-20250301T031000.004Z-10001ms.data
 *     cgperf-00000043-20250301T031010.004Z-open.data
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#define WINDOW_LOCK_NAME "cgperf.lock"

enum {
    WINDOW_NAME_SIZE = 80
};

struct window_file {
    uint64_t number; /* rises by one, whatever the clock does, and is never used again */
    /* In nanoseconds since 1970, as whole milliseconds. Neighbours may overlap a little. */
    uint64_t start;
    uint64_t end; /* of an open one: when it was last written to */
    bool open;    /* it is being written, or its agent was killed and has not been started again */
    char name[WINDOW_NAME_SIZE];
};

typedef VECTOR(struct window_file) window_files;

/* The range is widened to whole milliseconds. */
struct window_file window_file_make(uint64_t number, uint64_t start, uint64_t end, bool open);
/* False for any name that window_file_make() does not give. */
bool window_file_parse(const char *name, struct window_file *window) MUST_CHECK;

/* Replaces `windows` with those at `path`, by number. Any of them may be deleted at any time. */
struct error *window_folder_list(const char *path, window_files *windows) MUST_CHECK;
