/*
 * Given the first entry of a -gsplit-dwarf unit, dwarf_attr_integrate() and its many callers open
 * whatever path the unit names. So this file uses dwarf_attr() and follows references itself.
 */
#include "symbol/source_index.h"

#include <dwarf.h>

#include "symbol/line_table.h"
#include "symbol/range_index.h"

enum {
    MAX_UNITS = 1 << 17,
    MAX_RANGES = 1 << 23,
    MAX_TREE_DEPTH = 512,
    MAX_MEAN_DEPTH = 64,
    MAX_UNIT_SIZE = 256 << 20,
    MAX_REFERENCE_HOPS = 8,
    ENTRY_SIZE_BOUND = 8192,
};

#define NO_SCOPE UINT32_MAX

/* A function, or one place where a function was inlined. */
struct scope {
    uint32_t entry;  /* bytes from the unit's first entry */
    uint32_t caller; /* the scope that it was inlined into, or NO_SCOPE */
};

struct unit {
    Dwarf_Die root;
    uint64_t size; /* from its first entry on */
    bool indexed;
    uint64_t steps_left;      /* while it is being indexed */
    struct line_table *lines; /* may be NULL */
    VECTOR(struct scope) scopes;
    struct range_index scope_ranges;
};

struct source_index {
    struct dwarf_image *image;
    struct dwarf_image *shared; /* may be NULL */
    VECTOR(struct unit) units;
    struct range_index unit_ranges;
    size_t ranges_read;
};

/* Says whether the entry has any code. */
static bool add_ranges(struct source_index *index, Dwarf_Die *entry, struct range_index *ranges,
                       size_t value)
{
    size_t known = ranges->ranges.count;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; index->ranges_read < MAX_RANGES &&
                           (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;) {
        index->ranges_read++;
        /* Linkers leave the code that they discard at address 0. */
        if (start && start < end)
            range_index_add(ranges, start, end - start, (uint32_t)value);
    }
    return ranges->ranges.count > known;
}

/* From the units themselves, since clang and rustc may write no .debug_aranges. */
static void index_units(struct source_index *index)
{
    Dwarf_Die root;
    uint64_t next = 0;
    for (size_t seen = 0; seen < MAX_UNITS && dwarf_image_next_unit(index->image, &next, &root);
         seen++)
        if (add_ranges(index, &root, &index->unit_ranges, index->units.count))
            vector_push(&index->units,
                        (struct unit){.root = root, .size = next - dwarf_dieoffset(&root)});
    range_index_finish(&index->unit_ranges);
}

static void attach_shared(struct source_index *index, const struct elf_file *file, uint64_t limit)
{
    index->shared = dwarf_image_open(file, limit);
    if (!index->shared)
        return;
    /* libdw finds the unit of a reference by stepping through the headers of all before it. */
    Dwarf_Die root;
    uint64_t next = 0;
    for (size_t seen = 0; seen < MAX_UNITS && dwarf_image_next_unit(index->shared, &next, &root);)
        seen++;
    dwarf_setalt(dwarf_image_handle(index->image), dwarf_image_handle(index->shared));
}

struct source_index *source_index_open(const struct elf_file *file, const struct elf_file *shared,
                                       uint64_t limit)
{
    struct dwarf_image *image = dwarf_image_open(file, limit);
    if (!image)
        return NULL;
    struct source_index *index = NEW(struct source_index);
    index->image = image;
    if (shared)
        attach_shared(index, shared, limit);
    index_units(index);
    return index;
}

void source_index_close(struct source_index *index)
{
    if (!index)
        return;
    vector_for_each(unit, &index->units) {
        line_table_free(unit->lines);
        vector_free(&unit->scopes);
        range_index_free(&unit->scope_ranges);
    }
    vector_free(&index->units);
    range_index_free(&index->unit_ranges);
    dwarf_image_close(index->image);
    dwarf_image_close(index->shared);
    free(index);
}

static const char *text_attribute(struct source_index *index, Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    const char *text = dwarf_formstring(dwarf_attr(entry, name, &attribute));
    bool present = text && (dwarf_image_need_text(index->image, text) ||
                            (index->shared && dwarf_image_need_text(index->shared, text)));
    return present && *text ? text : NULL;
}

static bool number_attribute(Dwarf_Die *entry, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), number) == 0;
}

