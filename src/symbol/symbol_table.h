/*
 * The code symbols of one or more ELF symbol tables, by address. Names stay in their file until
 * they are asked for. For one thread at a time. A zeroed table is empty.
 */
#pragma once

#include "base/arena.h"
#include "base/id_map.h"
#include "elf/elf_symbols.h"
#include "symbol/function.h"
#include "symbol/range_index.h"

struct symbol {
    struct function function;
    bool has_size; /* if not, its size is the room before the next symbol or the section's end */
};

struct symbol_table {
    VECTOR(struct elf_symbols) sources;
    VECTOR(struct symbol_entry) entries;
    struct range_index index;
    struct id_map chosen; /* the symbols found so far, by the last entry at their address */
    struct arena storage;
};

/* Adds the file's SHT_SYMTAB or SHT_DYNSYM, and says if it had any code. The file outlives it. */
bool symbol_table_add(struct symbol_table *table, struct elf_file *file, uint32_t type);
void symbol_table_finish(struct symbol_table *table);
void symbol_table_free(struct symbol_table *table);

/* The innermost symbol that holds the address, under the alias that perf shows; or NULL. */
const struct symbol *symbol_table_find(struct symbol_table *table, uint64_t address);

/* The name of the indirect function whose resolver starts there, or NULL. */
const char *symbol_table_indirect_name(struct symbol_table *table, uint64_t resolver);
