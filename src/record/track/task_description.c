#include "record/track/task_description.h"

#include <errno.h>
#include <sys/mman.h>

#include "module/module_name.h"

void task_start_encode(const struct record_encoder *encoder, int32_t tid, uint64_t birth)
{
    int32_t pid = encoder->stamp.pid;
    /* A process's parent may lie outside the target, so it goes unnamed. */
    int32_t parent = pid == tid ? 0 : pid;
    task_record_encode(encoder, &(struct task_record){.synthesized = true,
                                                      .pid = pid,
                                                      .tid = tid,
                                                      .parent_pid = parent,
                                                      .parent_tid = parent,
                                                      .time = birth});
}

void task_introduction_encode(const struct record_encoder *encoder, uint64_t birth,
                              const char *comm, const struct namespaces *namespaces)
{
    int32_t pid = encoder->stamp.pid, tid = encoder->stamp.tid;
    task_start_encode(encoder, tid, birth);
    comm_record_encode(encoder, &(struct comm_record){pid, tid, false, comm});
    if (namespaces)
        namespaces_record_encode(
            encoder, &(struct namespaces_record){pid, tid, NAMESPACE_TYPE_COUNT, *namespaces});
}

bool task_may_have_changed(const struct task_describer *describer, int32_t id, uint64_t time)
{
    const struct sample_source *source = describer->reader->source;
    return source->hooks->last_change(source, id) >= time;
}

static bool shows_present(const struct task_describer *describer, int32_t pid)
{
    return !source_reader_will_replace(describer->reader, pid);
}

static bool read_comm(const struct task_describer *describer, struct known_thread *thread,
                      int32_t pid, int32_t tid)
{
    struct procfs_task task;
    if (tid && procfs_read_task(tid, &task) && task.pid == pid && shows_present(describer, pid))
        known_thread_rename(thread, task.comm);
    return thread->has_comm;
}

/* 0 if it has gone, or its tid has passed to another since the record in hand. */
static uint64_t read_birth(const struct task_describer *describer, int32_t tid)
{
    struct procfs_birth birth;
    uint64_t now = describer->builder->time ?: UINT64_MAX;
    return procfs_read_birth(tid, &birth) && birth.time < now ? birth.time : 0;
}

static void describe_thread(const struct task_describer *describer, struct known_thread *thread)
{
    int32_t pid = thread->process->pid, tid = thread->tid;
    int32_t origin = task_memory_origin(describer->memory, thread->process);
    if (!thread->has_comm && !read_comm(describer, thread, pid, tid))
        read_comm(describer, thread, origin, origin);
    if (!thread->has_namespaces && describer->plan->tracks_namespaces)
        thread->has_namespaces = procfs_read_namespaces(tid, &thread->namespaces);
    if (!thread->birth)
        thread->birth = read_birth(describer, tid);

    struct record_encoder encoder = batch_encoder(describer->builder, pid, tid);
    AUTO_FREE char *unnamed = thread->has_comm ? NULL : xasprintf(":%d", tid);
    task_introduction_encode(&encoder, thread->birth, unnamed ? unnamed : thread->comm,
                             thread->has_namespaces ? &thread->namespaces : NULL);
    thread->description = thread->process->description;
    thread->in_recording = true;
}

/* False if the process has been muted instead. */
static bool afford_mapping(const struct task_describer *describer, struct known_process *process)
{
    struct batch_builder *builder = describer->builder;
    batch_add_made(builder);
    known_process_settle(process);
    if (!floods_find(&describer->reader->floods, process->pid, builder->time) &&
        drain_costs_allow_more(&builder->costs))
        return true;
    told_code_restart(&process->code, process->pid);
    told_code_tell(&process->code, builder,
                   placeholder_record(PLACEHOLDER_OVER_SHARE, ALL_USER_CODE));
    process->muted_at = builder->time;
    return false;
}

static void tell_code_is_lost(struct batch_builder *builder, struct known_process *process)
{
    told_code_tell(&process->code, builder, placeholder_record(PLACEHOLDER_LOST, ALL_USER_CODE));
    process->code.is_lost = true;
}

static bool tell_maps_from_proc(const struct task_describer *describer,
                                struct known_process *process, int32_t pid, int32_t tid)
{
    CLEANUP(buffer_free) struct buffer maps = {0};
    if (tid && !procfs_read_file(tid, "maps", &maps) && errno == EACCES)
        describer->memory->maps_denied++;
    if (!maps.size || !shows_present(describer, pid))
        return false;
    struct batch_builder *builder = describer->builder;
    if (builder->time && (describer->blind || describer->reader->gaps.count) &&
        task_may_have_changed(describer, pid, builder->time)) {
        tell_code_is_lost(builder, process);
        return true;
    }
    char *rest = buffer_text(&maps);
    for (struct procfs_mapping mapping; procfs_next_mapping(&rest, &mapping);) {
        if (!(mapping.protection & PROT_EXEC) && !describer->plan->maps_data)
            continue;
        if (!afford_mapping(describer, process))
            return true;
        told_code_tell(&process->code, builder, mmap_record_from_proc(&mapping));
    }
    const struct pending_map all = {builder->time, 0, UINT64_MAX, pid};
    vector_for_each(later, &describer->reader->pending_maps) {
        if (builder->time && pending_map_replaces(later, &all))
            told_code_tell(&process->code, builder,
                           placeholder_record(PLACEHOLDER_CHANGING,
                                              (struct code_range){later->start, later->end}));
    }
    return true;
}

/* They are read through `thread`, since a first thread that has exited shows none. */
static void describe_maps(const struct task_describer *describer, const struct known_thread *thread)
{
    struct known_process *process = thread->process;
    told_code_restart(&process->code, process->pid);
    process->muted_at = 0;
    if (!afford_mapping(describer, process))
        return;
    if (describer->blind) {
        if (task_may_have_changed(describer, process->pid, describer->builder->time) ||
            !tell_maps_from_proc(describer, process, process->pid, thread->tid))
            tell_code_is_lost(describer->builder, process);
        return;
    }
    if (!process->maps_whole) {
        if (tell_maps_from_proc(describer, process, process->pid, thread->tid))
            return;
        int32_t origin = task_memory_origin(describer->memory, process);
        tell_maps_from_proc(describer, process, origin, origin);
    }
    struct mmap_record map;
    for (struct record record = {0}; buffer_next_record(&process->maps, &record);) {
        if (process->muted_at || !afford_mapping(describer, process))
            return;
        if (mmap_record_decode(&record, &map))
            told_code_tell(&process->code, describer->builder, map);
    }
}

void task_describe(const struct task_describer *describer, struct known_thread *thread)
{
    if (likely(known_thread_is_described(thread)))
        return;
    struct known_process *process = thread->process;
    if (!process->description) {
        process->description = ++describer->memory->last_serial;
        describe_thread(describer,
                        task_memory_thread(describer->memory, process->pid, process->pid));
        describe_maps(describer, thread);
        process->code.first_records = process->code.records;
    }
    if (!known_thread_is_described(thread))
        describe_thread(describer, thread);
    batch_add_made(describer->builder);
}
