/* What every source of names gives. The name lasts as long as its source. */
#pragma once

#include <stdint.h>

struct function {
    const char *name;
    uint64_t start;
    uint64_t size;
};
