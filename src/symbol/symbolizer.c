#include "symbol/symbolizer.h"

#include "base/id_map.h"
#include "base/queue.h"
#include "base/text.h"
#include "symbol/file_symbols.h"
#include "symbol/stored_symbols.h"
#include "symbol/symbolizer_kernel.h"

enum {
    RECORDER_DWARF_LIMIT = 24 << 20
};

struct symbolizer {
    const struct symbol_options *options;
    struct stored_symbols *stored;
    struct kernel_symbolizer *kernel;

    pthread_mutex_t prefetch_lock; /* guards the next three */
    struct id_map prefetched;
    bool prefetching;
    pthread_t prefetcher;
    struct queue prefetch_queue;
};

/* What a module's file, or its debug file alone, gives. */
struct loaded_symbols {
    struct file_symbols *symbols; /* NULL if there is neither */
    enum unknown_reason why_not;
    const struct elf_segment *segments;
    size_t segment_count;
};

struct symbolizer *symbolizer_new(const struct symbol_options *options)
{
    struct symbolizer *symbolizer = NEW(struct symbolizer);
    symbolizer->options = options;
    symbolizer->stored = stored_symbols_new();
    symbolizer->kernel = kernel_symbolizer_new(options->kallsyms, options->recording);
    pthread_mutex_init(&symbolizer->prefetch_lock, NULL);
    queue_init(&symbolizer->prefetch_queue);
    return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    while (queue_try_pop(&symbolizer->prefetch_queue)) {
    }
    queue_close(&symbolizer->prefetch_queue);
    if (symbolizer->prefetching)
        pthread_join(symbolizer->prefetcher, NULL);
    queue_destroy(&symbolizer->prefetch_queue);
    id_map_free(&symbolizer->prefetched);
    pthread_mutex_destroy(&symbolizer->prefetch_lock);
    kernel_symbolizer_free(symbolizer->kernel);
    stored_symbols_free(symbolizer->stored);
    free(symbolizer);
}

struct stored_symbols *symbolizer_stored(struct symbolizer *symbolizer)
{
    return symbolizer->stored;
}

struct unknown_advice symbolizer_advice(const struct symbolizer *symbolizer,
                                        enum unknown_reason reason)
{
    return unknown_reason_advice(reason, !symbolizer->options->stored_only);
}

static int open_in_task_root(void *module, const char *path)
{
    return module_open_in_task_root(module, path);
}

static void *load_symbols(struct module *module, void *context)
{
    const struct symbol_options *options = ((const struct symbolizer *)context)->options;
    const struct file_description *description = module_description(module);
    struct loaded_symbols *loaded = NEW(struct loaded_symbols);
    struct elf_file *file = module_elf(module, &loaded->why_not);
    if (file) {
        loaded->segment_count = elf_file_segments(file, &loaded->segments);
    } else if (description && description->build_id.size) {
        loaded->segments = description->segments;
        loaded->segment_count = description->segment_count;
    } else {
        return loaded;
    }
    const struct debug_search search = {
        .path = module->facts.path,
        .build_id = module_build_id(module),
        .open_in_task_root = open_in_task_root,
        .context = module,
        .symfs = options->symfs,
        .debug_directories = &options->debug_directories,
        .ask_debuginfod = !options->recording,
        .dwarf_limit = options->recording ? RECORDER_DWARF_LIMIT : 0,
    };
    loaded->symbols = file_symbols_load(file, &search);
    if (!loaded->symbols && !loaded->why_not)
        loaded->why_not = UNKNOWN_FILE_UNREADABLE;
    return loaded;
}

static void free_symbols(void *made)
{
    struct loaded_symbols *loaded = made;
    if (loaded->symbols)
        file_symbols_free(loaded->symbols);
    free(loaded);
}

/* Segments can share a page of the file, so one that is code comes first. */
static const struct elf_segment *find_segment(const struct loaded_symbols *loaded, uint64_t offset)
{
    const struct elf_segment *found = NULL;
    for (size_t i = 0; i < loaded->segment_count && !(found && found->executable); i++)
        if (offset - loaded->segments[i].offset < loaded->segments[i].file_size)
            found = &loaded->segments[i];
    return found;
}

