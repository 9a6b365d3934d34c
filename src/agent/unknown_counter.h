/* An annotator that counts the samples whose function has no name. JIT code is left out. */
#pragma once

#include <stdatomic.h>

#include "record/annotator.h"

struct unknown_counter {
    struct annotator annotator;
    struct symbolizer *symbolizer;
    _Atomic uint64_t count; /* any thread may read it */
};

/* A recorder's `observer_new`. `counter` is zeroed, and outlives the recorder. */
struct annotator *unknown_counter_attach(const struct annotator_context *context, void *counter);
