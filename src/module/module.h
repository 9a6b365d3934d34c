/* One body of code that tasks map. Two mappings share a module only if they are the same file. */
#pragma once

#include "base/build_id.h"
#include "base/namespace.h"
#include "elf/elf_file.h"
#include "module/unknown.h"

enum module_kind {
    MODULE_FILE,
    MODULE_VDSO,
    MODULE_ANONYMOUS, /* executable memory with no file: a JIT's */
    MODULE_KERNEL,
    MODULE_KERNEL_MODULE,
    MODULE_KERNEL_SYMBOL, /* a BPF program or a trampoline; its path is its name */
};

/* What a recording says about a mapping. What it does not say is zero. */
struct module_facts {
    enum module_kind kind;
    const char *path; /* as the task saw it; "[kernel.kallsyms]" for the kernel */
    uint32_t major;
    uint32_t minor;
    uint64_t inode;
    uint64_t generation;
    struct build_id build_id;
    int32_t pid;
    uint64_t time; /* of the record */
    uint64_t start;
    uint64_t size;
    uint64_t file_offset;
    struct namespace_id mount_namespace;
    bool guest;
    /* For the kernel: a symbol that was at the address `file_offset`, which undoes KASLR. */
    const char *anchor_symbol;
};

/* What the layers above keep with a module, and lose with it. */
enum module_slot {
    MODULE_SLOT_SYMBOLS,
    MODULE_SLOT_UNWINDING,
    MODULE_SLOT_STORING,
    MODULE_SLOT_FILE, /* for module_elf() */
    MODULE_SLOT_COUNT,
};

/* An offset in a module is a file offset in a file or the vdso, and else the run-time address. */
struct module {
    uint64_t id;               /* never reused by its table */
    struct module_facts facts; /* of its first mapping */
    const char *path;          /* to show */
    uint64_t file_number;      /* under which a recording of ours stores its names, or 0 */
    size_t holds;              /* by address spaces, on the thread that applies records */
};

static inline bool module_has_file_offsets(const struct module *module)
{
    return module->facts.kind == MODULE_FILE || module->facts.kind == MODULE_VDSO;
}

/* Any thread may call the rest. */

/* The very file that was mapped, or NULL and why not. It belongs to the module. */
struct elf_file *module_elf(struct module *module, enum unknown_reason *why_not);

/* The best that is known: from the record, the recording's table or the captured file. */
const struct build_id *module_build_id(struct module *module);

/* Opens another file in the root that the module's file is in, or returns -1. */
int module_open_in_task_root(struct module *module, const char *path) MUST_CHECK;

/* In the recorder: whether the file was overwritten in place before a time on CLOCK_MONOTONIC. */
bool module_was_overwritten_before(const struct module *module, uint64_t time);

/* What a recording of ours keeps of a file, to know it again and to use its debug file. */
struct file_description {
    enum unknown_reason why_unread; /* if the recorder could not read it */
    struct build_id build_id;
    uint64_t size;
    uint64_t modified;
    uint64_t fingerprint;
    const struct elf_segment *segments;
    size_t segment_count;
};

/* In the recorder. It reads the file's headers. The segments belong to the module. */
void module_describe(struct module *module, struct file_description *description);
/* In a reader: what the recording says, or NULL. */
const struct file_description *module_description(const struct module *module);

/* Whether the recording is known to come from the kernel that is running, in any of its boots. */
bool module_is_of_running_kernel(const struct module *module);

struct module_slot_maker {
    void *(*make)(struct module *module, void *context); /* may return NULL */
    void (*destroy)(void *made);
};

/* Makes the slot's contents once; other callers wait for that. Later calls take no lock. */
void *module_slot_get(struct module *module, enum module_slot slot,
                      const struct module_slot_maker *maker, void *context);
