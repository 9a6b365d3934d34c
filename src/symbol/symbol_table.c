#include "symbol/symbol_table.h"

#include <ctype.h>
#include <elf.h>
#include <limits.h>

#include "base/interner.h"
#include "symbol/aliases.h"

enum {
    MAX_UNITS = 1 << 17,
    MOST_RESERVED = 1 << 18,
    /* A few bytes of a hostile file can be the start of any number of long or slow names. */
    MAX_BYTES_OF_LONG_NAMES = 64 << 20,
    MAX_HOSTILE_NAMES = 4,
    COST_OF_SYMBOL = 32, /* its entry and its range */
    SMALL_TABLE = 1 << 20,
    LARGEST_BILLED_TABLE = 32 << 20,
    PAID_AT_ONCE = 16 << 10,
};

/* An STT_FILE symbol. The static functions of that compilation unit follow it. */
struct symbol_unit {
    uint32_t first_entry;
    uint32_t name;
    uint8_t source;
};

struct symbol_entry {
    uint32_t name;
    uint8_t source;
    uint8_t binding;
    bool is_indirect : 1;
    bool has_size : 1;
    bool is_static : 1;
};

/* The bytes from the symbol's start to the end of the code that it lies in; 0 outside code. */
static uint64_t room_in_code(const struct elf_file *file, const struct elf_symbol *symbol)
{
    const struct elf_section_header *sections;
    size_t count = elf_file_section_headers(file, &sections);
    if (symbol->section < MIN(count, (size_t)SHN_LORESERVE)) {
        const struct elf_section_header *section = &sections[symbol->section];
        uint64_t offset = symbol->address - section->address;
        if (section->flags & SHF_EXECINSTR && offset < section->size)
            return section->size - offset;
    }
    /* Tools that remove sections leave stale numbers in .dynsym. */
    return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC ? symbol->size : 0;
}

static bool could_name_code(const struct elf_symbol *symbol)
{
    if (!symbol->name || symbol->section == SHN_UNDEF || symbol->section == SHN_ABS)
        return false;
    if (symbol->type == STT_NOTYPE)
        return symbol->size ||
               (symbol->visibility != STV_HIDDEN && symbol->visibility != STV_INTERNAL);
    return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC || symbol->type == STT_OBJECT;
}

/* Arm and RISC-V mark runs of code and data with labels such as $x and $d. */
static bool is_mapping_symbol(const struct elf_symbols *source, const struct elf_symbol *symbol)
{
    unsigned machine = elf_file_machine(source->file);
    char first;
    return (machine == EM_ARM || machine == EM_AARCH64 || machine == EM_RISCV) &&
           symbol->type == STT_NOTYPE && symbol->binding == STB_LOCAL &&
           elf_file_read_at(source->file, source->names_offset + symbol->name, &first, 1) &&
           first == '$';
}

/* Makes its size that of its range. False if it is no symbol of code. */
static bool fit_to_code(const struct elf_symbols *source, struct elf_symbol *symbol)
{
    if (symbol->type == STT_FUNC && elf_file_machine(source->file) == EM_ARM)
        symbol->address &= ~UINT64_C(1); /* the bit only says that it is Thumb code */
    uint64_t room = could_name_code(symbol) ? room_in_code(source->file, symbol) : 0;
    symbol->size = symbol->size ? MIN(symbol->size, room) : room;
    return room && !is_mapping_symbol(source, symbol);
}

static const struct elf_file *payer_of(const struct symbol_table *table)
{
    return table->sources.items[0].file;
}

static void refund_down_to(struct symbol_table *table, uint64_t size)
{
    if (table->billed <= size)
        return;
    elf_file_refund(payer_of(table), table->billed - size);
    table->billed = size;
}

static uint64_t size_in_memory(const struct symbol_table *table)
{
    return table->entries.count * COST_OF_SYMBOL + table->units.count * sizeof(struct symbol_unit);
}

/* A partial table pays as it grows. */
static bool pay_for_growth(struct symbol_table *table)
{
    if (!table->is_partial || size_in_memory(table) < table->billed)
        return true;
    bool paid = elf_file_afford(payer_of(table), PAID_AT_ONCE);
    table->billed += paid ? PAID_AT_ONCE : 0;
    return paid;
}

