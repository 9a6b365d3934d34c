/*
 * Writes the name of each sampled address into the recording, once for each output. Only the thread
 * that writes calls these.
 */
#pragma once

#include "base/buffer.h"
#include "module/module_table.h"
#include "record/name_build_ids.h"
#include "symbol/symbolizer.h"

/* Set the first field, and leave the rest zero. */
struct name_store {
    struct symbolizer *symbolizer;
    uint64_t output;                  /* counts restarts */
    VECTOR(struct module *) in_round; /* held until their entries are flushed */
    struct name_build_ids build_ids;
};

/* Says what the module's file is, even if it is never sampled. */
void name_store_describe(struct name_store *store, struct module *module, struct buffer *out);
/* `time` is that of the sample. Most of what it gives waits for the flush. */
void name_store_add(struct name_store *store, struct module *module, uint64_t offset, uint64_t time,
                    struct buffer *out);
void name_store_flush(struct name_store *store, struct buffer *out);

/* From here on, nothing counts as written. */
void name_store_restart(struct name_store *store);
void name_store_free(struct name_store *store);

/* Any thread. It goes ahead of its mmap record, and is left out if it says nothing. */
void name_binding_encode(struct buffer *out, struct mapping_binding binding);
