#include "record/task_description.h"

#include <errno.h>
#include <sys/mman.h>

void task_start_encode(const struct record_encoder *encoder, int32_t tid)
{
    int32_t pid = encoder->stamp.pid;
    /* A process's parent may lie outside the target, so it goes unnamed. */
    int32_t parent = pid == tid ? 0 : pid;
    task_record_encode(encoder, &(struct task_record){.synthesized = true,
                                                      .pid = pid,
                                                      .tid = tid,
                                                      .parent_pid = parent,
                                                      .parent_tid = parent,
                                                      .time = encoder->stamp.time});
}

void task_introduction_encode(const struct record_encoder *encoder, const char *comm,
                              const struct namespaces *namespaces)
{
    int32_t pid = encoder->stamp.pid, tid = encoder->stamp.tid;
    task_start_encode(encoder, tid);
    comm_record_encode(encoder, &(struct comm_record){pid, tid, false, comm});
    if (namespaces)
        namespaces_record_encode(
            encoder, &(struct namespaces_record){pid, tid, NAMESPACE_TYPE_COUNT, *namespaces});
}

static bool shows_present(const struct task_describer *describer, int32_t pid)
{
    return !describer->exec_is_pending(describer->context, pid);
}

static bool read_comm(const struct task_describer *describer, struct known_thread *thread,
                      int32_t pid, int32_t tid)
{
    struct procfs_task task;
    if (tid && procfs_read_task(tid, &task) && task.pid == pid && shows_present(describer, pid))
        known_thread_rename(thread, task.comm);
    return thread->has_comm;
}

static void describe_thread(const struct task_describer *describer, struct known_thread *thread)
{
    int32_t pid = thread->process->pid, tid = thread->tid;
    int32_t origin = task_memory_origin(describer->memory, thread->process);
    if (!thread->has_comm && !read_comm(describer, thread, pid, tid))
        read_comm(describer, thread, origin, origin);
    if (!thread->has_namespaces && describer->plan->tracks_namespaces)
        thread->has_namespaces = procfs_read_namespaces(tid, &thread->namespaces);

    struct record_encoder encoder = feed_encoder(describer->feed, pid, tid);
    AUTO_FREE char *unnamed = thread->has_comm ? NULL : xasprintf(":%d", tid);
    task_introduction_encode(&encoder, unnamed ? unnamed : thread->comm,
                             thread->has_namespaces ? &thread->namespaces : NULL);
    thread->description = thread->process->description;
    thread->in_recording = true;
}

static struct mmap_record mmap_record_from_proc(const struct procfs_mapping *mapping)
{
    bool code = mapping->protection & PROT_EXEC;
    return (struct mmap_record){
        .misc = PERF_RECORD_MISC_USER | (code ? 0 : PERF_RECORD_MISC_MMAP_DATA),
        .is_mmap2 = true,
        .start = mapping->start,
        .size = mapping->end - mapping->start,
        .file_offset = mapping->file_offset,
        .major = mapping->major,
        .minor = mapping->minor,
        .inode = mapping->inode,
        .protection = mapping->protection,
        .flags = mapping->shared ? MAP_SHARED : MAP_PRIVATE,
        .path = *mapping->path ? mapping->path : "//anon",
    };
}

static void encode_map(const struct record_encoder *encoder, struct mmap_record map)
{
    map.pid = encoder->stamp.pid;
    map.tid = encoder->stamp.tid;
    mmap_record_encode(encoder, &map);
}

static bool encode_maps_from_proc(const struct task_describer *describer,
                                  const struct record_encoder *encoder, int32_t pid, int32_t tid)
{
    CLEANUP(buffer_free) struct buffer maps = {0};
    if (tid && !procfs_read_file(tid, "maps", &maps) && errno == EACCES)
        describer->memory->maps_denied++;
    if (!maps.size || !shows_present(describer, pid))
        return false;
    char *rest = buffer_text(&maps);
    for (struct procfs_mapping mapping; procfs_next_mapping(&rest, &mapping);) {
        if (mapping.protection & PROT_EXEC || describer->plan->maps_data)
            encode_map(encoder, mmap_record_from_proc(&mapping));
    }
    return true;
}

/* They are read through `thread`, since a first thread that has exited shows none. */
static void describe_maps(const struct task_describer *describer, const struct known_thread *thread)
{
    const struct known_process *process = thread->process;
    struct record_encoder encoder = feed_encoder(describer->feed, process->pid, process->pid);
    if (!process->maps_whole) {
        if (encode_maps_from_proc(describer, &encoder, process->pid, thread->tid))
            return;
        int32_t origin = task_memory_origin(describer->memory, process);
        encode_maps_from_proc(describer, &encoder, origin, origin);
    }
    struct mmap_record map;
    for (struct record record = {0}; buffer_next_record(&process->maps, &record);) {
        if (mmap_record_decode(&record, &map))
            encode_map(&encoder, map);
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
    }
    if (!known_thread_is_described(thread))
        describe_thread(describer, thread);
    feed_add_made(describer->feed);
}