/* These are shown each symbol of a source, and return false to stop. */
typedef bool symbol_visit_fn(struct symbol_table *table, uint8_t source, struct elf_symbol symbol);

static bool add_symbol(struct symbol_table *table, uint8_t source, struct elf_symbol symbol)
{
    bool has_size = symbol.size > 0, is_indirect = symbol.type == STT_GNU_IFUNC;
    if (symbol.type == STT_FILE && table->units.count < MAX_UNITS)
        vector_push(&table->units,
                    (struct symbol_unit){(uint32_t)table->entries.count, symbol.name, source});
    else if (!fit_to_code(&table->sources.items[source], &symbol) ||
             (table->is_partial && !is_indirect &&
              !coverage_needs(&table->coverage, symbol.address, has_size ? symbol.size : 0)))
        return true;
    if (symbol.type == STT_FILE)
        return pay_for_growth(table);
    range_index_add(&table->index, symbol.address, symbol.size, (uint32_t)table->entries.count);
    vector_push(&table->entries,
                (struct symbol_entry){
                    .name = symbol.name,
                    .source = source,
                    .binding = symbol.binding,
                    .is_indirect = is_indirect,
                    .has_size = has_size,
                    .is_static = symbol.binding == STB_LOCAL && symbol.visibility == STV_DEFAULT,
                });
    return pay_for_growth(table);
}

static bool note_neighbour(struct symbol_table *table, uint8_t source, struct elf_symbol symbol)
{
    bool has_size = symbol.size > 0;
    if (fit_to_code(&table->sources.items[source], &symbol))
        coverage_note(&table->coverage, symbol.address, has_size);
    return true;
}

static bool pass_over_data(struct symbol_table *table, uint8_t source, struct elf_symbol symbol)
{
    return !fit_to_code(&table->sources.items[source], &symbol);
}

/* False if it was stopped, or the source could not be read. */
static bool visit_source(struct symbol_table *table, size_t index, symbol_visit_fn *visit)
{
    const struct elf_symbols *source = &table->sources.items[index];
    AUTO_FREE struct elf_symbol *batch = xmalloc(ELF_SYMBOL_BATCH * sizeof(*batch));
    for (size_t done = 0, count; done < source->count; done += count) {
        if (!(count = elf_symbols_read(source, done, batch, ELF_SYMBOL_BATCH)))
            return false;
        for (size_t i = 0; i < count; i++)
            if (!visit(table, (uint8_t)index, batch[i]))
                return false;
    }
    return true;
}

static void forget_symbols(struct symbol_table *table)
{
    vector_free(&table->entries);
    vector_free(&table->units);
    range_index_free(&table->index);
    refund_down_to(table, 0);
}

bool symbol_table_add(struct symbol_table *table, struct elf_file *file, uint32_t type)
{
    struct elf_symbols source;
    if (elf_file_type(file) == ET_REL || !elf_symbols_find(file, type, &source))
        return false;
    size_t index = table->sources.count;
    vector_push(&table->sources, source);
    uint64_t most = source.count * (COST_OF_SYMBOL + sizeof(struct range)); /* while it sorts */
    bool is_small = most < MIN(bill_room(elf_file_bill(file)) / 2, (uint64_t)SMALL_TABLE);
    if (table->is_partial || (elf_file_bill(file) && most > LARGEST_BILLED_TABLE) ||
        !(is_small ? elf_file_afford : elf_file_afford_extra)(payer_of(table), most)) {
        table->is_partial = true;
        forget_symbols(table);
        return !visit_source(table, index, pass_over_data);
    }
    table->billed += most;

    /* Growing by steps would leave holes in the heap. */
    size_t room = table->entries.count + MIN(source.count, (size_t)MOST_RESERVED);
    vector_reserve(&table->entries, room);
    vector_reserve(&table->index.ranges, room);
    size_t known = table->entries.count, known_units = table->units.count;
    if (!visit_source(table, index, add_symbol)) {
        table->entries.count = table->index.ranges.count = known;
        table->units.count = known_units;
    }
    return table->entries.count > known;
}

