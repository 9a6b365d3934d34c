/* A place in code, with all that is known about it. */
#pragma once

#include "base/build_id.h"

enum code_kind {
    CODE_NATIVE,
    CODE_KERNEL,
    CODE_JIT,
};

/* What is not known is NULL or 0. */
struct frame_function {
    const char *name; /* to show, so demangled unless that was turned off */
    const char *linkage_name;
    const char *source_file;
    uint32_t line;
};

struct frame {
    enum code_kind kind;
    const char *dso;                 /* the full path; NULL if nothing was mapped there */
    const struct build_id *build_id; /* NULL if there is none */
    /* In the file, for native code; else the address. */
    uint64_t offset;
    uint64_t function_start;
    bool has_function_start;
    bool unwound; /* from a stack that was stored raw */
    /* If the function has no name: a phrase, and a sentence or NULL. */
    const char *why_unknown;
    const char *cure;
    /* At least one. Inlined functions come innermost first, and the real one last. */
    uint32_t function_count;
    struct frame_function functions[];
};

static inline const struct frame_function *frame_real_function(const struct frame *frame)
{
    return &frame->functions[frame->function_count - 1];
}
