#include "task/address_space.h"

enum {
    MAX_BLOCK_MAPPINGS = 256
};

/* Never empty while a space has it. It holds the modules of its mappings. */
struct mapping_block {
    size_t holds;
    VECTOR(struct mapping) mappings;
};

struct position {
    size_t block;
    size_t index;
};

static struct mapping_block *block_copy(const struct mapping *mappings, size_t count)
{
    struct mapping_block *block = NEW(struct mapping_block);
    block->holds = 1;
    vector_reserve(&block->mappings, count + 1);
    for (size_t i = 0; i < count; i++) {
        mappings[i].module->holds++;
        vector_push(&block->mappings, mappings[i]);
    }
    return block;
}

static void block_release(struct mapping_block *block)
{
    if (--block->holds)
        return;
    vector_for_each(mapping, &block->mappings)
        mapping->module->holds--;
    vector_free(&block->mappings);
    free(block);
}

struct address_space *address_space_new(void)
{
    struct address_space *space = NEW(struct address_space);
    space->holds = 1;
    return space;
}

void address_space_release(struct address_space *space)
{
    if (--space->holds)
        return;
    vector_for_each(block, &space->blocks)
        block_release(*block);
    vector_free(&space->blocks);
    free(space);
}

/* Of the first mapping that ends after `address`; past the last block if there is none. */
static struct position locate(const struct address_space *space, uint64_t address)
{
    struct position at = {0};
    at.block = COUNT_LEADING(i, space->blocks.count,
                             vector_last(&space->blocks.items[i]->mappings).end <= address);
    if (at.block == space->blocks.count)
        return at;
    const struct mapping_block *block = space->blocks.items[at.block];
    at.index = COUNT_LEADING(i, block->mappings.count, block->mappings.items[i].end <= address);
    return at;
}

const struct mapping *address_space_next(const struct address_space *space, uint64_t address)
{
    struct position at = locate(space, address);
    if (at.block == space->blocks.count)
        return NULL;
    return &space->blocks.items[at.block]->mappings.items[at.index];
}

static struct mapping_block *own_block(struct address_space *space, size_t index)
{
    struct mapping_block *block = space->blocks.items[index];
    if (block->holds > 1) {
        space->blocks.items[index] = block_copy(block->mappings.items, block->mappings.count);
        block->holds--;
    }
    return space->blocks.items[index];
}

static void split_block(struct address_space *space, size_t index)
{
    struct mapping_block *whole = space->blocks.items[index];
    size_t half = whole->mappings.count / 2;
    space->blocks.items[index] = block_copy(whole->mappings.items, half);
    vector_insert(&space->blocks, index + 1,
                  block_copy(whole->mappings.items + half, whole->mappings.count - half));
    block_release(whole);
}

/* Nothing overlaps `mapping`. */
static void insert_mapping(struct address_space *space, struct mapping mapping)
{
    if (!space->blocks.count) {
        vector_push(&space->blocks, block_copy(&mapping, 1));
        return;
    }
    struct position at = locate(space, mapping.start);
    if (at.block == space->blocks.count)
        at = (struct position){at.block - 1, vector_last(&space->blocks)->mappings.count};
    struct mapping_block *block = own_block(space, at.block);
    mapping.module->holds++;
    vector_insert(&block->mappings, at.index, mapping);
    if (block->mappings.count > MAX_BLOCK_MAPPINGS)
        split_block(space, at.block);
}

static void remove_mapping(struct address_space *space, uint64_t start)
{
    struct position at = locate(space, start);
    struct mapping_block *block = own_block(space, at.block);
    block->mappings.items[at.index].module->holds--;
    vector_remove(&block->mappings, at.index);
    if (!block->mappings.count) {
        block_release(block);
        vector_remove(&space->blocks, at.block);
    }
}

static void make_hole(struct address_space *space, uint64_t start, uint64_t end)
{
    for (const struct mapping *next;
         (next = address_space_next(space, start)) && next->start < end;) {
        struct mapping below = *next, above = *next;
        remove_mapping(space, below.start);
        if (below.start < start) {
            below.end = start;
            insert_mapping(space, below);
        }
        if (above.end > end) {
            above.file_offset += end - above.start;
            above.start = end;
            insert_mapping(space, above);
        }
    }
}

static struct address_space *address_space_copy(const struct address_space *space)
{
    struct address_space *copy = address_space_new();
    vector_reserve(&copy->blocks, space->blocks.count);
    vector_for_each(block, &space->blocks) {
        (*block)->holds++;
        vector_push(&copy->blocks, *block);
    }
    return copy;
}

void address_space_map(struct address_space **space, const struct mapping *mapping, uint64_t new_id)
{
    if (mapping->start >= mapping->end)
        return;
    if ((*space)->holds > 1) {
        (*space)->holds--;
        *space = address_space_copy(*space);
    }
    (*space)->id = new_id;
    make_hole(*space, mapping->start, mapping->end);
    if (mapping->module)
        insert_mapping(*space, *mapping);
}