static const struct symbol_entry *entry_of(const struct symbol_table *table,
                                           const struct range *range)
{
    return &table->entries.items[range->value];
}

/*
 * A symbol without a size ends at the next symbol, and with the function that it lies in. Of
 * several at one address only the last gets any room, which is how perf comes to choose it.
 */
static void bound_labels(struct symbol_table *table)
{
    struct range *ranges = table->index.ranges.items;
    const struct range *function = NULL;
    for (size_t i = 0, count = table->index.ranges.count; i < count; i++) {
        struct range *range = &ranges[i];
        if (entry_of(table, range)->has_size) {
            function = range;
            continue;
        }
        if (i + 1 < count)
            range->size = MIN(range->size, range[1].start - range->start);
        if (function && range_holds(function, range->start))
            range->size = MIN(range->size, function->size - (range->start - function->start));
    }
}

void symbol_table_finish(struct symbol_table *table)
{
    vector_shrink(&table->entries);
    vector_shrink(&table->index.ranges);
    range_index_sort(&table->index);
    bound_labels(table);
    range_index_link(&table->index);
    refund_down_to(table, size_in_memory(table));
}

static bool read_covered(struct symbol_table *table)
{
    forget_symbols(table);
    bool read = true;
    for (size_t source = 0; read && source < table->sources.count; source++)
        read = visit_source(table, source, note_neighbour);
    for (size_t source = 0; read && source < table->sources.count; source++)
        read = visit_source(table, source, add_symbol);
    if (read) {
        symbol_table_finish(table);
    } else {
        forget_symbols(table);
        coverage_free(&table->coverage);
    }
    return read;
}

void symbol_table_cover(struct symbol_table *table, const u64_vector *addresses)
{
    bool had_some = table->coverage.stretches.count;
    if (!table->is_partial || !coverage_add(&table->coverage, addresses) || read_covered(table))
        return;
    if (had_some && coverage_add(&table->coverage, addresses))
        read_covered(table);
}

void symbol_table_free(struct symbol_table *table)
{
    forget_symbols(table);
    vector_free(&table->sources);
    vector_free(&table->unit_titles);
    coverage_free(&table->coverage);
    interner_free(&table->asked);
    vector_free(&table->chosen);
    arena_free(&table->storage);
}

static bool read_name(struct symbol_table *table, const struct range *range, struct buffer *name)
{
    const struct symbol_entry *entry = entry_of(table, range);
    uint64_t limit =
        table->bytes_of_long_names < MAX_BYTES_OF_LONG_NAMES ? UINT64_MAX : MAX_USUAL_NAME_SIZE;
    name->size = 0;
    bool read =
        elf_symbols_read_name(&table->sources.items[entry->source], entry->name, limit, name);
    if (name->capacity > MAX_USUAL_NAME_SIZE && (!read || name->size >= MAX_USUAL_NAME_SIZE))
        table->bytes_of_long_names += name->capacity;
    return read;
}

/* Units are named without their folders, so those of one name are numbered in the linker's order.
 */
static void title_units(struct symbol_table *table)
{
    CLEANUP(interner_free) struct interner names = {0};
    CLEANUP(buffer_free) struct buffer title = {0};
    AUTO_FREE uint32_t *uses = xcalloc(table->units.count, sizeof(*uses));
    vector_for_each(unit, &table->units) {
        title.size = 0;
        vector_push(&table->unit_titles, "");
        if (!elf_symbols_read_name(&table->sources.items[unit->source], unit->name, NAME_MAX + 1,
                                   &title))
            continue;
        uint32_t use = ++uses[interner_add(&names, title.data, title.size)];
        if (use > 1)
            buffer_printf(&title, " #%u", use);
        vector_last(&table->unit_titles) = arena_copy_text(&table->storage, buffer_text(&title));
    }
}

/* A template's clone and a Rust function are local too, and yet the same in every unit. */
static bool is_private_name(const char *name)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
        return true;
    if (name[1] == 'R' || strstr(name, "17h"))
        return false;
    for (const char *at = name; (at = strchr(at, 'L')); at++)
        if (isdigit((unsigned char)at[1]))
            return true;
    return strstr(name, "_GLOBAL__N");
}

