/* Takes hold of each file as it is mapped, and stores the names of what is sampled in it. */
#include <sys/mman.h>

#include "base/clock.h"
#include "engine/user_stack.h"
#include "module/held_files.h"
#include "record/annotator.h"
#include "record/name_store.h"

#define SWEEP_INTERVAL (500 * NS_PER_MS)

enum {
    KERNEL_FUNCTION_ALIGNMENT = 16
};

struct name_annotator {
    struct annotator annotator;
    struct session *session;
    struct features *features;
    struct held_files *files; /* the module table's */
    uint64_t vdso_number;
    uint64_t compat_vdso_number;
    uint64_t kernel_number;
    bool samples_kernel;
    bool keeps_raw_stacks;

    struct name_store store;
    uint64_t last_sweep;
};

static struct name_annotator *names_of(struct annotator *annotator)
{
    return container_of(annotator, struct name_annotator, annotator);
}

static bool maps_code_of_file(const struct mmap_record *map)
{
    return map->protection & PROT_EXEC && map->path[0] == '/' && map->path[1] != '/';
}

static void bind_mapping(struct name_annotator *names, const struct mmap_record *map, uint64_t time,
                         struct buffer *out)
{
    struct mapping_binding binding = {.pid = map->pid, .time = time, .start = map->start};
    if ((map->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL) {
        bool is_image = strstr(map->path, "[kernel.kallsyms]") != NULL;
        binding.file_number = is_image ? names->kernel_number : held_files_new_number(names->files);
    } else if (!strcmp(map->path, "[vdso]")) {
        binding.file_number =
            map->start > UINT32_MAX ? names->vdso_number : names->compat_vdso_number;
    } else if (maps_code_of_file(map)) {
        const struct module_facts facts = {
            .path = map->path,
            .major = map->major,
            .minor = map->minor,
            .inode = map->inode,
            .generation = map->generation,
            .pid = map->pid,
            .time = time,
            .start = map->start,
            .size = map->size,
        };
        binding.why_not = held_files_capture(names->files, &facts, map->tid, &binding.file_number);
    } else {
        return;
    }
    name_binding_encode(out, binding);
}

/* False for a thread's FORK or EXIT. */
static bool decode_process_record(const struct record *record, struct task_record *task)
{
    return task_record_decode(record, task) && task->pid > 0 && task->pid == task->tid;
}

static void drained(struct annotator *annotator, const struct record *record,
                    const struct stamp *stamp, struct buffer *out)
{
    struct name_annotator *names = names_of(annotator);
    struct mmap_record map;
    struct task_record task;
    struct comm_record comm;
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        if (mmap_record_decode(record, &map))
            bind_mapping(names, &map, stamp->time, out);
        break;
    case PERF_RECORD_FORK:
        if (decode_process_record(record, &task))
            task_roots_note_fork(held_files_roots(names->files), task.pid, task.parent_pid);
        break;
    case PERF_RECORD_COMM:
        if (comm_record_decode(record, &comm) && comm.exec)
            task_roots_observe(held_files_roots(names->files), comm.pid);
        break;
    default:
        break;
    }
}

static void prepare_mapping(struct name_annotator *names, const struct record *record,
                            struct buffer *out)
{
    struct mmap_record map;
    bool in_kernel = record_cpu_mode(record) == PERF_RECORD_MISC_KERNEL;
    if (!(in_kernel ? names->samples_kernel : names->keeps_raw_stacks) ||
        !mmap_record_decode(record, &map))
        return;
    const struct task_view *task = task_table_view(names->session->tasks, map.pid, map.tid);
    const struct mapping *mapping =
        address_space_find(in_kernel ? task->kernel : task->user, map.start);
    if (!mapping)
        return;
    if (in_kernel)
        symbolizer_prefetch(names->session->symbolizer, mapping->module);
    else /* Whoever unwinds the raw stacks must be able to prove every file. */
        name_store_describe(&names->store, mapping->module, out);
}

static void applied(struct annotator *annotator, const struct record *record, UNUSED uint64_t time,
                    struct buffer *out)
{
    struct name_annotator *names = names_of(annotator);
    struct task_record exit;
    /* Not when it is drained: naming its samples may need debug files, however far behind. */
    if (record->type == PERF_RECORD_EXIT && decode_process_record(record, &exit))
        task_roots_note_exit(held_files_roots(names->files), exit.pid);
    else if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
        prepare_mapping(names, record, out);
}

static void sampled(struct annotator *annotator, const struct annotated_sample *sample,
                    struct buffer *out)
{
    struct name_store *store = &names_of(annotator)->store;
    for (size_t i = 0; i < sample->frame_count; i++) {
        const struct annotated_frame *frame = &sample->frames[i];
        if (!frame->mapping)
            continue;
        struct module *module = frame->mapping->module;
        uint64_t offset = mapping_offset(frame->mapping, frame->address);
        name_store_add(store, module, offset, sample->sample->stamp.time, out);
        /* What looks like a return address may be where an interrupted function starts. */
        bool in_kernel =
            module->facts.kind == MODULE_KERNEL || module->facts.kind == MODULE_KERNEL_MODULE;
        if (in_kernel && (frame->address + 1) % KERNEL_FUNCTION_ALIGNMENT == 0)
            name_store_add(store, module, offset + 1, sample->sample->stamp.time, out);
    }
}

static void round_ended(struct annotator *annotator, bool last, struct buffer *out)
{
    struct name_annotator *names = names_of(annotator);
    name_store_flush(&names->store, out);
    if (last)
        name_build_ids_publish(&names->store.build_ids, names->features);
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (now - names->last_sweep < SWEEP_INTERVAL)
        return;
    names->last_sweep = now;
    module_table_collect(names->session->modules);
    held_files_sweep(names->files, now);
}

static void output_restarted(struct annotator *annotator, UNUSED struct buffer *out)
{
    struct name_annotator *names = names_of(annotator);
    name_store_restart(&names->store);
    name_build_ids_publish(&names->store.build_ids, names->features);
}

static void destroy(struct annotator *annotator)
{
    struct name_annotator *names = names_of(annotator);
    name_store_free(&names->store);
    name_build_ids_publish(&names->store.build_ids, names->features);
    free(names);
}

struct annotator *name_annotator_new(const struct annotator_context *context)
{
    static const struct annotator_hooks hooks = {
        .drained = drained,
        .applied = applied,
        .sampled = sampled,
        .round_ended = round_ended,
        .output_restarted = output_restarted,
        .destroy = destroy,
    };
    struct name_annotator *names = NEW(struct name_annotator);
    names->annotator.hooks = &hooks;
    names->session = context->session;
    names->features = context->features;
    names->store.symbolizer = context->session->symbolizer;
    names->files = held_files_new();
    module_table_adopt_files(context->session->modules, names->files);
    names->kernel_number = held_files_new_number(names->files);
    names->vdso_number = held_files_new_number(names->files);
    names->compat_vdso_number = held_files_new_number(names->files);
    vector_for_each(event, &context->session->events->events) {
        names->samples_kernel |= !event_is_dummy(*event) && !(*event)->attr.exclude_kernel;
        names->keeps_raw_stacks |= event_has_raw_stacks(*event);
    }
    return &names->annotator;
}
