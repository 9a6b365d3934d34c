#include "unwind/unwind_tables.h"

#include "unwind/code_scan.h"
#include "unwind/go_frames.h"

enum {
    MAX_ENTRY_STUB_SIZE = 128,
    WORK_OF_LOOKUP = 512,
    WORK_OF_GO_LOOKUP = 16384,
};

struct unwind_tables {
    struct elf_file *file;
    struct frame_table *frames; /* may be NULL */
    bool is_go;
    struct go_header go;
    uint64_t entry_stub_size;
};

struct unwind_tables *unwind_tables_load(struct elf_file *file)
{
    if (elf_file_machine(file) != CPU_ELF_MACHINE || !elf_file_is_64_bit(file))
        return NULL;
    struct unwind_tables *tables = NEW(struct unwind_tables);
    tables->file = file;
    tables->frames = frame_table_load(file);
    tables->is_go = go_header_read(file, &tables->go);

    uint8_t stub[MAX_ENTRY_STUB_SIZE];
    size_t size = elf_file_read(file, elf_file_entry(file), stub, sizeof(stub));
    tables->entry_stub_size = cpu_entry_stub_size(stub, size);
    return tables;
}

void unwind_tables_free(struct unwind_tables *tables)
{
    frame_table_free(tables->frames);
    free(tables);
}

/* Words below the CFA, 0 if the register is unchanged, or -1 if a compact rule cannot say it. */
static int slot_of(const struct cfi_rule *rule)
{
    if (rule->kind == CFI_SAME)
        return 0;
    bool fits = rule->kind == CFI_AT_OFFSET && rule->offset < 0 && rule->offset % WORD_SIZE == 0 &&
                rule->offset >= -UINT8_MAX * WORD_SIZE;
    return fits ? -rule->offset / WORD_SIZE : -1;
}

static struct rule compact(const struct cfi_row *row)
{
    const struct rule general = {.kind = RULE_ROW};
    if (row->registers[REGISTER_IP].kind == CFI_UNDEFINED)
        return rule_stop(STACK_WHOLE);
    if (row->is_signal_frame)
        return (struct rule){
            .kind = RULE_ROW,
            .flags = RULE_RETURNS_HERE | RULE_NOT_AFTER_CALL | RULE_CALLER_INTERRUPTED,
        };

    const struct cfi_rule *sp = &row->registers[REGISTER_SP];
    int fp_slot = slot_of(&row->registers[REGISTER_FP]);
    if (row->cfa.kind != CFI_IS_REGISTER || slot_of(&row->registers[REGISTER_IP]) != 1 ||
        fp_slot < 0 || (sp->kind != CFI_SAME && (sp->kind != CFI_IS_OFFSET || sp->offset)))
        return general;

    struct rule rule = {
        .kind = RULE_OFFSET,
        .cfa_register = row->cfa.number,
        .cfa_offset = row->cfa.offset,
        .fp_slot = (uint16_t)fp_slot,
    };
    for (size_t i = 0; i < PRESERVED_COUNT; i++) {
        int slot = slot_of(&row->registers[cpu_preserved_registers[i]]);
        if (slot < 0)
            return general;
        rule.preserved_slots[i] = (uint8_t)slot;
    }
    return rule;
}

/* False if no table has an entry for the address. */
static bool find_in_cfi(const struct frame_table *table, uint64_t address,
                        struct rule_workspace *workspace, struct rule *rule)
{
    struct cfi_function function;
    enum frame_lookup found =
        table ? frame_table_find(table, address, &workspace->scratch, &function) : FRAME_ABSENT;
    if (found == FRAME_ABSENT)
        return false;

    workspace->work +=
        found == FRAME_FOUND ? cursor_left(&function.instructions) : CFI_MAX_FDE_SIZE;
    bool sound = found == FRAME_FOUND && cfi_row_compute(&function, address, &workspace->row);
    *rule = sound ? compact(&workspace->row) : rule_stop(STACK_BAD_RULES);
    return true;
}

static void read_window(struct elf_file *file, uint64_t address, struct code_window *code)
{
    *code = (struct code_window){0};
    /* At the very start of a segment there is nothing before. */
    if (elf_file_read(file, address - sizeof(code->before), code, sizeof(*code)) < sizeof(*code))
        elf_file_read(file, address, code->after, sizeof(code->after));
}

/* False unless the code is known by sight. */
static bool find_landmark(const struct code_window *code, bool interrupted, struct rule *rule)
{
    if (cpu_is_signal_trampoline(code, interrupted))
        *rule = (struct rule){.kind = RULE_SIGNAL, .flags = RULE_CALLER_INTERRUPTED};
    else if (cpu_is_root_stub(code))
        *rule = rule_stop(STACK_WHOLE);
    else
        return false;
    rule->flags |= RULE_RETURNS_HERE;
    if (rule->kind == RULE_SIGNAL || !cpu_follows_call(code))
        rule->flags |= RULE_NOT_AFTER_CALL;
    return true;
}

/* False if the file says nothing. A return address counts as the call before it. */
static bool find_declared(const struct unwind_tables *tables, uint64_t address, bool interrupted,
                          struct rule_workspace *workspace, struct rule *rule)
{
    uint64_t inside = address - !interrupted;
    if (inside - elf_file_entry(tables->file) < tables->entry_stub_size) {
        *rule = rule_stop(STACK_WHOLE);
        return true;
    }
    workspace->work += tables->is_go ? WORK_OF_GO_LOOKUP : 0;
    return (tables->is_go && go_frames_find(&tables->go, inside, interrupted, rule)) ||
           find_in_cfi(tables->frames, inside, workspace, rule);
}

static const struct elf_segment *find_code_segment(const struct elf_file *file, uint64_t offset)
{
    const struct elf_segment *segments;
    size_t count = elf_file_segments(file, &segments);
    /* A call that never returns may be the last instruction of all. */
    for (size_t i = 0; i < count; i++)
        if (segments[i].executable && offset - segments[i].offset <= segments[i].file_size)
            return &segments[i];
    return NULL;
}

struct rule unwind_tables_find_rule(const struct unwind_tables *tables, uint64_t offset,
                                    bool interrupted, struct rule_workspace *workspace)
{
    workspace->work += WORK_OF_LOOKUP;
    const struct elf_segment *segment = find_code_segment(tables->file, offset);
    if (!segment)
        return rule_stop(STACK_BAD_ADDRESS);

    struct rule rule;
    uint64_t address = offset - segment->offset + segment->address;
    /* Most look-ups are these, and they need not read the code. */
    if (interrupted && find_declared(tables, address, true, workspace, &rule))
        return rule;

    struct code_window code;
    read_window(tables->file, address, &code);
    if (find_landmark(&code, interrupted, &rule))
        return rule;
    if (interrupted || !find_declared(tables, address, false, workspace, &rule))
        rule = code_scan(tables->file, segment, address, interrupted, &workspace->work);
    if (cpu_follows_call(&code))
        rule.flags |= RULE_RETURNS_HERE;
    return rule;
}
