/*
 * A language runtime whose frames the recorder reads. It has three lifetimes: what is learnt once
 * from a file, what is kept for a process, and the frames of one sample. The first two begin on the
 * runtimes' own thread; the third is on the thread that unwinds.
 */
#pragma once

#include "bpf/image.h"
#include "bpf/runtime_payload.h"
#include "runtime/exports.h"
#include "runtime/frame_store.h"
#include "runtime/outside_run.h"
#include "task/address_space.h"
#include "unwind/managed_code.h"

struct descriptions;
struct runtime;

/* One runtime in one program of one process. */
struct runtime_instance {
    const struct runtime *runtime;
    const void *layout; /* what `load` gave */
    uint64_t file_number;
    uint64_t bias;                 /* added to an address in the file, it gives the process's */
    uint64_t code_start, code_end; /* of the file, in the process */
    int32_t pid;
    struct process_memory memory;
    int memory_failure; /* the errno value for which that reads nothing, or 0 */
    void *state;        /* for `attach` to set */
    uint64_t parameters[RUNTIME_PARAMETER_WORDS];  /* likewise, for its BPF program */
    uint64_t interpreter_offset, interpreter_size; /* likewise, if it is only part of the file */
    struct descriptions *descriptions;             /* for those that refer to others */
    struct runtime_instance *next;                 /* of the same program */
};

struct runtime {
    const char *name;     /* as in reports: "python" */
    const char *title;    /* in messages: "Python" */
    const char *marker;   /* a symbol that its file exports, and no other */
    const char *section;  /* or, unless this is NULL, a section that it has */
    const char *command;  /* how the names of those that run it begin, or NULL. It is only a hint */
    bool has_deep_stacks; /* which need the largest copy */
    bool follows_forks;
    bool compiles; /* a run of its frames takes the place of the generated code that it calls */
    bool has_bare_frames; /* that code keeps only a few registers on the native stack */
    bool is_interpreter;  /* its file's native frames only carry out its own, and profiles hide them
                           */

    /* An error, as for an unknown version, is told once, and leaves the stacks native. */
    struct error *(*load)(struct elf_file *file, const struct exports *exports, void **layout);
    void (*unload)(void *layout);

    /* The file may be only just mapped, and the process gone already. An error is as above. */
    struct error *(*attach)(struct runtime_instance *instance);
    /* The program has ended, but its last samples may be being unwound. It may be NULL. */
    void (*stop)(struct runtime_instance *instance);
    /* On any thread, once nothing else uses the instance. It may be NULL. */
    void (*detach)(struct runtime_instance *instance);

    /* For a runtime that is read, or whose code is stepped over, while its samples are unwound. */

    /* Its code, for a walk of a sample taken at `time`; NULL if it has none yet. */
    struct managed_code *(*find_code)(struct runtime_instance *instance, struct frame_store *frames,
                                      const struct address_space *space, uint64_t time);
    /* Before each round. Returns the longest that the next samples should wait to be unwound. */
    uint64_t (*watch)(struct runtime_instance *instance);

    /* The rest are for a runtime whose frames are read in the kernel: see bpf/runtime_program.h. */
    const struct bpf_image *program;
    /* The same program, for a thread that is found asleep. It may be NULL. */
    void (*run_outside)(const struct outside_run *run);
    /*
     * Its program gives no frames to name, but a chain of frame pointers on another stack, with
     * each return address as an identity. Stacks are only shorter without it, so nothing is said of
     * it.
     */
    bool gives_other_stack;
    bool keeps_frame_pointers; /* and places its frames by them, so that the walk may trust those */
    /*
     * Appends the store's frames for one of the program's: none, one, or several innermost first.
     * The answer is kept for its identity, position and kind, unless the description is missing,
     * in which case that cursor has failed.
     */
    void (*name_frame)(const struct runtime_instance *instance, const struct payload_frame *frame,
                       struct cursor description, struct frame_store *store, u32_vector *frames);
    /* For PLACE_AT_EVALUATOR: whether the native instruction there is one of the evaluator's. */
    bool (*is_evaluator)(const struct runtime_instance *instance, uint64_t address);
    /* It may be NULL. Amends the innermost frame after the native walk, before it is named. */
    void (*check_leaf)(const struct runtime_instance *instance, struct payload_frame *leaf);
};

/* These two take the next part of a description. */
static inline struct cursor description_part(struct cursor *description)
{
    return cursor_split(description, cursor_u32(description));
}

static inline uint64_t description_number(struct cursor *description)
{
    struct cursor part = description_part(description);
    return cursor_u64(&part);
}

/* It ends with NULL. */
extern const struct runtime *const runtimes[];
/* NULL if that path or name suggests none. */
const struct runtime *runtime_of_command(const char *command);

static inline uint32_t runtime_place(const struct runtime *runtime)
{
    uint32_t place = 0;
    while (runtimes[place] != runtime)
        place++;
    return place;
}

/* What its program is given. */
static inline struct runtime_process runtime_process_of(const struct runtime_instance *instance)
{
    struct runtime_process process = {runtime_place(instance->runtime)};
    memcpy(process.parameters, instance->parameters, sizeof(process.parameters));
    return process;
}
