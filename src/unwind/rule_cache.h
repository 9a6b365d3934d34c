/*
 * Rules by module and offset, so that all processes that map a file share them. Each thread has a
 * cache of its own, of a fixed size: a hit takes no lock, and nothing is ever allocated.
 */
#pragma once

#include "base/hash.h"
#include "unwind/unwind_tables.h"

/* A run of mapped code. */
struct code_region {
    uint64_t start;
    uint64_t size;
    uint64_t file_offset;
    uint64_t module_id; /* never reused */
    void *module;       /* NULL for code that was made at run time */
};

/* NULL if the module's file cannot be read, or is for another CPU. */
typedef const struct unwind_tables *module_tables_fn(void *context, void *module);

enum {
    RULE_CACHE_SETS = 1 << 14,
    ROW_CACHE_SIZE = 64,
};

struct rule_key {
    uint64_t module_id;
    uint64_t place; /* never 0, which marks a free entry */
};

struct rule_cache {
    /* The newer of each pair is first. */
    struct rule_entry {
        struct rule_key key;
        struct rule rule;
    } sets[RULE_CACHE_SETS][2];
    struct row_entry {
        struct rule_key key;
        struct cfi_row row;
    } rows[ROW_CACHE_SIZE];

    module_tables_fn *tables_of;
    void *context;
    struct rule_workspace workspace;
};

struct rule_cache *rule_cache_new(module_tables_fn *tables_of, void *context) MUST_CHECK;
void rule_cache_free(struct rule_cache *cache);

static inline struct rule_key rule_key_of(const struct code_region *region, uint64_t address,
                                          bool interrupted)
{
    uint64_t offset = address - region->start + region->file_offset;
    return (struct rule_key){region->module_id, offset << 2 | 2 | interrupted};
}

static inline bool rule_key_equal(struct rule_key left, struct rule_key right)
{
    return left.place == right.place && left.module_id == right.module_id;
}

static inline struct rule_entry *rule_cache_set(struct rule_cache *cache, struct rule_key key)
{
    return cache->sets[hash_pair(key.place, key.module_id) % RULE_CACHE_SETS];
}

struct rule rule_cache_fill(struct rule_cache *cache, void *module, struct rule_key key);

static inline struct rule rule_cache_find(struct rule_cache *cache, void *module,
                                          struct rule_key key)
{
    const struct rule_entry *set = rule_cache_set(cache, key);
    if (likely(rule_key_equal(set[0].key, key)))
        return set[0].rule;
    return rule_key_equal(set[1].key, key) ? set[1].rule : rule_cache_fill(cache, module, key);
}

/* For a RULE_ROW. It lasts until the cache is next used. NULL if the file has changed. */
const struct cfi_row *rule_cache_find_row(struct rule_cache *cache, void *module,
                                          struct rule_key key);
