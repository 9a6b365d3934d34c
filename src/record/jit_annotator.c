/* Writes the names of sampled code that runtimes made, from their perf maps and jitdump files. */
#include <sys/mman.h>

#include "base/clock.h"
#include "base/text.h"
#include "engine/mappings.h"
#include "record/annotator.h"
#include "record/jit_process.h"
#include "symbol/jit_advice.h"

/* Between a sample and its turn. */
static const uint64_t longest_delay = 2 * NS_PER_SECOND;
static const uint64_t sweep_interval = 10 * NS_PER_SECOND;

struct jit_annotator {
    struct annotator annotator;
    struct jit_recording recording;
    struct id_map processes; /* by pid */
    uint64_t time;           /* of the newest record so far */
    uint64_t next_sweep;
};

static struct jit_annotator *self_of(struct annotator *annotator)
{
    return container_of(annotator, struct jit_annotator, annotator);
}

/* What a task record means for the code of a process. */
struct news {
    enum {
        NEWS_NONE,
        NEWS_CODE,
        NEWS_FORK,
        NEWS_EXEC,
        NEWS_EXIT,
    } kind;
    int32_t pid;
    int32_t parent_pid;
    const char *jitdump;
};

/* A runtime announces its jitdump file by mapping it. */
static bool is_jitdump(const struct mmap_record *map)
{
    return map->protection & PROT_EXEC && *map->path == '/' && text_ends_with(map->path, ".dump") &&
           text_starts_with(path_basename(map->path), "jit-");
}

static struct news news_of(const struct record *record)
{
    struct mmap_record map;
    struct task_record task;
    struct comm_record comm;
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        if (record_cpu_mode(record) != PERF_RECORD_MISC_USER || !mmap_record_decode(record, &map))
            break;
        if (is_jitdump(&map))
            return (struct news){NEWS_CODE, map.pid, .jitdump = map.path};
        return (struct news){mmap_record_is_jit_code(&map) ? NEWS_CODE : NEWS_NONE, map.pid};
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        if (task_record_decode(record, &task) && task.pid == task.tid && !task.synthesized)
            return (struct news){task.exit ? NEWS_EXIT : NEWS_FORK, task.pid, task.parent_pid};
        break;
    case PERF_RECORD_COMM:
        if (comm_record_decode(record, &comm) && comm.exec)
            return (struct news){NEWS_EXEC, comm.pid};
        break;
    default:
        break;
    }
    return (struct news){NEWS_NONE};
}

static void drained(struct annotator *annotator, const struct record *record,
                    const struct stamp *stamp, UNUSED struct buffer *out)
{
    struct jit_holds *holds = self_of(annotator)->recording.holds;
    struct news news = news_of(record);
    if (news.kind == NEWS_CODE)
        jit_holds_note_code(holds, news.pid, stamp->time, news.jitdump);
    else if (news.kind == NEWS_FORK)
        jit_holds_note_fork(holds, news.parent_pid, news.pid, stamp->time);
    else if (news.kind != NEWS_NONE)
        jit_holds_note_end(holds, news.pid, stamp->time);
}

static struct jit_process *process_find(const struct jit_annotator *self, int32_t pid)
{
    return id_map_get(&self->processes, (uint32_t)pid);
}

static struct jit_process *process_add(struct jit_annotator *self, int32_t pid, uint64_t time,
                                       struct jit_process *parent)
{
    struct jit_process *process =
        jit_process_new(&self->recording, (struct jit_process_id){pid, time}, parent);
    id_map_put(&self->processes, (uint32_t)pid, process);
    return process;
}

static void process_remove(struct jit_annotator *self, int32_t pid, struct buffer *out)
{
    struct jit_process *process = id_map_remove(&self->processes, (uint32_t)pid);
    if (process)
        jit_process_finish(process, process->exited ? process->exited : self->time, out);
    jit_process_release(process);
}

static void apply_code(struct jit_annotator *self, const struct news *news)
{
    struct jit_process *process = process_find(self, news->pid);
    if (!process)
        process = process_add(self, news->pid, self->time, NULL);
    if (news->jitdump && !process->jitdump)
        process->jitdump = xstrdup(news->jitdump);
}

static void applied(struct annotator *annotator, const struct record *record, uint64_t time,
                    struct buffer *out)
{
    struct jit_annotator *self = self_of(annotator);
    self->time = MAX(self->time, time);
    struct news news = news_of(record);
    struct jit_process *process = process_find(self, news.pid);
    if (news.kind == NEWS_CODE)
        apply_code(self, &news);
    if (news.kind == NEWS_EXIT && process)
        process->exited = time;
    if (news.kind == NEWS_EXEC || news.kind == NEWS_FORK)
        process_remove(self, news.pid, out);
    struct jit_process *parent =
        news.kind == NEWS_FORK ? process_find(self, news.parent_pid) : NULL;
    if (parent)
        process_add(self, news.pid, self->time, parent);
}

