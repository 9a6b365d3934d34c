#include "symbol/symbol_table.h"

#include <elf.h>

#include "symbol/demangle.h"

enum {
    MAX_ALIASES = 256 /* identical code folding can put thousands at one address */
};

struct symbol_entry {
    uint32_t name;
    uint8_t source;
    uint8_t binding;
    bool is_indirect;
    bool has_size;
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

static void add_symbol(struct symbol_table *table, const struct elf_symbols *source,
                       struct elf_symbol symbol)
{
    if (symbol.type == STT_FUNC && elf_file_machine(source->file) == EM_ARM)
        symbol.address &= ~UINT64_C(1); /* the bit only says that it is Thumb code */
    uint64_t room = could_name_code(&symbol) ? room_in_code(source->file, &symbol) : 0;
    if (!room || is_mapping_symbol(source, &symbol))
        return;
    range_index_add(&table->index, symbol.address, symbol.size ? MIN(symbol.size, room) : room,
                    (uint32_t)table->entries.count);
    vector_push(&table->entries, (struct symbol_entry){
                                     .name = symbol.name,
                                     .source = (uint8_t)table->sources.count,
                                     .binding = symbol.binding,
                                     .is_indirect = symbol.type == STT_GNU_IFUNC,
                                     .has_size = symbol.size > 0,
                                 });
}

bool symbol_table_add(struct symbol_table *table, struct elf_file *file, uint32_t type)
{
    struct elf_symbols source;
    if (elf_file_type(file) == ET_REL || !elf_symbols_find(file, type, &source))
        return false;

    size_t known = table->entries.count;
    AUTO_FREE struct elf_symbol *batch = xmalloc(ELF_SYMBOL_BATCH * sizeof(*batch));
    for (size_t done = 0, count; done < source.count; done += count) {
        count = elf_symbols_read(&source, done, batch, ELF_SYMBOL_BATCH);
        if (!count) {
            table->entries.count = table->index.ranges.count = known;
            return false;
        }
        for (size_t i = 0; i < count; i++)
            add_symbol(table, &source, batch[i]);
    }
    vector_push(&table->sources, source);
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
    range_index_sort(&table->index);
    bound_labels(table);
    range_index_link(&table->index);
}

void symbol_table_free(struct symbol_table *table)
{
    vector_free(&table->sources);
    vector_free(&table->entries);
    range_index_free(&table->index);
    id_map_free(&table->chosen);
    arena_free(&table->storage);
}

static bool read_name(const struct symbol_table *table, const struct range *range,
                      struct buffer *name)
{
    const struct symbol_entry *entry = entry_of(table, range);
    name->size = 0;
    return elf_symbols_read_name(&table->sources.items[entry->source], entry->name, name);
}

/* perf prefers global to local to weak, then few leading underscores, then a long shown name. */
static uint64_t alias_rank(unsigned binding, const char *name)
{
    CLEANUP(buffer_free) struct buffer shown = {0};
    demangle(&shown, name);
    uint64_t strength = binding == STB_GLOBAL ? 2 : binding != STB_WEAK;
    uint64_t plainness = UINT16_MAX - MIN(strspn(buffer_text(&shown), "_"), (size_t)UINT16_MAX);
    return strength << 48 | plainness << 32 | shown.size;
}

/* The best of `last` and the aliases before it that also hold the address. The first wins a tie. */
static const struct range *choose_alias(const struct symbol_table *table, const struct range *last,
                                        uint64_t address, bool only_indirect)
{
    const struct range *outer = range_index_find_outer(&table->index, last, address);
    if (!only_indirect && (!outer || outer->start != last->start))
        return last; /* ranking would read and demangle its name for nothing */
    CLEANUP(buffer_free) struct buffer name = {0};
    const struct range *best = NULL, *alias = last;
    uint64_t best_rank = 0;
    for (unsigned count = 0; alias && alias->start == last->start && count < MAX_ALIASES; count++) {
        const struct symbol_entry *entry = entry_of(table, alias);
        if ((entry->is_indirect || !only_indirect) && read_name(table, alias, &name)) {
            uint64_t rank =
                alias_rank(only_indirect ? STB_GLOBAL : entry->binding, buffer_text(&name));
            if (rank >= best_rank) {
                best = alias;
                best_rank = rank;
            }
        }
        alias = range_index_find_outer(&table->index, alias, address);
    }
    return best;
}

static struct symbol *make_symbol(struct symbol_table *table, const struct range *range)
{
    CLEANUP(buffer_free) struct buffer name = {0};
    if (!range || !read_name(table, range, &name))
        return NULL;
    struct symbol *symbol = arena_new(&table->storage, struct symbol);
    symbol->function = (struct function){
        .name = arena_copy(&table->storage, name.data, name.size),
        .start = range->start,
        .size = range->size,
    };
    symbol->has_size = entry_of(table, range)->has_size;
    return symbol;
}

static const struct symbol *symbol_at(struct symbol_table *table, const struct range *last,
                                      bool only_indirect)
{
    /* Aliases may differ in size, so choose among those that reach as far as this one. */
    uint64_t key = (uint64_t)last->value << 1 | only_indirect;
    struct symbol *symbol = id_map_get(&table->chosen, key);
    if (!symbol) {
        uint64_t last_byte = last->start + last->size - 1;
        symbol = make_symbol(table, choose_alias(table, last, last_byte, only_indirect));
        if (symbol)
            id_map_put(&table->chosen, key, symbol);
    }
    return symbol;
}

const struct symbol *symbol_table_find(struct symbol_table *table, uint64_t address)
{
    const struct range *range = range_index_find(&table->index, address);
    return range ? symbol_at(table, range, false) : NULL;
}

const char *symbol_table_indirect_name(struct symbol_table *table, uint64_t resolver)
{
    const struct range *range = range_index_find(&table->index, resolver);
    const struct symbol *symbol =
        range && range->start == resolver ? symbol_at(table, range, true) : NULL;
    return symbol ? symbol->function.name : NULL;
}
