#include "record/sampled_tasks.h"

#include "base/clock.h"
#include "format/names_extension.h"
#include "record/opening.h"
#include "record/task_description.h"

/* What is remembered keeps files open, so in a long output it is dropped now and then. */
#define MEMORY_SPAN (15 * NS_PER_SECOND)

struct told_thread {
    char comm[COMM_SIZE];
    struct namespaces namespaces;
};

struct told_process {
    uint64_t incarnation;
    uint64_t first_told;
    uint64_t last_told;
    struct address_space *space; /* as a reader will have it */
    struct id_map threads;
};

bool sampled_tasks_replace(const struct record *record)
{
    struct extension extension;
    struct names_mapping mapping;
    switch (record->type) {
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
    case PERF_RECORD_NAMESPACES:
        return true;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return record_cpu_mode(record) != PERF_RECORD_MISC_KERNEL;
    default:
        return extension_decode(record, &extension) && extension.type == EXTENSION_MAPPING &&
               names_mapping_decode(extension.payload, &mapping) && mapping.pid != -1;
    }
}

static struct told_process *process_new(const struct annotated_sample *sample)
{
    struct told_process *process = NEW(struct told_process);
    *process = (struct told_process){
        .incarnation = sample->task->process,
        .first_told = sample->sample->stamp.time,
        .space = address_space_new(),
    };
    return process;
}

static void process_free(struct told_process *process)
{
    if (!process)
        return;
    id_map_for_each(slot, &process->threads)
        free(slot->item);
    id_map_free(&process->threads);
    address_space_release(process->space);
    free(process);
}

void sampled_tasks_forget(struct sampled_tasks *told)
{
    id_map_for_each(slot, &told->processes)
        process_free(slot->item);
    id_map_free(&told->processes);
}

static void tell_thread(const struct record_encoder *encoder, struct told_process *process,
                        const struct task_view *task)
{
    struct told_thread *thread = id_map_get(&process->threads, (uint32_t)task->tid);
    bool is_new = !thread;
    if (is_new) {
        thread = NEW(struct told_thread);
        id_map_put(&process->threads, (uint32_t)task->tid, thread);
        if (task->tid != task->pid)
            task_start_encode(encoder, task->tid);
    }
    if (is_new || strcmp(thread->comm, task->comm) != 0)
        comm_record_encode(encoder, &(struct comm_record){task->pid, task->tid, false, task->comm});
    if (memcmp(&thread->namespaces, &task->namespaces, sizeof(task->namespaces)) != 0)
        namespaces_record_encode(encoder, &(struct namespaces_record){task->pid, task->tid,
                                                                      NAMESPACE_TYPE_COUNT,
                                                                      task->namespaces});
    memcpy(thread->comm, task->comm, sizeof(thread->comm));
    thread->namespaces = task->namespaces;
}

static void tell_mapping(const struct record_encoder *encoder, struct told_process *process,
                         const struct task_view *task, const struct annotated_frame *frame)
{
    const struct mapping *mapping = frame->mapping;
    if (!mapping || mapping != address_space_find(task->user, frame->address))
        return;
    const struct mapping *known = address_space_find(process->space, frame->address);
    if (known && known->module == mapping->module &&
        mapping_offset(known, frame->address) == mapping_offset(mapping, frame->address))
        return;
    address_space_map(&process->space, mapping, 0);
    opening_encode_mapping(encoder, mapping);
}

static void tell(const struct record_encoder *encoder, struct told_process *process,
                 const struct annotated_sample *sample)
{
    size_t size = encoder->out->size;
    tell_thread(encoder, process, sample->task);
    for (size_t i = 0; i < sample->frame_count; i++)
        tell_mapping(encoder, process, sample->task, &sample->frames[i]);
    if (encoder->out->size > size)
        process->last_told = encoder->stamp.time;
}

/* No record unmaps, so a reader that has code where there now is none must start afresh. */
static bool is_outdated(const struct told_process *process, const struct annotated_sample *sample)
{
    for (size_t i = 0; i < sample->frame_count; i++)
        if (!sample->frames[i].mapping &&
            address_space_find(process->space, sample->frames[i].address))
            return true;
    return process->incarnation != sample->task->process;
}

/* A reader will sort it ahead of some that was told, so it gets a description of its own. */
static void tell_late(const struct record_encoder *encoder, const struct told_process *process,
                      const struct annotated_sample *sample)
{
    if (encoder->stamp.time < process->first_told)
        task_start_encode(encoder, encoder->stamp.pid);
    struct told_process *nothing = process_new(sample);
    tell(encoder, nothing, sample);
    process_free(nothing);
}

void sampled_tasks_describe(struct sampled_tasks *told, const struct event_list *events,
                            const struct annotated_sample *sample, struct buffer *out)
{
    const struct task_view *task = sample->task;
    if (task->pid <= 0 || task->tid <= 0)
        return;
    const struct event *tracker = vector_last(&events->events);
    struct record_encoder encoder = {out, tracker, sample->sample->stamp};
    encoder.stamp.id = tracker->ids.items[0];
    encoder.stamp.pid = task->pid;
    if (encoder.stamp.time > told->since + MEMORY_SPAN) {
        sampled_tasks_forget(told);
        told->since = encoder.stamp.time;
    }

    struct told_process *process = id_map_get(&told->processes, (uint32_t)task->pid);
    if (process && encoder.stamp.time < process->last_told) {
        tell_late(&encoder, process, sample);
        return;
    }
    if (!process || is_outdated(process, sample)) {
        process = process_new(sample);
        process_free(id_map_put(&told->processes, (uint32_t)task->pid, process));
        task_start_encode(&encoder, task->pid);
    }
    tell(&encoder, process, sample);
}
