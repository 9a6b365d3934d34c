/* Many small allocations that are freed together. A zeroed arena is empty. */
#pragma once

#include "base/memory.h"

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left;
    size_t size; /* of all blocks */
};

/* Uninitialised, aligned to 8 bytes, and never moved. */
void *arena_allocate(struct arena *arena, size_t size) NEVER_NULL;
void *arena_zeroed(struct arena *arena, size_t size) NEVER_NULL;
/* The copy is followed by a NUL. */
void *arena_copy(struct arena *arena, const void *bytes, size_t size) NEVER_NULL;
char *arena_copy_text(struct arena *arena, const char *text) NEVER_NULL;
void arena_free(struct arena *arena);

#define arena_new(arena, type) ((type *)arena_zeroed((arena), sizeof(type)))
