#include "symbol/file_symbols.h"

#include <elf.h>
#include <pthread.h>

#include "symbol/symbol_table.h"

struct file_symbols {
    pthread_mutex_t lock;
    struct symbol_table table;
    bool complete;
};

struct file_symbols *file_symbols_load(struct elf_file *file,
                                       UNUSED const struct debug_search *search)
{
    if (!file)
        return NULL;
    struct file_symbols *symbols = NEW(struct file_symbols);
    pthread_mutex_init(&symbols->lock, NULL);
    symbols->complete = symbol_table_add(&symbols->table, file, SHT_SYMTAB);
    symbol_table_add(&symbols->table, file, SHT_DYNSYM);
    symbol_table_finish(&symbols->table);
    return symbols;
}

void file_symbols_free(struct file_symbols *symbols)
{
    if (!symbols)
        return;
    symbol_table_free(&symbols->table);
    pthread_mutex_destroy(&symbols->lock);
    free(symbols);
}

void file_symbols_resolve(struct file_symbols *symbols, uint64_t address, UNUSED bool with_source,
                          struct resolution *resolution)
{
    resolution_set_unknown(resolution, symbols->complete ? UNKNOWN_NO_SYMBOL : UNKNOWN_STRIPPED);
    pthread_mutex_lock(&symbols->lock);
    const struct symbol *symbol = symbol_table_find(&symbols->table, address);
    pthread_mutex_unlock(&symbols->lock);
    if (!symbol)
        return;
    resolution->why_unknown = UNKNOWN_NONE;
    resolution->function_start = symbol->function.start;
    resolution->function_size = symbol->function.size;
    resolution->frames[0].name = symbol->function.name;
}
