/* What a process had mapped. Once a view shows it, it never changes, so any thread may search it.
 */
#pragma once

#include "base/vector.h"
#include "module/module.h"

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    struct module *module;
};

struct address_space {
    uint64_t id; /* never reused, so that it can key a cache */
    size_t holds;
    VECTOR(struct mapping) mappings; /* sorted, and apart */
};

/* NULL if nothing is mapped there. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);

static inline uint64_t mapping_offset(const struct mapping *mapping, uint64_t address)
{
    if (!module_has_file_offsets(mapping->module))
        return address;
    return address - mapping->start + mapping->file_offset;
}

void address_space_release(struct address_space *space);
