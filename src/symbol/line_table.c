#include "symbol/line_table.h"

#include <dwarf.h>

#include "base/buffer.h"
#include "symbol/range_index.h"

enum {
    MAX_PATHS = 1 << 16,
    BYTES_BETWEEN_RESTARTS = 256,
    MAX_BYTES_TO_RERUN = 1 << 14,
};

struct source_path {
    const char *name; /* may be NULL */
    uint64_t folder;
    char *whole; /* made on first use */
};

typedef VECTOR(struct source_path) path_vector;

struct row {
    uint64_t address;
    uint32_t file;
    uint32_t line;
};

/* A row, and where the program goes on after it. */
struct restart {
    struct row row;
    const uint8_t *next;
};

struct line_table {
    struct dwarf_image *image;
    bool is_64_bit;
    uint8_t instruction_size;
    int8_t line_base;
    uint8_t line_range;
    uint8_t first_special_opcode;
    const uint8_t *operand_counts; /* from opcode 1 on */
    path_vector folders;
    path_vector files;
    struct cursor program;
    VECTOR(struct restart) restarts;
    struct range_index restart_ranges;
};

enum step {
    STEP_SILENT,
    STEP_ROW,
    STEP_END_OF_SEQUENCE,
};

static const struct row first_row = {.file = 1, .line = 1};

static uint64_t read_offset(const struct line_table *table, struct cursor *in)
{
    return table->is_64_bit ? cursor_u64(in) : cursor_u32(in);
}

/* Gives a text or a number, whichever the form holds. */
static uint64_t read_form(const struct line_table *table, struct cursor *in, uint64_t form,
                          const char **text)
{
    switch (form) {
    case DW_FORM_string:
        *text = cursor_text(in);
        return 0;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
        *text = dwarf_image_text(table->image, (unsigned)form, read_offset(table, in));
        return 0;
    case DW_FORM_udata:
        return cursor_uleb128(in);
    case DW_FORM_data1:
        return cursor_u8(in);
    case DW_FORM_data2:
        return cursor_u16(in);
    case DW_FORM_data4:
        return cursor_u32(in);
    case DW_FORM_data8:
        return cursor_u64(in);
    case DW_FORM_data16:
    case DW_FORM_block:
        cursor_take(in, form == DW_FORM_block ? cursor_uleb128(in) : 16);
        return 0;
    default:
        cursor_fail(in);
        return 0;
    }
}

/* DWARF 5 first says which fields each path has, and in which forms. */
static void read_described_paths(const struct line_table *table, struct cursor *in,
                                 path_vector *paths)
{
    unsigned field_count = cursor_u8(in);
    const struct cursor description = *in;
    for (unsigned i = 0; i < 2 * field_count; i++)
        cursor_uleb128(in);
    uint64_t count = cursor_uleb128(in);
    if (count > MAX_PATHS || count > cursor_left(in))
        cursor_fail(in);
    while (count-- && !in->failed) {
        struct source_path path = {0};
        struct cursor fields = description;
        for (unsigned i = 0; i < field_count; i++) {
            uint64_t meaning = cursor_uleb128(&fields);
            const char *text = NULL;
            uint64_t number = read_form(table, in, cursor_uleb128(&fields), &text);
            if (meaning == DW_LNCT_path)
                path.name = text;
            else if (meaning == DW_LNCT_directory_index)
                path.folder = number;
        }
        vector_push(paths, path);
    }
}

/* Before DWARF 5 both lists count from 1, and end with an empty name. */
static void read_plain_paths(struct line_table *table, struct cursor *in, const char *folder)
{
    vector_push(&table->folders, (struct source_path){folder});
    for (const char *name; *(name = cursor_text(in)) && table->folders.count < MAX_PATHS;)
        vector_push(&table->folders, (struct source_path){name});
    vector_push(&table->files, (struct source_path){0});
    for (const char *name; *(name = cursor_text(in)) && table->files.count < MAX_PATHS;) {
        vector_push(&table->files, (struct source_path){name, cursor_uleb128(in)});
        cursor_uleb128(in); /* its time */
        cursor_uleb128(in); /* its size */
    }
}

static bool read_header(struct line_table *table, const char *folder)
{
    uint16_t version = cursor_u16(&table->program);
    if (version < 2 || version > 5)
        return false;
    cursor_take(&table->program, version >= 5 ? 2 : 0); /* the sizes of addresses and segments */
    struct cursor in = cursor_split(&table->program, read_offset(table, &table->program));
    table->instruction_size = cursor_u8(&in);
    cursor_take(&in, version >= 4 ? 2 : 1); /* operations in an instruction; a default flag */
    table->line_base = (int8_t)cursor_u8(&in);
    table->line_range = cursor_u8(&in);
    table->first_special_opcode = cursor_u8(&in);
    table->operand_counts = cursor_take(&in, table->first_special_opcode - UINT64_C(1));
    if (version >= 5) {
        read_described_paths(table, &in, &table->folders);
        read_described_paths(table, &in, &table->files);
    } else {
        read_plain_paths(table, &in, folder);
    }
    return !in.failed && table->line_range;
}

