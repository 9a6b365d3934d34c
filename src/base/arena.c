#include "base/arena.h"

#include <string.h>

enum {
    SMALLEST_BLOCK = 512
};

struct arena_block {
    struct arena_block *previous;
    char bytes[];
};

static void arena_add_block(struct arena *arena, size_t wanted)
{
    size_t usual = MIN(arena->size + SMALLEST_BLOCK, HUGE_PAGE_SIZE - sizeof(struct arena_block));
    size_t size = MAX(wanted, usual);
    struct arena_block *block = xmalloc_dense(sizeof(*block) + size);
    block->previous = arena->blocks;
    arena->blocks = block;
    arena->next = block->bytes;
    arena->left = size;
    arena->size += size;
}

void *arena_allocate(struct arena *arena, size_t size)
{
    size = align_up(size ? size : 1, 8);
    if (size > arena->left)
        arena_add_block(arena, size);
    void *allocation = arena->next;
    arena->next += size;
    arena->left -= size;
    return allocation;
}

void *arena_zeroed(struct arena *arena, size_t size)
{
    return memset(arena_allocate(arena, size), 0, size);
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    char *copy = arena_allocate(arena, size + 1);
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

char *arena_copy_text(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text));
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->previous;
        free(block);
    }
    *arena = (struct arena){0};
}
