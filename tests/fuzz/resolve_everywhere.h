/* What the fuzz targets for names share. */
#pragma once

#include <elf.h>

#include "elf/elf_file.h"

/* NULL if the input is refused. */
static inline struct elf_file *open_input(const uint8_t *data, size_t size)
{
    struct elf_file *file = NULL;
    AUTO(error) *error = size ? elf_file_from_memory(xmemdup(data, size), size, &file) : NULL;
    return error ? NULL : file;
}

/* Calls `resolve` for addresses near the start of the first few sections of code. */
static inline void resolve_everywhere(const struct elf_file *file,
                                      void (*resolve)(void *context, uint64_t address),
                                      void *context)
{
    const struct elf_section_header *sections;
    size_t count = elf_file_section_headers(file, &sections);
    resolve(context, elf_file_entry(file));
    for (size_t i = 0, left = 64; i < count; i++)
        for (uint64_t at = 0; sections[i].flags & SHF_EXECINSTR && at < sections[i].size && left;
             at += 7, left--)
            resolve(context, sections[i].address + at);
}
