/*
 * The files that the recorder keeps open, so that they can be read after their tasks, paths and
 * mounts have gone. One thread captures; any may call the rest.
 */
#pragma once

#include <stdatomic.h>

#include "module/file_marks.h"
#include "module/task_roots.h"

struct held_files;

struct held_file {
    uint64_t number;
    int original;            /* -1 where it would keep a mount busy, if there is a copy */
    int copy;                /* in memory, or -1 */
    struct file_marks marks; /* of the original, when it was captured */
    uint64_t fingerprint;

    /* The rest is held_files.c's. */
    struct module_facts facts; /* of the mapping that it was captured for */
    bool pins_inode;
    uint64_t content_hash;
    size_t claims;
    size_t promises; /* numbers given out, and not yet claimed */
    uint64_t last_used;
    _Atomic int32_t latest_pid;
};

struct held_files *held_files_new(void) MUST_CHECK;
void held_files_free(struct held_files *files);

struct task_roots *held_files_roots(struct held_files *files);

/* Takes hold of the file of a mapping, and gives its number, which is never reused. */
enum unknown_reason held_files_capture(struct held_files *files, const struct module_facts *facts,
                                       int32_t tid, uint64_t *number) MUST_CHECK;
/* A number from the same series, for code that has no file. */
uint64_t held_files_new_number(struct held_files *files);

/* Once for each capture. The file stays until it is released. NULL for a number with no file. */
struct held_file *held_files_claim(struct held_files *files, uint64_t number) MUST_CHECK;
void held_files_release(struct held_files *files, struct held_file *file);

/* Closes what has not been used for a moment before `now`, on CLOCK_MONOTONIC. */
void held_files_sweep(struct held_files *files, uint64_t now);

static inline int held_file_descriptor(const struct held_file *file)
{
    return file->copy >= 0 ? file->copy : file->original;
}

/* When the original was overwritten in place, on the wall clock; 0 if it has not been. */
uint64_t held_file_overwritten_at(const struct held_file *file);

/* Another file in the root of the last task to map this one, or -1. */
int held_files_open_beside(struct held_files *files, const struct held_file *file, const char *path)
    MUST_CHECK;
