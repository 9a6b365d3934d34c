/*
 * Numbers distinct byte strings 0, 1, 2, .. in order of arrival, and keeps one copy of each. Use
 * the number to index a vector of values. A struct that serves as a key must have no padding. A
 * zeroed interner is empty. Several threads may read one, as long as none adds to it.
 */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

#define INTERNER_ABSENT UINT32_MAX

struct interned {
    uint32_t size;
    uint32_t id;
    char bytes[]; /* aligned to 8, and never moved */
};

struct interner {
    struct interner_slot *slots;
    size_t capacity;
    VECTOR(struct interned *) keys;
    struct arena storage;
};

/* A new key gets the number interner_count() had before the call. */
uint32_t interner_add(struct interner *interner, const void *key, size_t size);
/* The same for several keys. It waits for their cache misses together, and not one by one. */
struct interner_request {
    const void *key;
    size_t size;
};
void interner_add_all(struct interner *interner, const struct interner_request *requests,
                      size_t count, uint32_t *ids);
uint32_t interner_find(const struct interner *interner, const void *key, size_t size);
void interner_free(struct interner *interner);

/* The one copy of `text`, so that equal texts are equal pointers. NULL gives NULL. */
const char *interner_text(struct interner *interner, const char *text);

static inline uint32_t interner_count(const struct interner *interner)
{
    return (uint32_t)interner->keys.count;
}

static inline const void *interner_key(const struct interner *interner, uint32_t id)
{
    return interner->keys.items[id]->bytes;
}

static inline size_t interner_key_size(const struct interner *interner, uint32_t id)
{
    return interner->keys.items[id]->size;
}