static const char *unit_of(struct symbol_table *table, const struct range *range, const char *name)
{
    const struct symbol_entry *entry = entry_of(table, range);
    if (!entry->is_static || !is_private_name(name))
        return NULL;
    const struct symbol_unit *units = table->units.items;
    size_t begun = COUNT_LEADING(i, table->units.count, units[i].first_entry <= range->value);
    if (!begun || begun == MAX_UNITS || units[begun - 1].source != entry->source)
        return "";
    if (!table->unit_titles.count)
        title_units(table);
    return begun <= table->unit_titles.count ? table->unit_titles.items[begun - 1] : "";
}

static struct symbol *make_symbol(struct symbol_table *table, const struct range *range,
                                  const char *name)
{
    struct symbol *symbol = arena_new(&table->storage, struct symbol);
    symbol->function = (struct function){
        .name = arena_copy_text(&table->storage, name),
        .start = range->start,
        .size = range->size,
        .identity.unit = unit_of(table, range, name),
    };
    symbol->has_size = entry_of(table, range)->has_size;
    return symbol;
}

/* `last`, and the symbols before it with the same start that reach as far. */
static void list_aliases(struct symbol_table *table, const struct range *last, bool only_indirect,
                         struct alias_list *list)
{
    CLEANUP(buffer_free) struct buffer name = {0};
    uint64_t last_byte = last->start + last->size - 1;
    const struct range *range = last;
    for (unsigned count = 0; range && range->start == last->start && count < MAX_ALIASES; count++) {
        const struct symbol_entry *entry = entry_of(table, range);
        if ((entry->is_indirect || !only_indirect) && read_name(table, range, &name) &&
            !alias_list_add(list, (struct alias){
                                      .name = buffer_text(&name),
                                      .size = entry->has_size ? range->size : 0,
                                      .binding = only_indirect ? STB_GLOBAL : entry->binding,
                                      .is_indirect = entry->is_indirect,
                                      .origin = range,
                                  }))
            break;
        range = range_index_find_outer(&table->index, range, last_byte);
    }
}

static struct symbol *choose_symbol(struct symbol_table *table, const struct range *last,
                                    bool only_indirect)
{
    const struct range *outer =
        range_index_find_outer(&table->index, last, last->start + last->size - 1);
    bool alone = !only_indirect && (!outer || outer->start != last->start);
    if (alone || table->hostile_names >= MAX_HOSTILE_NAMES) {
        CLEANUP(buffer_free) struct buffer name = {0};
        return read_name(table, last, &name) ? make_symbol(table, last, buffer_text(&name)) : NULL;
    }
    CLEANUP(alias_list_free) struct alias_list list = {0};
    list_aliases(table, last, only_indirect, &list);
    const struct alias *chosen = alias_list_choose(&list);
    if (!chosen)
        return NULL;
    struct symbol *symbol = make_symbol(table, chosen->origin, chosen->name);
    symbol->function.identity.aliases = alias_list_folded(&list, chosen, &table->storage);
    table->hostile_names += list.met_hostile_name;
    return symbol;
}

static const struct symbol *symbol_at(struct symbol_table *table, const struct range *last,
                                      bool only_indirect)
{
    const uint64_t key[] = {last->start, last->size, only_indirect};
    uint32_t asked = interner_add(&table->asked, key, sizeof(key));
    vector_extend_to(&table->chosen, (size_t)asked + 1);
    if (!table->chosen.items[asked])
        table->chosen.items[asked] = choose_symbol(table, last, only_indirect);
    return table->chosen.items[asked];
}

const struct symbol *symbol_table_find(struct symbol_table *table, uint64_t address)
{
    const struct range *range =
        symbol_table_covers(table, address) ? range_index_find(&table->index, address) : NULL;
    return range ? symbol_at(table, range, false) : NULL;
}

const char *symbol_table_indirect_name(struct symbol_table *table, uint64_t resolver)
{
    const struct range *range = range_index_find(&table->index, resolver);
    const struct symbol *symbol =
        range && range->start == resolver ? symbol_at(table, range, true) : NULL;
    return symbol ? symbol->function.name : NULL;
}
