/* Small ELF files of either class and byte order, loaded whole at MADE_ELF_BASE. */
#pragma once

#include <elf.h>

#include "base/vector.h"
#include "elf/elf_file.h"

enum {
    MADE_ELF_BASE = 0x10000
};

struct made_section {
    const char *name;
    uint32_t type;
    uint64_t flags;
    uint32_t link;
    uint64_t offset;
    uint64_t size;
};

/* Set the first three fields, and leave the rest zeroed. */
struct made_elf {
    bool is_64_bit;
    bool big_endian;
    uint16_t machine;
    struct buffer bytes;
    VECTOR(struct made_section) sections;
};

struct made_symbol {
    const char *name;
    uint64_t offset; /* in the first section */
    uint64_t size;
    uint8_t type;
    uint8_t binding;
};

/* Appends a number in the file's byte order. A size of 0 means the file's word. */
void made_elf_put(const struct made_elf *elf, struct buffer *out, uint64_t value, size_t size);

/* Returns its address. NULL `bytes` are zeros. */
uint64_t made_elf_add(struct made_elf *elf, struct made_section section, const void *bytes);
uint64_t made_elf_add_code(struct made_elf *elf, const char *name, const void *bytes, size_t size);
/* `type` is SHT_SYMTAB or SHT_DYNSYM. The list ends with a NULL name. */
void made_elf_add_symbols(struct made_elf *elf, uint32_t type, const struct made_symbol *symbols);

/* Both use `elf` up. The first returns the descriptor of a file in memory. */
int made_elf_write(struct made_elf *elf);
struct elf_file *made_elf_open(struct made_elf *elf);
