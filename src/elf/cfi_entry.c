#include "elf/cfi_entry.h"

#include <dwarf.h>

#include "base/hash.h"

enum {
    FIRST_READ_SIZE = 256, /* holds nearly every entry */
    RECENT_FDES = 512,
    MAX_RECENT_SIZE = 2048,
    POINTER_FORMAT_MASK = 0x0f,
    POINTER_BASE_MASK = 0x70,
};

/* What every entry starts with. */
struct entry {
    const uint8_t *bytes;
    struct cursor body;
    bool is_cie;
    uint64_t cie_offset;
};

/* What a CIE says about the layout of its FDEs. */
struct fde_layout {
    uint8_t pointer_encoding;
    bool has_augmentation_data;
};

void cfi_scratch_free(struct cfi_scratch *scratch)
{
    buffer_free(&scratch->fde.bytes);
    buffer_free(&scratch->cie.bytes);
    for (size_t i = 0; scratch->recent_fdes && i < RECENT_FDES; i++)
        buffer_free(&scratch->recent_fdes[i].bytes);
    free(scratch->recent_fdes);
}

static uint64_t read_pointer_format(const struct elf_file *file, struct cursor *in, uint8_t format)
{
    switch (format) {
    case DW_EH_PE_absptr:
        return elf_file_word(file, in);
    case DW_EH_PE_uleb128:
        return cursor_uleb128(in);
    case DW_EH_PE_sleb128:
        return (uint64_t)cursor_sleb128(in);
    case DW_EH_PE_udata2:
        return cursor_u16(in);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(in);
    case DW_EH_PE_udata4:
        return cursor_u32(in);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(in);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(in);
    default:
        cursor_fail(in);
        return 0;
    }
}

uint64_t cfi_pointer_read(const struct elf_file *file, struct cursor *in, uint8_t encoding,
                          uint64_t address)
{
    uint64_t value = read_pointer_format(file, in, encoding & POINTER_FORMAT_MASK);
    if ((encoding & POINTER_BASE_MASK) == DW_EH_PE_pcrel)
        return value + address;
    if (encoding & POINTER_BASE_MASK)
        cursor_fail(in);
    return value;
}

static struct cursor in_memory(const struct cfi_section *section, uint64_t offset)
{
    struct cursor all = elf_file_cursor(section->file, section->bytes, section->size);
    cursor_take(&all, offset);
    return all;
}

/* A hot function is asked about at many addresses, and each read is a system call. */
static struct cfi_room *choose_room(struct cfi_scratch *scratch, bool for_cie, uint64_t offset,
                                    size_t size)
{
    if (for_cie)
        return &scratch->cie;
    if (!scratch->file_id || size > MAX_RECENT_SIZE)
        return &scratch->fde;
    if (!scratch->recent_fdes)
        scratch->recent_fdes = xcalloc(RECENT_FDES, sizeof(*scratch->recent_fdes));
    return &scratch->recent_fdes[hash_pair(offset, scratch->file_id) % RECENT_FDES];
}

/* All that follows `offset` in memory, or `size` bytes of it if the file has them. */
static struct cursor fetch(const struct cfi_section *section, uint64_t offset, size_t size,
                           struct cfi_scratch *scratch, bool for_cie)
{
    if (section->bytes)
        return in_memory(section, offset);
    struct cursor head = section->head;
    if (head.at && cursor_take(&head, offset) && size <= cursor_left(&head))
        return head;

    struct cfi_room *room = choose_room(scratch, for_cie, offset, size);
    if (!scratch->file_id || room->file_id != scratch->file_id || room->offset != offset ||
        room->bytes.size < size) {
        room->file_id = scratch->file_id;
        room->offset = offset;
        room->bytes.size = 0;
        char *bytes = buffer_reserve(&room->bytes, size);
        room->bytes.size = elf_file_read(section->file, section->address + offset, bytes, size);
    }
    return elf_file_cursor(section->file, room->bytes.data, room->bytes.size);
}

static uint64_t read_length(struct cursor *in, bool *wide)
{
    uint32_t length = cursor_u32(in);
    *wide = length == UINT32_MAX;
    return *wide ? cursor_u64(in) : length;
}

