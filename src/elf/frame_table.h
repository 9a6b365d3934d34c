/* The index of a file's call frame information, in .eh_frame or .debug_frame. */
#pragma once

#include "elf/elf_file.h"

struct frame_table;

/* NULL if the file has none. The file outlives the table, which any thread may read. */
struct frame_table *frame_table_load(struct elf_file *file) MUST_CHECK;
void frame_table_free(struct frame_table *table);

/* The extent of the function around an ELF address, which even a stripped file gives away. */
bool frame_table_find_function(const struct frame_table *table, uint64_t address, uint64_t *start,
                               uint64_t *size) MUST_CHECK;