static const char *runtime_of(const struct task_view *task)
{
    for (const struct mapping *mapping = address_space_next(task->user, 0); mapping;
         mapping = address_space_next(task->user, mapping->end)) {
        const char *runtime = jit_runtime_of(mapping->module->facts.path);
        if (runtime)
            return runtime;
    }
    return NULL;
}

static struct jit_process *process_of(struct jit_annotator *self, const struct task_view *task,
                                      uint64_t time)
{
    struct jit_process *process = process_find(self, task->pid);
    if (!process)
        process = process_add(self, task->pid, time, NULL);
    if (!process->described) {
        /* Another record may have been stamped later than this sample, and delivered sooner. */
        process->id.since = MIN(process->id.since, time);
        process->runtime = runtime_of(task);
    }
    return process;
}

static void sampled(struct annotator *annotator, const struct annotated_sample *sample,
                    struct buffer *out)
{
    struct jit_annotator *self = self_of(annotator);
    uint64_t time = sample->sample->stamp.time;
    struct jit_process *process = NULL;
    self->time = MAX(self->time, time);
    for (size_t i = 0; i < sample->frame_count; i++) {
        const struct annotated_frame *frame = &sample->frames[i];
        if (!frame->mapping || frame->mapping->module->facts.kind != MODULE_ANONYMOUS)
            continue;
        if (!process)
            process = process_of(self, sample->task, time);
        jit_process_sample(process, frame->address, time, out);
    }
}

static int count_threads(const struct jit_process *process)
{
    struct jit_writer writer;
    if (process->hold)
        return jit_writer_count_threads(jit_hold_writer(process->hold));
    return jit_writer_read(process->id.pid, &writer) ? writer.thread_count : 0;
}

/* A process outlives its first thread if that one alone has ended. */
static void follow(const struct jit_annotator *self, struct jit_process *process, bool last,
                   struct buffer *out)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (process->exited && !process->found_ended) {
        if (count_threads(process) <= 1)
            process->found_ended = now;
        else if (process->hold)
            jit_holds_resume(process->recording->holds, process->hold);
    }
    /* Until the records have caught up, its other threads may yet bring a first sample. */
    bool settled = process->followed || self->time > process->found_ended ||
                   now > process->found_ended + longest_delay;
    if (process->found_ended && settled)
        jit_process_finish(process, process->exited, out);
    else
        jit_process_poll(process, last, out);
}

static bool can_forget(struct jit_process *process, uint64_t now, bool sweeping)
{
    if (process->finished)
        return now > process->finished + longest_delay;
    if (!sweeping)
        return false;
    /* If its EXIT is not lost, it will have had its turn by the next sweep. */
    bool was_gone = process->gone;
    process->gone = !count_threads(process);
    return was_gone && process->gone;
}

static void round_ended(struct annotator *annotator, bool last, struct buffer *out)
{
    struct jit_annotator *self = self_of(annotator);
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    bool sweeping = now >= self->next_sweep;
    if (sweeping) {
        self->next_sweep = now + sweep_interval;
        jit_holds_sweep(self->recording.holds);
    }

    CLEANUP(vector_free) int_vector over = {0};
    id_map_for_each(slot, &self->processes) {
        struct jit_process *process = slot->item;
        if (!process->finished)
            follow(self, process, last, out);
        if (can_forget(process, now, sweeping))
            vector_push(&over, process->id.pid);
    }
    vector_for_each(pid, &over)
        process_remove(self, *pid, out);
}

static void output_restarted(struct annotator *annotator, UNUSED struct buffer *out)
{
    struct jit_annotator *self = self_of(annotator);
    self->recording.output++;
    id_map_for_each(slot, &self->processes)
        jit_process_forget_samples(slot->item);
}

static void destroy(struct annotator *annotator)
{
    struct jit_annotator *self = self_of(annotator);
    id_map_for_each(slot, &self->processes)
        jit_process_release(slot->item);
    id_map_free(&self->processes);
    jit_holds_free(self->recording.holds);
    free(self);
}

struct annotator *jit_annotator_new(UNUSED const struct annotator_context *context)
{
    static const struct annotator_hooks hooks = {
        drained, applied, sampled, round_ended, output_restarted, destroy,
    };
    struct jit_annotator *self = NEW(struct jit_annotator);
    self->annotator.hooks = &hooks;
    self->recording = (struct jit_recording){.holds = jit_holds_new(), .output = 1};
    return &self->annotator;
}
