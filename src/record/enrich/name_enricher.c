/* Takes hold of each file as it is mapped, and stores the names of what is sampled in it. */
#include <sys/mman.h>

#include "base/clock.h"
#include "engine/session/mappings.h"
#include "engine/session/user_stack.h"
#include "module/held_files.h"
#include "module/module_name.h"
#include "record/enrich/enricher.h"
#include "record/enrich/name_store.h"

#define SWEEP_INTERVAL (500 * NS_PER_MS)
#define LONGEST_FORESIGHT (3 * NS_PER_SECOND)
#define LONGEST_SWEEP_DELAY (30 * NS_PER_SECOND)

struct name_enricher {
    struct enricher enricher;
    const struct enricher_context *context;
    struct session *session;
    struct features *features;
    struct held_files *files;           /* the module table's */
    struct runtime_processes *runtimes; /* may be NULL */
    uint64_t vdso_number;
    uint64_t compat_vdso_number;
    uint64_t kernel_number;
    bool samples_kernel;
    bool keeps_raw_stacks;

    struct name_store store;
    bool recording_ended;
    uint64_t last_sweep;
    uint64_t applied_until; /* the time of the latest record */
};

static struct name_enricher *names_of(struct enricher *enricher)
{
    return container_of(enricher, struct name_enricher, enricher);
}

static bool maps_code_of_file(const struct mmap_record *map)
{
    return map->protection & PROT_EXEC && map->path[0] == '/' && map->path[1] != '/' &&
           !mmap_record_is_jit_code(map);
}

/* A file can be unmapped, written anew and mapped again without any change in its times. */
static enum unknown_reason capture(struct name_enricher *names, const struct task_event *event,
                                   const struct module_facts *facts, uint64_t *number)
{
    const struct mmap_record *map = &event->map;
    const struct enricher_context *context = names->context;
    enum unknown_reason why_not =
        held_files_capture(names->files, facts, map->tid, event->share, number);
    uint64_t certain =
        why_not || !facts->time ? 0 : held_files_certain_since(names->files, *number);
    if (certain <= facts->time ||
        context->mapping_lasted(context->drain, map, facts->time, certain))
        return why_not;
    held_files_release(names->files, held_files_claim(names->files, *number));
    *number = 0;
    return UNKNOWN_FILE_MISSED;
}

