/*
 * Writes a perf.data file or pipe. After each writer_write() the output is one that perf and cgperf
 * read in full, whatever happens to the process or the disk next. One thread at a time.
 */
#pragma once

#include "format/event.h"
#include "format/features.h"

struct writer;

struct writer_options {
    int descriptor;        /* stays the caller's */
    const char *name;      /* for messages */
    bool pipe_format;      /* needed unless the descriptor is an empty regular file */
    int compression_level; /* of zstd; 0 for none */
    /* Before the output grows from `size` by `more` bytes. May be NULL. */
    void (*make_room)(void *context, uint64_t size, uint64_t more);
    void *context;
};

/*
 * `events` and `features` outlive the writer. The events have all their ids by now; build ids and
 * sample times are read at the end. The caller ignores SIGPIPE and SIGXFSZ, to get errors instead.
 */
struct error *writer_open(const struct writer_options *options, const struct event_list *events,
                          const struct features *features, struct writer **opened) MUST_CHECK;

/* Whole records. After a failure, the output keeps all that came before. */
struct error *writer_write(struct writer *writer, const void *records, size_t size) MUST_CHECK;

/* Bytes of output so far. */
uint64_t writer_size(const struct writer *writer);

/* Completes the output, unless a write has failed, and frees the writer in any case. */
struct error *writer_close(struct writer *writer) MUST_CHECK;