/* Types can hold functions too: a lambda's body, or a method in Rust. */
static bool may_hold_code(int tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_module ||
           tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static uint32_t add_scope(struct source_index *index, struct unit *unit, Dwarf_Die *entry,
                          uint32_t caller)
{
    if (!add_ranges(index, entry, &unit->scope_ranges, unit->scopes.count))
        return NO_SCOPE;
    uint32_t distance = (uint32_t)((char *)entry->addr - (char *)unit->root.addr);
    vector_push(&unit->scopes, (struct scope){distance, caller});
    return (uint32_t)unit->scopes.count - 1;
}

/* libdw steps over all that lies below an entry, so each byte may be read once for each level. */
static bool step_to_sibling(struct unit *unit, Dwarf_Die *entry)
{
    Dwarf_Die next = {0};
    if (!unit->steps_left)
        return false;
    bool found = dwarf_siblingof(entry, &next) == 0;
    char *end = next.addr ? next.addr : (char *)unit->root.addr + unit->size;
    uint64_t steps = (uint64_t)(end - (char *)entry->addr);
    unit->steps_left -= MIN(steps, unit->steps_left);
    *entry = next;
    return found;
}

static void index_children(struct source_index *index, struct unit *unit, Dwarf_Die *parent,
                           uint32_t scope, unsigned depth)
{
    Dwarf_Die entry;
    if (depth > MAX_TREE_DEPTH || dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        uint32_t inner = scope;
        if (tag == DW_TAG_subprogram) {
            if (dwarf_hasattr(&entry, DW_AT_declaration))
                continue;
            inner = add_scope(index, unit, &entry, NO_SCOPE);
        } else if (tag == DW_TAG_inlined_subroutine && scope != NO_SCOPE) {
            inner = add_scope(index, unit, &entry, scope);
        }
        if (may_hold_code(tag))
            index_children(index, unit, &entry, inner, depth + 1);
    } while (step_to_sibling(unit, &entry));
}

static void index_unit(struct source_index *index, struct unit *unit)
{
    unit->indexed = true;
    if (unit->size > MAX_UNIT_SIZE || !dwarf_image_need(index->image, unit->root.addr, unit->size))
        return;
    unit->steps_left = unit->size * MAX_MEAN_DEPTH;
    index_children(index, unit, &unit->root, NO_SCOPE, 0);
    range_index_finish(&unit->scope_ranges);

    Dwarf_Word program;
    if (number_attribute(&unit->root, DW_AT_stmt_list, &program))
        unit->lines = line_table_read(index->image, program,
                                      text_attribute(index, &unit->root, DW_AT_comp_dir));
}

static bool follow_reference(struct source_index *index, Dwarf_Die *entry)
{
    Dwarf_Attribute reference;
    if (!dwarf_attr(entry, DW_AT_abstract_origin, &reference) &&
        !dwarf_attr(entry, DW_AT_specification, &reference))
        return false;
    return dwarf_formref_die(&reference, entry) &&
           (dwarf_image_need(index->image, entry->addr, ENTRY_SIZE_BOUND) ||
            (index->shared && dwarf_image_need(index->shared, entry->addr, ENTRY_SIZE_BOUND)));
}

/* The linker's name if there is one, since only that has the namespace and the class. */
static const char *function_name(struct source_index *index, Dwarf_Die entry)
{
    const char *plain = NULL;
    for (unsigned hops = 0; hops < MAX_REFERENCE_HOPS; hops++) {
        const char *linked = text_attribute(index, &entry, DW_AT_linkage_name);
        if (linked || (linked = text_attribute(index, &entry, DW_AT_MIPS_linkage_name)))
            return linked;
        if (!plain)
            plain = text_attribute(index, &entry, DW_AT_name);
        if (!follow_reference(index, &entry))
            break;
    }
    return plain;
}

static struct source_frame place_of_call(struct unit *unit, Dwarf_Die *inlined)
{
    Dwarf_Word file, line;
    if (!unit->lines || !number_attribute(inlined, DW_AT_call_file, &file) ||
        !number_attribute(inlined, DW_AT_call_line, &line))
        return (struct source_frame){0};
    return line_table_place(unit->lines, file, line);
}

void source_index_annotate(struct source_index *index, uint64_t address,
                           struct resolution *resolution)
{
    const struct range *range = range_index_find(&index->unit_ranges, address);
    if (!range)
        return;
    struct unit *unit = &index->units.items[range->value];
    if (!unit->indexed)
        index_unit(index, unit);

    const char *real_name = resolution->frames[0].name;
    struct source_frame frame =
        unit->lines ? line_table_find(unit->lines, address) : (struct source_frame){0};
    size_t count = 0;
    range = range_index_find(&unit->scope_ranges, address);
    for (const struct scope *scope = range ? &unit->scopes.items[range->value] : NULL;
         scope && scope->caller != NO_SCOPE; scope = &unit->scopes.items[scope->caller]) {
        Dwarf_Die entry;
        if (!dwarf_die_addr_die(dwarf_image_handle(index->image),
                                (char *)unit->root.addr + scope->entry, &entry))
            break;
        frame.name = function_name(index, entry);
        if (frame.name && count < MAX_INLINE_DEPTH - 1)
            resolution->frames[count++] = frame;
        frame = place_of_call(unit, &entry);
    }
    frame.name = real_name;
    resolution->frames[count++] = frame;
    resolution->frame_count = count;
}
