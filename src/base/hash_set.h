/* A set of pointers, found by a hash and a test that the caller gives. A zeroed set is empty. */
#pragma once

#include "base/hash.h"

struct hash_slot {
    uint64_t hash;
    void *item; /* NULL in a free slot */
};

struct hash_set {
    struct hash_slot *slots;
    size_t capacity;
    size_t count;
};

typedef bool hash_match_fn(const void *item, const void *key);

static inline void *hash_set_find(const struct hash_set *set, uint64_t hash, hash_match_fn *matches,
                                  const void *key)
{
    if (!set->count)
        return NULL;
    for (size_t at = hash;; at++) {
        const struct hash_slot *slot = &set->slots[at & (set->capacity - 1)];
        if (!slot->item || (slot->hash == hash && matches(slot->item, key)))
            return slot->item;
    }
}

/* `item` is not NULL, and is not yet in the set. */
void hash_set_add(struct hash_set *set, uint64_t hash, void *item);
/* Removes this very item, if it is there. Not to be called while iterating. */
void hash_set_remove(struct hash_set *set, uint64_t hash, const void *item);
/* Leaves the set empty. The items are the caller's. */
void hash_set_free(struct hash_set *set);

/* `slot` points at each used slot, in no particular order. */
#define hash_set_for_each(slot, set)                                \
    for (struct hash_slot *slot = hash_set_next((set), NULL); slot; \
         slot = hash_set_next((set), slot))

struct hash_slot *hash_set_next(const struct hash_set *set, const struct hash_slot *previous);
