/* Random recordings in either byte order, made without the code under test. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

struct made_recording {
    uint64_t random; /* the seed; equal seeds give equal recordings */
    bool swap;
    bool pipe_format;
    bool narrow_longs; /* as from a 32-bit machine */

    struct buffer bytes;
    u64_vector ends; /* of each record after the description of the events */
    size_t first;    /* where those records start */
};

void made_recording_build(struct made_recording *made, size_t records);
void made_recording_free(struct made_recording *made);

/* What a reader gave. */
struct reading {
    struct buffer records; /* one after the other, but for descriptions and made-up rounds */
    size_t count;
    unsigned warnings;
    char *messages; /* all that went to stderr */
    char *error;    /* or NULL */
};

/* `through_pipe` needs bytes that fit in a pipe. */
struct reading read_bytes(const void *bytes, size_t size, bool through_pipe);
struct reading read_path(const char *path);
void reading_free(struct reading *reading);

/* A nameless file with these contents, and a path to it that the caller frees. */
int memory_file(const void *bytes, size_t size);
char *descriptor_path(int descriptor);
