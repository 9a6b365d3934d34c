#include "format/chunk.h"

#include "base/memory.h"

struct adopted_chunk {
    struct chunk chunk;
    void *allocation;
};

static void destroy_adopted(struct chunk *chunk)
{
    struct adopted_chunk *adopted = container_of(chunk, struct adopted_chunk, chunk);
    free(adopted->allocation);
    free(adopted);
}

struct chunk *chunk_adopt(void *allocation)
{
    struct adopted_chunk *adopted = NEW(struct adopted_chunk);
    adopted->chunk = (struct chunk){.holds = 1, .destroy = destroy_adopted};
    adopted->allocation = allocation;
    return &adopted->chunk;
}
