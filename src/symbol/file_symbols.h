/* All the names that one ELF file and its debug file give. Any thread may resolve. */
#pragma once

#include "base/vector.h"
#include "elf/elf_file.h"
#include "symbol/resolution.h"

struct file_symbols;

/* Where a separate debug file may be. It is read only while loading. */
struct debug_search {
    const char *path; /* of the file, as its task saw it */
    const struct build_id *build_id;
    /* Opens a regular file in the task's own root, or returns -1. NULL if that root is the host. */
    int (*open_in_task_root)(void *context, const char *path);
    void *context;
    const char *symfs;                    /* may be NULL */
    const text_vector *debug_directories; /* may be NULL */
    bool ask_debuginfod;                  /* if DEBUGINFOD_URLS is set */
    /* The most DWARF to inflate or read at once; past it there are no lines. 0 means 1 GB. */
    uint64_t dwarf_limit;
};

/*
 * `file` outlives the result. It may be NULL, to look for a debug file by build id alone; the
 * result is NULL if there is then none.
 */
struct file_symbols *file_symbols_load(struct elf_file *file, const struct debug_search *search)
    MUST_CHECK;
void file_symbols_free(struct file_symbols *symbols);

/* `address` is an ELF address. Lines and inlined frames cost more, so they come on request. */
void file_symbols_resolve(struct file_symbols *symbols, uint64_t address, bool with_source,
                          struct resolution *resolution);
