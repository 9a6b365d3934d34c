/*
 * The index of a file's call frame information, in .eh_frame or .debug_frame. Where the linker left
 * an index, only that is kept in memory, and entries are read from the file as they are needed.
 */
#pragma once

#include "elf/cfi_entry.h"

struct frame_table;

/* NULL if the file has none. The file outlives the table, which any thread may read. */
struct frame_table *frame_table_load(struct elf_file *file) MUST_CHECK;
void frame_table_free(struct frame_table *table);

enum frame_lookup {
    FRAME_FOUND,
    FRAME_ABSENT,
    FRAME_DAMAGED,
};

/* The entry that covers an ELF address. It lasts until `scratch` is used again. */
enum frame_lookup frame_table_find(const struct frame_table *table, uint64_t address,
                                   struct cfi_scratch *scratch, struct cfi_function *function);

/* The extent of the function around an ELF address, which even a stripped file gives away. */
bool frame_table_find_function(const struct frame_table *table, uint64_t address, uint64_t *start,
                               uint64_t *size) MUST_CHECK;
