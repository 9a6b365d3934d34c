/*
 * Names for the modules of one recording: those stored in it, else those of a file that is proven
 * to be the one that was mapped. Any thread may resolve.
 */
#pragma once

#include "base/vector.h"
#include "module/module.h"
#include "symbol/resolution.h"

struct symbolizer;

struct symbol_options {
    const char *symfs;
    text_vector debug_directories;
    const char *kallsyms;
    bool stored_only;    /* no file is opened, and nobody is asked */
    bool recording;      /* the modules are this machine's, now; debuginfod is not asked */
    bool without_source; /* no lines and no inlined functions, which take far more memory */
};

/* `options` outlives it. */
struct symbolizer *symbolizer_new(const struct symbol_options *options) MUST_CHECK;
/* Free it before the modules that it was asked about. */
void symbolizer_free(struct symbolizer *symbolizer);

/* Starts to load the module's names beside other work, since they will be needed. */
void symbolizer_prefetch(struct symbolizer *symbolizer, struct module *module);

/* Not for anonymous memory, whose names depend on the process and the time: see jit_table.h. */
void symbolizer_resolve(struct symbolizer *symbolizer, struct module *module, uint64_t offset,
                        bool with_source, struct resolution *resolution);

struct unknown_advice symbolizer_advice(const struct symbolizer *symbolizer,
                                        enum unknown_reason reason);

/* Where the names that the recording stores are put. */
struct stored_symbols *symbolizer_stored(struct symbolizer *symbolizer);
