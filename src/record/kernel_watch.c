#include "record/kernel_watch.h"

#include <sys/mman.h>

static void feed_map(struct feed *feed, const struct kernel_range *range, uint64_t offset,
                     const char *path)
{
    struct record_encoder encoder = feed_encoder(feed, 0, 0);
    mmap_record_encode(&encoder, &(struct mmap_record){.misc = PERF_RECORD_MISC_KERNEL,
                                                       .pid = -1,
                                                       .start = range->start,
                                                       .size = range->size,
                                                       .file_offset = offset,
                                                       .protection = PROT_EXEC,
                                                       .path = path});
    feed_add_made(feed);
}

static void feed_module(struct feed *feed, const struct kernel_range *module)
{
    AUTO_FREE char *name = xasprintf("[%s]", module->name);
    feed_map(feed, module, 0, name);
}

static void feed_symbol(struct feed *feed, const struct ksymbol_record *symbol)
{
    struct record_encoder encoder = feed_encoder(feed, 0, 0);
    ksymbol_record_encode(&encoder, symbol);
    feed_add_made(feed);
}

void kernel_watch_begin(struct kernel_watch *watch)
{
    const struct kernel_maps *maps = &watch->fed;
    watch->begun = true;
    kernel_maps_read(&watch->fed);

    AUTO_FREE char *kernel = xasprintf("[kernel.kallsyms]%s", maps->text.name);
    feed_map(watch->feed, &maps->text, maps->text.start, kernel);
    vector_for_each(module, &maps->modules)
        feed_module(watch->feed, module);
    vector_for_each(function, &maps->bpf_functions)
        feed_symbol(watch->feed, &(struct ksymbol_record){.address = function->start,
                                                          .size = (uint32_t)function->size,
                                                          .type = PERF_RECORD_KSYMBOL_TYPE_BPF,
                                                          .name = function->name});
}

void kernel_watch_free(struct kernel_watch *watch)
{
    kernel_maps_free(&watch->fed);
}

void kernel_watch_symbol(struct kernel_watch *watch, const struct record *record)
{
    struct ksymbol_record symbol;
    if (watch->begun && ksymbol_record_decode(record, &symbol))
        feed_symbol(watch->feed, &symbol);
}

void kernel_watch_follow_modules(struct kernel_watch *watch)
{
    if (!watch->begun)
        return;
    struct kernel_maps now = {0};
    kernel_maps_read_modules(&now);
    vector_for_each(module, &now.modules) {
        if (!kernel_maps_has_module(&watch->fed, module))
            feed_module(watch->feed, module);
    }
    kernel_maps_free(&watch->fed);
    watch->fed = now;
}