/* Returns the number of the file that it holds for the mapping, or 0. */
static uint64_t bind_mapping(struct name_enricher *names, const struct task_event *event,
                             struct buffer *out)
{
    const struct mmap_record *map = &event->map;
    uint64_t time = event->stamp.time;
    struct mapping_binding binding = {.pid = map->pid, .time = time, .start = map->start};
    if ((map->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL &&
        !placeholder_reason(map->path)) {
        bool is_image = strstr(map->path, "[kernel.kallsyms]") != NULL;
        binding.file_number = is_image ? names->kernel_number : held_files_new_number(names->files);
    } else if (!strcmp(map->path, "[vdso]")) {
        binding.file_number =
            map->start > UINT32_MAX ? names->vdso_number : names->compat_vdso_number;
    } else if (maps_code_of_file(map)) {
        const struct module_facts facts = mapping_facts_of(&event->map, event->stamp.time);
        binding.why_not = capture(names, event, &facts, &binding.file_number);
    } else {
        return 0;
    }
    name_binding_encode(out, binding);
    return maps_code_of_file(map) ? binding.file_number : 0;
}

static void drained(struct enricher *enricher, const struct task_event *event, struct buffer *out)
{
    struct name_enricher *names = names_of(enricher);
    uint64_t file_number = 0;
    if (event->kind == TASK_MAP)
        file_number = bind_mapping(names, event, out);
    else if (event->kind == TASK_FORK && task_event_is_of_process(event))
        task_roots_note_fork(held_files_roots(names->files), event->pid, event->life.parent_pid,
                             event->share);
    else if (event->kind == TASK_EXEC)
        task_roots_observe(held_files_roots(names->files), event->pid, event->share);
    if (names->runtimes)
        runtime_processes_note(names->runtimes, event, file_number);
}

static void foreseen(struct enricher *enricher, const struct task_event *event)
{
    if (event->kind != TASK_MAP || !maps_code_of_file(&event->map))
        return;
    const struct module_facts facts = mapping_facts_of(&event->map, event->stamp.time);
    foreseen_files_add(held_files_foreseen(names_of(enricher)->files), &facts);
}

static void prepare_mapping(struct name_enricher *names, const struct task_event *event,
                            struct buffer *out)
{
    bool in_kernel = record_cpu_mode(event->record) == PERF_RECORD_MISC_KERNEL;
    if (!(in_kernel ? names->samples_kernel : names->keeps_raw_stacks))
        return;
    const struct task_view *task = task_table_view(names->session->tasks, event->pid, event->tid);
    const struct mapping *mapping =
        address_space_find(in_kernel ? task->kernel : task->user, event->map.start);
    if (!mapping)
        return;
    if (in_kernel)
        symbolizer_prefetch(names->session->symbolizer, mapping->module);
    else /* Whoever unwinds the raw stacks must be able to prove every file. */
        name_store_describe(&names->store, mapping->module, out);
}

static void applied(struct enricher *enricher, const struct task_event *event, struct buffer *out)
{
    struct name_enricher *names = names_of(enricher);
    names->applied_until = MAX(names->applied_until, event->stamp.time);
    /* Not when it is drained: naming its samples may need debug files, however far behind. */
    if (event->kind == TASK_EXIT && task_event_is_of_process(event))
        task_roots_note_exit(held_files_roots(names->files), event->pid);
    else if (event->kind == TASK_MAP)
        prepare_mapping(names, event, out);
}

static void sampled(struct enricher *enricher, const struct unwound_sample *sample,
                    struct buffer *out)
{
    struct name_enricher *names = names_of(enricher);
    struct name_store *store = &names->store;
    names->applied_until = MAX(names->applied_until, sample->sample->stamp.time);
    for (size_t i = 0; i < sample->frame_count; i++) {
        const struct unwound_frame *frame = &sample->frames[i];
        if (!frame->mapping)
            continue;
        struct module *module = frame->mapping->module;
        uint64_t offset = mapping_offset(frame->mapping, frame->address);
        name_store_add(store, module, offset, sample->sample->stamp.time, out);
    }
}

static void round_ended(struct enricher *enricher, bool last, struct buffer *out)
{
    struct name_enricher *names = names_of(enricher);
    name_store_flush(&names->store,
                     names->recording_ended          ? WAIT_AT_END
                     : names->context->writes_stream ? WAIT_FOR_STREAM
                     : last                          ? WAIT_FOR_OUTPUT
                                                     : WAIT_FOR_ROUND,
                     out);
    if (last) {
        name_store_give_up(&names->store, out);
        name_build_ids_publish(&names->store.build_ids, names->features);
    }
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    foreseen_files_sweep(held_files_foreseen(names->files),
                         MAX(names->applied_until, now - MIN(now, LONGEST_FORESIGHT)));
    if (now - names->last_sweep < SWEEP_INTERVAL)
        return;
    names->last_sweep = now;
    module_table_collect(names->session->modules);
    /* A file that waits its turn may need a debug file from the root of a task that has ended. */
    uint64_t waited = now - MIN(now, name_store_waiting_since(&names->store));
    held_files_sweep(names->files, now - MIN(waited, LONGEST_SWEEP_DELAY), names->applied_until);
}

static void recording_ended(struct enricher *enricher, UNUSED struct buffer *out)
{
    names_of(enricher)->recording_ended = true;
}

static void output_restarted(struct enricher *enricher, UNUSED struct buffer *out)
{
    struct name_enricher *names = names_of(enricher);
    name_store_restart(&names->store);
    name_build_ids_publish(&names->store.build_ids, names->features);
}

static void destroy(struct enricher *enricher)
{
    struct name_enricher *names = names_of(enricher);
    name_store_free(&names->store);
    name_build_ids_publish(&names->store.build_ids, names->features);
    free(names);
}

struct enricher *name_enricher_new(const struct enricher_context *context)
{
    static const struct enricher_hooks hooks = {
        .drained = drained,
        .foreseen = foreseen,
        .applied = applied,
        .sampled = sampled,
        .round_ended = round_ended,
        .recording_ended = recording_ended,
        .output_restarted = output_restarted,
        .destroy = destroy,
    };
    struct name_enricher *names = NEW(struct name_enricher);
    names->enricher.hooks = &hooks;
    names->context = context;
    names->session = context->session;
    names->features = context->features;
    names->store.symbolizer = context->session->symbolizer;
    names->store.without_source = context->without_source;
    names->store.stores_code = context->stores_code;
    names->files = context->files;
    names->runtimes = context->runtimes;
    names->kernel_number = held_files_new_number(names->files);
    names->vdso_number = held_files_new_number(names->files);
    names->compat_vdso_number = held_files_new_number(names->files);
    vector_for_each(event, &context->session->events->events) {
        names->samples_kernel |= !event_is_dummy(*event) && !(*event)->attr.exclude_kernel;
        names->keeps_raw_stacks |= event_has_raw_stacks(*event);
    }
    return &names->enricher;
}
