/* What the dynamic linker is told to write where. */
#pragma once

#include "elf/elf_file.h"

struct relocation {
    uint64_t address;
    uint64_t addend; /* 0 where the format keeps it at `address` */
    uint32_t symbol; /* an index in .dynsym, or 0 */
    uint32_t type;
};

void relocations_visit(const struct elf_file *file,
                       void (*visit)(void *context, const struct relocation *relocation),
                       void *context);

/* The ELF address that a pointer at `address` leads to, or 0. It may scan every relocation. */
uint64_t relocated_pointer_at(const struct elf_file *file, uint64_t address);
