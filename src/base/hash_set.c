#include "base/hash_set.h"

#include "base/memory.h"

static void hash_set_place(struct hash_set *set, struct hash_slot slot)
{
    size_t mask = set->capacity - 1;
    size_t at = slot.hash & mask;
    while (set->slots[at].item)
        at = (at + 1) & mask;
    set->slots[at] = slot;
}

static void hash_set_grow(struct hash_set *set)
{
    struct hash_set old = *set;
    set->capacity = old.capacity ? old.capacity * 2 : 8;
    set->slots = xcalloc(set->capacity, sizeof(*set->slots));
    hash_set_for_each(slot, &old)
        hash_set_place(set, *slot);
    free(old.slots);
}

void hash_set_add(struct hash_set *set, uint64_t hash, void *item)
{
    if (set->count * 2 >= set->capacity)
        hash_set_grow(set);
    hash_set_place(set, (struct hash_slot){hash, item});
    set->count++;
}

void hash_set_remove(struct hash_set *set, uint64_t hash, const void *item)
{
    if (!set->count)
        return;
    size_t mask = set->capacity - 1;
    size_t hole = hash & mask;
    for (; set->slots[hole].item != item || set->slots[hole].hash != hash; hole = (hole + 1) & mask)
        if (!set->slots[hole].item)
            return;
    /* Pull later entries of the run back, so that no search stops at the hole. */
    for (size_t at = (hole + 1) & mask; set->slots[at].item; at = (at + 1) & mask) {
        if (((at - set->slots[at].hash) & mask) >= ((at - hole) & mask)) {
            set->slots[hole] = set->slots[at];
            hole = at;
        }
    }
    set->slots[hole].item = NULL;
    set->count--;
}

void hash_set_free(struct hash_set *set)
{
    free(set->slots);
    *set = (struct hash_set){0};
}

struct hash_slot *hash_set_next(const struct hash_set *set, const struct hash_slot *previous)
{
    for (size_t at = previous ? (size_t)(previous - set->slots) + 1 : 0; at < set->capacity; at++)
        if (set->slots[at].item)
            return &set->slots[at];
    return NULL;
}
