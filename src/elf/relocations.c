#include "elf/relocations.h"

#include <elf.h>

enum {
    MAX_RELOCATIONS = 1 << 23,
    BATCH = 1024,
};

static struct relocation decode_relocation(const struct elf_file *file, struct cursor *in,
                                           bool has_addend)
{
    struct relocation relocation = {.address = elf_file_word(file, in)};
    uint64_t info = elf_file_word(file, in);
    relocation.symbol = elf_file_is_64_bit(file) ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
    relocation.type = elf_file_is_64_bit(file) ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
    relocation.addend = has_addend ? elf_file_word(file, in) : 0;
    return relocation;
}

void relocations_visit(const struct elf_file *file,
                       void (*visit)(void *context, const struct relocation *relocation),
                       void *context)
{
    const struct elf_section_header *sections;
    size_t section_count = elf_file_section_headers(file, &sections);
    uint64_t allowed = MAX_RELOCATIONS;
    AUTO_FREE uint8_t *bytes = xmalloc(BATCH * sizeof(Elf64_Rela));
    for (const struct elf_section_header *section = sections; section_count--; section++) {
        bool has_addend = section->type == SHT_RELA;
        if (!(has_addend || section->type == SHT_REL) || !(section->flags & SHF_ALLOC))
            continue;
        size_t entry_size = elf_file_word_size(file) * (has_addend ? 3 : 2);
        uint64_t total = MIN(section->size / entry_size, allowed);
        allowed -= total;
        for (uint64_t done = 0; done < total; done += BATCH) {
            size_t size = MIN(total - done, (uint64_t)BATCH) * entry_size;
            if (!elf_file_read_at(file, section->offset + done * entry_size, bytes, size))
                break;
            for (struct cursor in = elf_file_cursor(file, bytes, size); cursor_left(&in);) {
                struct relocation relocation = decode_relocation(file, &in, has_addend);
                visit(context, &relocation);
            }
        }
    }
}

static void match_address(void *context, const struct relocation *relocation)
{
    struct relocation *wanted = context;
    if (relocation->address == wanted->address && !relocation->symbol)
        *wanted = *relocation;
}

uint64_t relocated_pointer_at(const struct elf_file *file, uint64_t address)
{
    /* Some linkers write the value in place as well; lld leaves zero there. */
    struct relocation wanted = {
        .address = address,
        .addend = elf_file_number_at(file, address, elf_file_word_size(file)),
    };
    if (!wanted.addend)
        relocations_visit(file, match_address, &wanted);
    return wanted.addend;
}
