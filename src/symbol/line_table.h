/*
 * One unit's DWARF line program. libdw would expand it to ten times its size, and mix in the rows
 * of code that the linker discarded. This keeps only points from which to run it again.
 */
#pragma once

#include "symbol/dwarf_image.h"
#include "symbol/resolution.h"

struct line_table;

/* NULL if it is damaged. `folder`, the compiler's, may be NULL. It and the image outlive it. */
struct line_table *line_table_read(struct dwarf_image *image, uint64_t offset, const char *folder)
    MUST_CHECK;
void line_table_free(struct line_table *table);

/* A frame without a name, zeroed if the place is unknown. Its path lasts as long as the table. */
struct source_frame line_table_find(struct line_table *table, uint64_t address);
struct source_frame line_table_place(struct line_table *table, uint64_t file, uint64_t line);
