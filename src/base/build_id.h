/* The GNU build id of a file. Two files that differ only in their symbol names can share one. */
#pragma once

#include <string.h>

#include "base/compiler.h"

enum {
    BUILD_ID_MAX_SIZE = 63,
    BUILD_ID_PERF_SIZE = 20, /* perf and the kernel keep no more than this */
};

/* Zeroed if there is none. */
struct build_id {
    uint8_t size;
    uint8_t bytes[BUILD_ID_MAX_SIZE];
};

static inline struct build_id build_id_from(const void *bytes, size_t size)
{
    struct build_id id = {.size = (uint8_t)MIN(size, (size_t)BUILD_ID_MAX_SIZE)};
    memcpy(id.bytes, bytes, id.size);
    return id;
}

/* Allows for a `recorded` id that perf cut or padded to 20 bytes. Two absent ids do not match. */
static inline bool build_id_matches(const struct build_id *recorded, const struct build_id *actual)
{
    if (!recorded->size || !actual->size)
        return false;
    bool comparable = recorded->size == actual->size || recorded->size == BUILD_ID_PERF_SIZE;
    return comparable && !memcmp(recorded->bytes, actual->bytes, recorded->size);
}