uint64_t cfi_entry_end(const struct cfi_section *section, uint64_t offset)
{
    bool wide;
    struct cursor in = in_memory(section, offset);
    cursor_take(&in, read_length(&in, &wide));
    return in.failed ? 0 : (uint64_t)(in.at - section->bytes);
}

static bool read_entry(const struct cfi_section *section, uint64_t offset,
                       struct cfi_scratch *scratch, bool for_cie, struct entry *entry)
{
    bool wide;
    struct cursor in = fetch(section, offset, FIRST_READ_SIZE, scratch, for_cie);
    uint64_t length = read_length(&in, &wide);
    size_t header_size = wide ? 12 : 4;
    if (in.failed || length > (for_cie ? CFI_MAX_CIE_SIZE : CFI_MAX_FDE_SIZE))
        return false;
    if (length > cursor_left(&in)) {
        in = fetch(section, offset, header_size + length, scratch, for_cie);
        cursor_take(&in, header_size);
    }
    entry->body = cursor_split(&in, length);
    if (entry->body.failed)
        return false;
    entry->bytes = entry->body.at - header_size;

    if (section->is_debug_frame) {
        entry->cie_offset = wide ? cursor_u64(&entry->body) : cursor_u32(&entry->body);
        entry->is_cie = entry->cie_offset == (wide ? UINT64_MAX : UINT32_MAX);
    } else {
        uint32_t distance = cursor_u32(&entry->body);
        entry->cie_offset = offset + header_size - distance;
        entry->is_cie = !distance;
    }
    return !entry->body.failed;
}

static bool read_augmentation(const struct elf_file *file, const char *letters, struct cursor data,
                              struct cfi_function *function, struct fde_layout *layout)
{
    for (; *letters; letters++) {
        switch (*letters) {
        case 'R':
            layout->pointer_encoding = cursor_u8(&data);
            break;
        case 'S':
            function->is_signal_frame = true;
            break;
        case 'P': /* the personality routine, which only exceptions need */
            read_pointer_format(file, &data, cursor_u8(&data) & POINTER_FORMAT_MASK);
            break;
        case 'L':
            cursor_u8(&data);
            break;
        case 'B': /* arm64's return-address key and tagged stacks */
        case 'G':
            break;
        default:
            return false;
        }
    }
    return !data.failed;
}

static bool read_cie(const struct elf_file *file, struct cursor in, struct cfi_function *function,
                     struct fde_layout *layout)
{
    uint8_t version = cursor_u8(&in);
    const char *augmentation = cursor_text(&in);
    if (version != 1 && version != 3 && version != 4)
        return false;
    if (version == 4)
        cursor_take(&in, 2); /* the sizes of an address and of a segment selector */
    function->code_alignment = cursor_uleb128(&in);
    function->data_alignment = cursor_sleb128(&in);
    function->return_register = version == 1 ? cursor_u8(&in) : cursor_uleb128(&in);

    layout->has_augmentation_data = *augmentation == 'z';
    struct cursor data = cursor_split(&in, layout->has_augmentation_data ? cursor_uleb128(&in) : 0);
    function->common_instructions = in;
    return !in.failed && read_augmentation(file, augmentation + layout->has_augmentation_data, data,
                                           function, layout);
}

bool cfi_function_read(const struct cfi_section *section, uint64_t offset,
                       struct cfi_scratch *scratch, struct cfi_function *function)
{
    struct entry fde, cie;
    struct fde_layout layout = {.pointer_encoding = DW_EH_PE_absptr};
    *function = (struct cfi_function){0};
    if (!read_entry(section, offset, scratch, false, &fde) || fde.is_cie ||
        !read_entry(section, fde.cie_offset, scratch, true, &cie) || !cie.is_cie ||
        !read_cie(section->file, cie.body, function, &layout))
        return false;

    struct cursor in = fde.body;
    uint64_t address = section->address + offset + (uint64_t)(in.at - fde.bytes);
    function->start = cfi_pointer_read(section->file, &in, layout.pointer_encoding, address);
    function->size =
        read_pointer_format(section->file, &in, layout.pointer_encoding & POINTER_FORMAT_MASK);
    if (layout.has_augmentation_data)
        cursor_take(&in, cursor_uleb128(&in));
    function->instructions = in;
    return !in.failed;
}