static enum step run_extended_opcode(struct cursor *program, struct row *row)
{
    struct cursor in = cursor_split(program, cursor_uleb128(program));
    uint8_t opcode = cursor_u8(&in);
    if (opcode == DW_LNE_set_address)
        row->address = cursor_left(&in) == 8 ? cursor_u64(&in) : cursor_u32(&in);
    return opcode == DW_LNE_end_sequence ? STEP_END_OF_SEQUENCE : STEP_SILENT;
}

static uint64_t special_advance(const struct line_table *table, unsigned opcode)
{
    return (uint64_t)((opcode - table->first_special_opcode) / table->line_range) *
           table->instruction_size;
}

static enum step run_opcode(const struct line_table *table, struct cursor *in, struct row *row)
{
    uint8_t opcode = cursor_u8(in);
    if (opcode >= table->first_special_opcode) {
        row->address += special_advance(table, opcode);
        row->line += (uint32_t)(table->line_base +
                                (opcode - table->first_special_opcode) % table->line_range);
        return STEP_ROW;
    }
    switch (opcode) {
    case 0:
        return run_extended_opcode(in, row);
    case DW_LNS_copy:
        return STEP_ROW;
    case DW_LNS_advance_pc:
        row->address += cursor_uleb128(in) * table->instruction_size;
        break;
    case DW_LNS_const_add_pc:
        row->address += special_advance(table, UINT8_MAX);
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += cursor_u16(in);
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)cursor_sleb128(in);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)cursor_uleb128(in);
        break;
    default:
        for (unsigned left = table->operand_counts[opcode - 1]; left; left--)
            cursor_uleb128(in);
    }
    return STEP_SILENT;
}

static void add_restart(struct line_table *table, struct restart restart, uint64_t end)
{
    if (end <= restart.row.address)
        return;
    range_index_add(&table->restart_ranges, restart.row.address, end - restart.row.address,
                    (uint32_t)table->restarts.count);
    vector_push(&table->restarts, restart);
}

static void index_sequence(struct line_table *table, struct cursor *in)
{
    struct row row = first_row;
    struct restart restart = {0};
    bool discarded = false;
    for (enum step step = STEP_SILENT; step != STEP_END_OF_SEQUENCE && cursor_left(in);) {
        step = run_opcode(table, in, &row);
        if (step == STEP_SILENT ||
            (step == STEP_ROW && restart.next && in->at - restart.next < BYTES_BETWEEN_RESTARTS))
            continue;
        if (!restart.next) /* linkers move what they discard to 0, or to the highest address */
            discarded = !row.address || row.address >= UINT64_MAX - 1;
        else if (!discarded)
            add_restart(table, restart, row.address);
        restart = (struct restart){row, in->at};
    }
}

struct line_table *line_table_read(struct dwarf_image *image, uint64_t offset, const char *folder)
{
    struct line_table *table = NEW(struct line_table);
    table->image = image;
    if (!dwarf_image_line_program(image, offset, &table->program, &table->is_64_bit) ||
        !read_header(table, folder)) {
        line_table_free(table);
        return NULL;
    }
    for (struct cursor in = table->program; cursor_left(&in);)
        index_sequence(table, &in);
    range_index_finish(&table->restart_ranges);
    return table;
}

void line_table_free(struct line_table *table)
{
    if (!table)
        return;
    vector_for_each(file, &table->files)
        free(file->whole);
    vector_free(&table->files);
    vector_free(&table->folders);
    vector_free(&table->restarts);
    range_index_free(&table->restart_ranges);
    free(table);
}

static void append_component(struct buffer *path, const char *component)
{
    if (!component)
        return;
    if (component[0] == '/')
        path->size = 0;
    else if (path->size)
        buffer_put_char(path, '/');
    buffer_put_text(path, component);
}

struct source_frame line_table_place(struct line_table *table, uint64_t file, uint64_t line)
{
    struct source_path *listed = file < table->files.count ? &table->files.items[file] : NULL;
    if (!listed || !listed->name)
        return (struct source_frame){0};
    if (!listed->whole) {
        struct buffer path = {0};
        if (table->folders.count)
            append_component(&path, table->folders.items[0].name);
        if (listed->folder && listed->folder < table->folders.count)
            append_component(&path, table->folders.items[listed->folder].name);
        append_component(&path, listed->name);
        listed->whole = buffer_take_text(&path);
    }
    return (struct source_frame){.source_file = listed->whole, .line = (uint32_t)line};
}

struct source_frame line_table_find(struct line_table *table, uint64_t address)
{
    const struct range *range = range_index_find(&table->restart_ranges, address);
    if (!range)
        return (struct source_frame){0};
    const struct restart *restart = &table->restarts.items[range->value];
    struct row found = restart->row, row = found;
    struct cursor in = table->program;
    for (in.at = restart->next; cursor_left(&in) && in.at - restart->next < MAX_BYTES_TO_RERUN;) {
        if (run_opcode(table, &in, &row) == STEP_SILENT)
            continue;
        if (row.address > address)
            return line_table_place(table, found.file, found.line);
        found = row;
    }
    return (struct source_frame){0};
}
