#include "symbol/go_names.h"

static const char *read_text(const struct go_header *header, uint64_t address,
                             struct interner *texts)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    uint64_t offset;
    if (!elf_file_address_to_offset(header->file, address, &offset) ||
        !elf_file_read_text(header->file, offset, UINT64_MAX, &text))
        return NULL;
    return interner_text(texts, buffer_text(&text));
}

bool go_names_find_function(const struct go_header *header, uint64_t address,
                            struct interner *texts, struct function *function)
{
    struct go_function found;
    if (!go_function_find(header, address, &found))
        return false;
    uint64_t size = go_function_size(header, &found);
    if (address - found.start >= size)
        return false;
    *function = (struct function){
        .name = read_text(header, header->names + found.name, texts),
        .start = found.start,
        .size = size,
    };
    return function->name;
}

void go_names_find_line(const struct go_header *header, uint64_t address, struct interner *texts,
                        struct source_frame *frame)
{
    struct go_function function;
    int32_t file, line;
    if (!go_function_find(header, address, &function) ||
        !go_function_value(header, &function, function.file_table, address, &file) ||
        !go_function_value(header, &function, function.line_table, address, &line) || file < 0 ||
        line <= 0)
        return;
    uint64_t index = (uint64_t)function.first_unit_file + (uint64_t)file;
    uint64_t name = elf_file_number_at(header->file, header->unit_files + index * 4, 4);
    frame->source_file = name == UINT32_MAX ? NULL : read_text(header, header->files + name, texts);
    frame->line = frame->source_file ? (uint32_t)line : 0;
}
