/* The search for files that hold what stripping took away. */
#pragma once

#include "symbol/file_symbols.h"

/* Zeroed if none was found. */
struct debug_file {
    struct elf_file *elf;
    char *path;        /* NULL if debuginfod sent it */
    bool in_task_root; /* so the paths in it are the task's choice, and mean nothing on the host */
};

static inline bool elf_file_has_dwarf(const struct elf_file *file)
{
    return elf_file_find_section(file, ".debug_info");
}

/*
 * By the debuglink of `file`, which may be NULL, and then by build id. It has DWARF, or at least a
 * symbol table if `symbols_suffice`.
 */
struct debug_file debug_file_find(const struct elf_file *file, const struct debug_search *search,
                                  bool symbols_suffice) MUST_CHECK;

/* Where dwz moved the DWARF that `user` shares with other files; NULL `user` means `file` does. */
struct debug_file debug_file_find_shared(const struct elf_file *file, const struct debug_file *user,
                                         const struct debug_search *search) MUST_CHECK;

/* The MiniDebugInfo inside `file`, or NULL. */
struct elf_file *debug_file_unpack_embedded(const struct elf_file *file) MUST_CHECK;

void debug_file_close(struct debug_file *file);
