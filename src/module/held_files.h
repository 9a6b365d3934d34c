/*
 * The files that the recorder keeps open, so that they can be read after their tasks, paths and
 * mounts have gone. One thread captures; any may call the rest.
 */
#pragma once

#include <stdatomic.h>

#include "elf/elf_image.h"
#include "module/file_marks.h"
#include "module/foreseen_files.h"
#include "module/task_roots.h"
#include "share/bill.h"

struct held_files;

struct held_file {
    uint64_t number;
    int original;            /* -1 where it would keep a mount busy, if there is a copy */
    int copy;                /* in memory, or -1 */
    struct file_marks marks; /* of the original, when it was captured */
    uint64_t fingerprint;
    struct bill *bill;

    /* The rest is held_files.c's. */
    struct module_facts facts; /* of the mapping that it was captured for */
    struct share *holder;      /* which pays for its descriptors and its copy */
    struct elf_image image;
    uint64_t last_write;
    bool pins_inode;
    atomic_bool
        is_settled; /* it has been seen whole at a time when a write would change its times */
    _Atomic uint64_t overwritten_at;
    uint64_t content_hash;
    size_t claims;
    size_t promises; /* numbers given out, and not yet claimed */
    uint64_t last_used;
    _Atomic int32_t latest_pid;
};

struct held_files *held_files_new(void) MUST_CHECK;
void held_files_free(struct held_files *files);

struct task_roots *held_files_roots(struct held_files *files);
struct foreseen_files *held_files_foreseen(struct held_files *files);

/* Takes hold of the file of a mapping, and gives its number, which is never reused. */
enum unknown_reason held_files_capture(struct held_files *files, const struct module_facts *facts,
                                       int32_t tid, struct share *share, uint64_t *number)
    MUST_CHECK;
/*
 * The times of files are coarse. So what was captured is certain to be what ran only if the mapping
 * was made after this time, on CLOCK_MONOTONIC, or lasted until it.
 */
uint64_t held_files_certain_since(struct held_files *files, uint64_t number);
/* A number from the same series, for code that has no file. */
uint64_t held_files_new_number(struct held_files *files);

/* Once for each capture. The file stays until it is released. NULL for a number with no file. */
struct held_file *held_files_claim(struct held_files *files, uint64_t number) MUST_CHECK;
void held_files_release(struct held_files *files, struct held_file *file);

/* The caller's own, on the file's bill. NULL if it is not held, or cannot be read. */
struct elf_file *held_files_open_elf(struct held_files *files, uint64_t number) MUST_CHECK;

/*
 * Closes what has not been used for a moment before `now`, on CLOCK_MONOTONIC. Records of times
 * after `applied_until` may still claim their files, however far behind they are.
 */
void held_files_sweep(struct held_files *files, uint64_t now, uint64_t applied_until);

static inline int held_file_descriptor(const struct held_file *file)
{
    return file->copy >= 0 ? file->copy : file->original;
}

/* When the original was first seen overwritten, on the wall clock; 0 if it has not been. */
uint64_t held_file_overwritten_at(struct held_file *file);

/* Another file in the root of the last task to map this one, or -1. */
int held_files_open_beside(struct held_files *files, const struct held_file *file, const char *path)
    MUST_CHECK;
