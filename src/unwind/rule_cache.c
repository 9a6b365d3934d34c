#include "unwind/rule_cache.h"

struct rule_cache *rule_cache_new(module_tables_fn *tables_of, void *context)
{
    struct rule_cache *cache = xcalloc_dense(1, sizeof(*cache));
    cache->tables_of = tables_of;
    cache->context = context;
    return cache;
}

void rule_cache_free(struct rule_cache *cache)
{
    cfi_scratch_free(&cache->workspace.scratch);
    free(cache);
}

static struct row_entry *row_entry_of(struct rule_cache *cache, struct rule_key key)
{
    return &cache->rows[hash_pair(key.place, key.module_id) % ROW_CACHE_SIZE];
}

static struct rule compute(struct rule_cache *cache, void *module, struct rule_key key)
{
    const struct unwind_tables *tables = cache->tables_of(cache->context, module);
    if (!tables) {
        /* The address cannot be checked, but the mapping vouches for it. */
        struct rule rule = rule_stop(STACK_NO_FILE);
        rule.flags = RULE_RETURNS_HERE;
        return rule;
    }
    cache->workspace.scratch.file_id = key.module_id + 1;
    struct rule rule =
        unwind_tables_find_rule(tables, key.place >> 2, key.place & 1, &cache->workspace);
    if (rule.kind == RULE_ROW)
        *row_entry_of(cache, key) = (struct row_entry){key, cache->workspace.row};
    return rule;
}

struct rule rule_cache_fill(struct rule_cache *cache, void *module, struct rule_key key)
{
    struct rule_entry *set = rule_cache_set(cache, key);
    set[1] = set[0];
    set[0] = (struct rule_entry){key, compute(cache, module, key)};
    return set[0].rule;
}

const struct cfi_row *rule_cache_find_row(struct rule_cache *cache, void *module,
                                          struct rule_key key)
{
    const struct row_entry *entry = row_entry_of(cache, key);
    bool found = rule_key_equal(entry->key, key) || compute(cache, module, key).kind == RULE_ROW;
    return found ? &entry->row : NULL;
}
