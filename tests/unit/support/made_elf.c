#include "support/made_elf.h"

#include <sys/mman.h>

#include "base/file.h"

enum {
    ROOM_FOR_HEADERS = 256
};

void made_elf_put(const struct made_elf *elf, struct buffer *out, uint64_t value, size_t size)
{
    if (!size)
        size = elf->is_64_bit ? 8 : 4;
    for (size_t i = 0; i < size; i++)
        buffer_put_u8(out, (uint8_t)(value >> 8 * (elf->big_endian ? size - 1 - i : i)));
}

/* Pairs of a value and its size. */
#define PUT_FIELDS(elf, out, ...)                                       \
    do {                                                                \
        const uint64_t fields[][2] = {__VA_ARGS__};                     \
        for (size_t field = 0; field < ARRAY_SIZE(fields); field++)     \
            made_elf_put(elf, out, fields[field][0], fields[field][1]); \
    } while (0)

uint64_t made_elf_add(struct made_elf *elf, struct made_section section, const void *bytes)
{
    section.offset = align_up(MAX(elf->bytes.size, (size_t)ROOM_FOR_HEADERS), 16);
    buffer_put_repeated(&elf->bytes, 0, section.offset - elf->bytes.size);
    if (bytes)
        buffer_put(&elf->bytes, bytes, section.size);
    else
        buffer_put_repeated(&elf->bytes, 0, section.size);
    vector_push(&elf->sections, section);
    return MADE_ELF_BASE + section.offset;
}

uint64_t made_elf_add_code(struct made_elf *elf, const char *name, const void *bytes, size_t size)
{
    struct made_section code = {name, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, .size = size};
    return made_elf_add(elf, code, bytes);
}

void made_elf_add_symbols(struct made_elf *elf, uint32_t type, const struct made_symbol *symbols)
{
    CLEANUP(buffer_free) struct buffer table = {0}, names = {0};
    buffer_put_repeated(&table, 0, elf->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
    buffer_put_char(&names, '\0');
    for (; symbols->name; symbols++) {
        uint64_t address = MADE_ELF_BASE + elf->sections.items[0].offset + symbols->offset;
        uint8_t info = ELF64_ST_INFO(symbols->binding, symbols->type);
        made_elf_put(elf, &table, names.size, 4);
        if (elf->is_64_bit)
            PUT_FIELDS(elf, &table, {info, 1}, {0, 1}, {1, 2}, {address}, {symbols->size});
        else
            PUT_FIELDS(elf, &table, {address}, {symbols->size}, {info, 1}, {0, 1}, {1, 2});
        buffer_put(&names, symbols->name, strlen(symbols->name) + 1);
    }
    made_elf_add(elf, (struct made_section){".names", SHT_STRTAB, .size = names.size}, names.data);
    struct made_section section = {".symbols", type, 0, elf->sections.count, .size = table.size};
    made_elf_add(elf, section, table.data);
}

static uint64_t put_section_table(struct made_elf *elf)
{
    CLEANUP(buffer_free) struct buffer names = {0};
    buffer_put_char(&names, '\0');
    vector_for_each(section, &elf->sections)
        buffer_put(&names, section->name, strlen(section->name) + 1);
    buffer_put_char(&names, '\0');
    made_elf_add(elf, (struct made_section){"", SHT_STRTAB, .size = names.size}, names.data);

    uint64_t table = elf->bytes.size, name = 1;
    buffer_put_repeated(&elf->bytes, 0, elf->is_64_bit ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr));
    vector_for_each(section, &elf->sections) {
        PUT_FIELDS(elf, &elf->bytes, {name, 4}, {section->type, 4}, {section->flags},
                   {MADE_ELF_BASE + section->offset}, {section->offset}, {section->size},
                   {section->link, 4}, {0, 4}, {1}, {0});
        name += strlen(section->name) + 1;
    }
    return table;
}

int made_elf_write(struct made_elf *elf)
{
    uint64_t table = put_section_table(elf), count = elf->sections.count;
    bool wide = elf->is_64_bit;
    uint64_t header_size = wide ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
    CLEANUP(buffer_free) struct buffer headers = {0};
    buffer_put_text(&headers, ELFMAG);
    PUT_FIELDS(elf, &headers, {wide ? ELFCLASS64 : ELFCLASS32, 1},
               {elf->big_endian ? ELFDATA2MSB : ELFDATA2LSB, 1}, {EV_CURRENT, 1}, {0, 1}, {0, 8},
               {ET_DYN, 2}, {elf->machine, 2}, {EV_CURRENT, 4}, {MADE_ELF_BASE}, {header_size},
               {table}, {0, 4}, {header_size, 2},
               {wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr), 2}, {1, 2},
               {wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr), 2}, {count + 1, 2}, {count, 2});
    if (wide)
        PUT_FIELDS(elf, &headers, {PT_LOAD, 4}, {PF_X, 4}, {0}, {MADE_ELF_BASE}, {0}, {table});
    else
        PUT_FIELDS(elf, &headers, {PT_LOAD}, {0}, {MADE_ELF_BASE}, {0}, {table}, {table}, {PF_X});
    memcpy(elf->bytes.data, headers.data, headers.size);

    int descriptor = memfd_create("made", MFD_CLOEXEC);
    if (write_fully(descriptor, elf->bytes.data, elf->bytes.size) != 0)
        abort();
    buffer_free(&elf->bytes);
    vector_free(&elf->sections);
    return descriptor;
}

struct elf_file *made_elf_open(struct made_elf *elf)
{
    struct elf_file *file;
    if (elf_file_open(made_elf_write(elf), &file))
        abort();
    return file;
}
