/* A map from any 64-bit number to a pointer that is not NULL. A zeroed map is empty. */
#pragma once

#include "base/hash_set.h"

struct id_map {
    struct hash_set set;
};

/* One to one, so that here the hash alone tells ids apart. */
static inline uint64_t id_map_hash(uint64_t id)
{
    id = (id ^ (id >> 32)) * 0x9e3779b97f4a7c15;
    return id ^ (id >> 32);
}

static inline bool id_map_matches(UNUSED const void *item, UNUSED const void *key)
{
    return true;
}

static inline void *id_map_get(const struct id_map *map, uint64_t id)
{
    return hash_set_find(&map->set, id_map_hash(id), id_map_matches, NULL);
}

/* Returns the value that was there, or NULL. Not to be called while iterating. */
static inline void *id_map_remove(struct id_map *map, uint64_t id)
{
    void *old = id_map_get(map, id);
    if (old)
        hash_set_remove(&map->set, id_map_hash(id), old);
    return old;
}

/* Returns the value that was replaced, or NULL. */
static inline void *id_map_put(struct id_map *map, uint64_t id, void *value)
{
    void *old = id_map_remove(map, id);
    hash_set_add(&map->set, id_map_hash(id), value);
    return old;
}

static inline size_t id_map_count(const struct id_map *map)
{
    return map->set.count;
}

/* Leaves the map empty. The values are the caller's. */
static inline void id_map_free(struct id_map *map)
{
    hash_set_free(&map->set);
}

/* `slot->item` is each value in turn, in no particular order. */
#define id_map_for_each(slot, map) hash_set_for_each(slot, &(map)->set)
