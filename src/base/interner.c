#include "base/interner.h"

#include "base/hash.h"

struct interner_slot {
    uint32_t hash;
    uint32_t id_plus_one; /* 0 in a free slot */
};

/* The slot that holds the key, or the free one where it belongs. */
static struct interner_slot *interner_probe(const struct interner *interner, uint32_t hash,
                                            const void *key, size_t size)
{
    for (size_t at = hash;; at++) {
        struct interner_slot *slot = &interner->slots[at & (interner->capacity - 1)];
        if (!slot->id_plus_one)
            return slot;
        if (slot->hash != hash)
            continue;
        const struct interned *known = interner->keys.items[slot->id_plus_one - 1];
        if (known->size == size && (!size || !memcmp(known->bytes, key, size)))
            return slot;
    }
}

static void interner_grow(struct interner *interner)
{
    size_t capacity = interner->capacity ? interner->capacity * 2 : 16;
    struct interner_slot *slots = xcalloc_dense(capacity, sizeof(*slots));
    for (size_t i = 0; i < interner->capacity; i++) {
        if (!interner->slots[i].id_plus_one)
            continue;
        size_t at = interner->slots[i].hash;
        while (slots[at & (capacity - 1)].id_plus_one)
            at++;
        slots[at & (capacity - 1)] = interner->slots[i];
    }
    free(interner->slots);
    interner->slots = slots;
    interner->capacity = capacity;
}

static uint32_t add_hashed(struct interner *interner, uint32_t hash, const void *key, size_t size)
{
    if (interner->keys.count * 2 >= interner->capacity)
        interner_grow(interner);
    struct interner_slot *slot = interner_probe(interner, hash, key, size);
    if (slot->id_plus_one)
        return slot->id_plus_one - 1;

    struct interned *copy = arena_allocate(&interner->storage, sizeof(*copy) + size);
    copy->size = (uint32_t)size;
    copy->id = interner_count(interner);
    if (size)
        memcpy(copy->bytes, key, size);
    vector_push(&interner->keys, copy);
    *slot = (struct interner_slot){hash, copy->id + 1};
    return copy->id;
}

uint32_t interner_add(struct interner *interner, const void *key, size_t size)
{
    return add_hashed(interner, (uint32_t)hash_bytes(key, size), key, size);
}

/* Where the key with this hash is most likely listed, or NULL. */
static struct interned **likely_place(const struct interner *interner, uint32_t hash)
{
    for (size_t at = hash;; at++) {
        const struct interner_slot *slot = &interner->slots[at & (interner->capacity - 1)];
        if (!slot->id_plus_one)
            return NULL;
        if (slot->hash == hash)
            return &interner->keys.items[slot->id_plus_one - 1];
    }
}

void interner_add_all(struct interner *interner, const struct interner_request *requests,
                      size_t count, uint32_t *ids)
{
    if (count && !interner->capacity)
        interner_grow(interner);
    uint32_t *hashes = ids; /* until each is replaced by its answer */
    for (size_t i = 0; i < count; i++) {
        hashes[i] = (uint32_t)hash_bytes(requests[i].key, requests[i].size);
        __builtin_prefetch(&interner->slots[hashes[i] & (interner->capacity - 1)]);
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(likely_place(interner, hashes[i]));
    for (size_t i = 0; i < count; i++) {
        struct interned **place = likely_place(interner, hashes[i]);
        if (place) {
            __builtin_prefetch(*place);
            __builtin_prefetch((const char *)*place + requests[i].size);
        }
    }
    for (size_t i = 0; i < count; i++)
        ids[i] = add_hashed(interner, hashes[i], requests[i].key, requests[i].size);
}

uint32_t interner_find(const struct interner *interner, const void *key, size_t size)
{
    if (!interner->capacity)
        return INTERNER_ABSENT;
    uint32_t hash = (uint32_t)hash_bytes(key, size);
    return interner_probe(interner, hash, key, size)->id_plus_one - 1;
}

const char *interner_text(struct interner *interner, const char *text)
{
    return text ? interner_key(interner, interner_add(interner, text, strlen(text) + 1)) : NULL;
}

void interner_free(struct interner *interner)
{
    free(interner->slots);
    vector_free(&interner->keys);
    arena_free(&interner->storage);
    *interner = (struct interner){0};
}
