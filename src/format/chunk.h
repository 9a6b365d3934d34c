/*
 * A run of input bytes that records borrow. It lives while it is held. The count is not atomic:
 * one thread holds and releases, and others may read the bytes meanwhile.
 */
#pragma once

#include "base/compiler.h"

struct chunk {
    size_t holds;
    void (*destroy)(struct chunk *chunk);
};

static inline void chunk_hold(struct chunk *chunk)
{
    chunk->holds++;
}

static inline void chunk_release(struct chunk *chunk)
{
    if (--chunk->holds == 0)
        chunk->destroy(chunk);
}

/* A chunk, held once, that frees `allocation` when it goes. */
struct chunk *chunk_adopt(void *allocation) MUST_CHECK;
