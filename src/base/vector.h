/* A growing array of any type. A zeroed one is empty. Growth moves the items. */
#pragma once

#include <string.h>

#include "base/memory.h"

#define VECTOR(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

typedef VECTOR(const char *) text_vector;
typedef VECTOR(int) int_vector;
typedef VECTOR(uint32_t) u32_vector;
typedef VECTOR(uint64_t) u64_vector;

#define vector_item_size(vector) sizeof(__typeof__((vector)->items[0]))

/* Makes room for `wanted` items in all. */
#define vector_reserve(vector, wanted)                                                          \
    ((size_t)(wanted) > (vector)->capacity                                                      \
         ? (void)((vector)->items = vector_grow((vector)->items, &(vector)->capacity, (wanted), \
                                                vector_item_size(vector)))                      \
         : (void)0)

/* Gives back the room that it does not use. */
#define vector_shrink(vector)                                                              \
    ((vector)->capacity > (vector)->count                                                  \
         ? (void)((vector)->items =                                                        \
                      xreallocarray((vector)->items, (vector)->capacity = (vector)->count, \
                                    vector_item_size(vector)))                             \
         : (void)0)

/* The value may be a compound literal, and may be read from the vector itself. */
#define vector_push(vector, ...)                                \
    do {                                                        \
        __typeof__((vector)->items[0]) pushed_ = (__VA_ARGS__); \
        vector_reserve(vector, (vector)->count + 1);            \
        (vector)->items[(vector)->count++] = pushed_;           \
    } while (0)

/* Grows the vector to at least `wanted` items, with the new ones zeroed. */
#define vector_extend_to(vector, wanted)                                    \
    do {                                                                    \
        size_t wanted_ = (wanted);                                          \
        if (wanted_ > (vector)->count) {                                    \
            vector_reserve(vector, wanted_);                                \
            memset((vector)->items + (vector)->count, 0,                    \
                   (wanted_ - (vector)->count) * vector_item_size(vector)); \
            (vector)->count = wanted_;                                      \
        }                                                                   \
    } while (0)

#define vector_insert(vector, index, ...)                                  \
    do {                                                                   \
        __typeof__((vector)->items[0]) inserted_ = (__VA_ARGS__);          \
        vector_reserve(vector, (vector)->count + 1);                       \
        memmove((vector)->items + (index) + 1, (vector)->items + (index),  \
                ((vector)->count++ - (index)) * vector_item_size(vector)); \
        (vector)->items[index] = inserted_;                                \
    } while (0)

/* Removes `removed` items from `index` on, and keeps the order of the rest. */
#define vector_remove_run(vector, index, removed)                                    \
    do {                                                                             \
        size_t removed_ = (removed);                                                 \
        (vector)->count -= removed_;                                                 \
        if ((vector)->count > (index))                                               \
            memmove((vector)->items + (index), (vector)->items + (index) + removed_, \
                    ((vector)->count - (index)) * vector_item_size(vector));         \
    } while (0)

#define vector_remove(vector, index) vector_remove_run(vector, index, 1)

#define vector_last(vector) ((vector)->items[(vector)->count - 1])

/* `item` points at each item in turn. */
#define vector_for_each(item, vector)                            \
    for (__typeof__((vector)->items[0]) *item = (vector)->items; \
         (vector)->count && item < (vector)->items + (vector)->count; item++)

#define vector_sort(vector, compare)                                                    \
    ((vector)->count > 1                                                                \
         ? qsort((vector)->items, (vector)->count, vector_item_size(vector), (compare)) \
         : (void)0)

#define vector_sort_with(vector, compare, context)                                             \
    ((vector)->count > 1 ? qsort_r((vector)->items, (vector)->count, vector_item_size(vector), \
                                   (compare), (context))                                       \
                         : (void)0)

/*
 * A binary search. `test` reads the variable named by `index`, and holds for some first of `count`
 * items and for none after those. Gives how many they are.
 */
#define COUNT_LEADING(index, count, test)             \
    ({                                                \
        size_t low_ = 0;                              \
        for (size_t high_ = (count); low_ < high_;) { \
            size_t index = low_ + (high_ - low_) / 2; \
            if (test)                                 \
                low_ = (index) + 1;                   \
            else                                      \
                high_ = (index);                      \
        }                                             \
        low_;                                         \
    })

/* Takes the address of any vector, so `CLEANUP(vector_free)` works too. It leaves it empty. */
static inline void vector_free(void *vector)
{
    VECTOR(void) any;
    memcpy(&any, vector, sizeof(any));
    free(any.items);
    memset(vector, 0, sizeof(any));
}

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size) NEVER_NULL;
