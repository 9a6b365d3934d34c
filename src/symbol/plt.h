/*
 * The stubs through which a file calls functions that are bound at run time. Linkers order them in
 * different ways, so a stub is named by the GOT slot that its code jumps through, not by its place.
 * For one thread at a time.
 */
#pragma once

#include "base/interner.h"
#include "symbol/symbol_table.h"

/* Set `file`, which outlives it, and leave the rest zeroed. */
struct plt {
    struct elf_file *file;
    bool sections_found;
    VECTOR(const struct elf_section_header *) sections;
    bool slots_read;
    VECTOR(struct relocation) slots;
};

/* `symbols` names indirect functions. The name, "memcpy@plt", is kept in `texts`. */
bool plt_find_stub(struct plt *plt, uint64_t address, struct symbol_table *symbols,
                   struct interner *texts, struct function *stub) MUST_CHECK;
void plt_free(struct plt *plt);