static void resolve_in_file(struct symbolizer *symbolizer, struct module *module, uint64_t offset,
                            bool with_source, struct resolution *resolution)
{
    static const struct module_slot_maker maker = {load_symbols, free_symbols};
    const struct loaded_symbols *loaded =
        module_slot_get(module, MODULE_SLOT_SYMBOLS, &maker, symbolizer);
    const struct elf_segment *segment = find_segment(loaded, offset);
    if (!loaded->symbols || !segment) {
        resolution_set_unknown(resolution, loaded->symbols ? UNKNOWN_NO_SYMBOL : loaded->why_not);
        return;
    }
    uint64_t bias = segment->address - segment->offset;
    file_symbols_resolve(loaded->symbols, offset + bias, with_source, resolution);
    if (resolution->function_start || resolution->function_size)
        resolution->function_start -= bias;
}

static void resolve_afresh(struct symbolizer *symbolizer, struct module *module, uint64_t offset,
                           bool with_source, struct resolution *resolution)
{
    if (module->facts.guest) {
        resolution_set_unknown(resolution, UNKNOWN_GUEST);
    } else if (symbolizer->options->stored_only && module->facts.kind != MODULE_KERNEL_SYMBOL) {
        resolution_set_unknown(resolution, UNKNOWN_NOT_STORED);
    } else if (module_has_file_offsets(module)) {
        resolve_in_file(symbolizer, module, offset, with_source, resolution);
    } else if (module->facts.kind == MODULE_KERNEL_SYMBOL) {
        resolution_set_unknown(resolution, UNKNOWN_NONE);
        resolution->function_start = module->facts.start;
        resolution->function_size = module->facts.size;
        resolution->frames[0].name = module->path;
    } else if (module->facts.kind == MODULE_ANONYMOUS) {
        resolution_set_unknown(resolution, UNKNOWN_NOT_A_FILE);
    } else {
        kernel_symbolizer_resolve(symbolizer->kernel, module, offset, resolution);
    }
}

static const char *function_name(const struct resolution *resolution)
{
    return resolution->frames[resolution->frame_count - 1].name;
}

/* A debug file that turns up later may add to what was stored, but never overrules it. */
static bool improves(const struct resolution *fresh, const struct resolution *stored)
{
    if (stored->why_unknown == UNKNOWN_NOT_STORED)
        return !fresh->why_unknown || fresh->function_size;
    if (stored->why_unknown)
        return !fresh->why_unknown;
    return text_equal(function_name(fresh), function_name(stored));
}

void symbolizer_resolve(struct symbolizer *symbolizer, struct module *module, uint64_t offset,
                        bool with_source, struct resolution *resolution)
{
    with_source &= !symbolizer->options->without_source;
    struct stored_file *stored = stored_symbols_find_file(symbolizer->stored, module->file_number);
    if (!stored) {
        resolve_afresh(symbolizer, module, offset, with_source, resolution);
        return;
    }
    const struct file_description *description = module_description(module);
    if (description && description->why_unread) {
        resolution_set_unknown(resolution, description->why_unread);
        return;
    }
    stored_file_resolve(stored, offset, with_source, resolution);
    bool lacks_source =
        with_source && module->facts.kind == MODULE_FILE && !stored_file_has_source(stored);
    if (symbolizer->options->stored_only || (!resolution->why_unknown && !lacks_source))
        return;
    struct resolution fresh;
    resolve_afresh(symbolizer, module, offset, with_source, &fresh);
    if (improves(&fresh, resolution))
        *resolution = fresh;
}

/* The recorder frees modules as it goes, so it queues the symbolizer itself to mean the kernel. */
static void *run_prefetcher(void *context)
{
    struct symbolizer *symbolizer = context;
    struct resolution unused;
    for (void *wanted; (wanted = queue_pop(&symbolizer->prefetch_queue));) {
        if (wanted == symbolizer)
            kernel_symbolizer_load_running(symbolizer->kernel);
        else
            resolve_afresh(symbolizer, wanted, 0, false, &unused);
    }
    return NULL;
}

void symbolizer_prefetch(struct symbolizer *symbolizer, struct module *module)
{
    bool recording = symbolizer->options->recording;
    if (symbolizer->options->stored_only ||
        (recording ? module->facts.kind != MODULE_KERNEL : module->file_number != 0))
        return;
    pthread_mutex_lock(&symbolizer->prefetch_lock);
    if (!id_map_put(&symbolizer->prefetched, recording ? 0 : module->id, module)) {
        if (!symbolizer->prefetching)
            symbolizer->prefetching =
                !pthread_create(&symbolizer->prefetcher, NULL, run_prefetcher, symbolizer);
        queue_push(&symbolizer->prefetch_queue, recording ? (void *)symbolizer : module);
    }
    pthread_mutex_unlock(&symbolizer->prefetch_lock);
}
