/* Names in the kernel and its modules, from a kallsyms of the recorded kernel. */
#pragma once

#include "module/module.h"
#include "symbol/resolution.h"

struct kernel_symbolizer;

/* `kallsyms_path` is the user's choice, or NULL. It outlives the result. */
struct kernel_symbolizer *kernel_symbolizer_new(const char *kallsyms_path, bool recording)
    MUST_CHECK;
void kernel_symbolizer_free(struct kernel_symbolizer *symbolizer);

/* Any thread may call these two. The first reads /proc/kallsyms, once. */
void kernel_symbolizer_load_running(struct kernel_symbolizer *symbolizer);
void kernel_symbolizer_resolve(struct kernel_symbolizer *symbolizer, struct module *module,
                               uint64_t address, struct resolution *resolution);
