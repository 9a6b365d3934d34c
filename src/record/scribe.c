#include "record/scribe.h"

#include <sys/eventfd.h>

#include "record/machine_features.h"
#include "record/opening.h"

static void add_frame(struct scribe *scribe, const struct address_space *space, uint64_t address)
{
    vector_push(&scribe->frames,
                (struct annotated_frame){address_space_find(space, address), address});
}

static void list_frames(struct scribe *scribe, const struct sample *sample,
                        const struct task_view *task)
{
    scribe->frames.count = 0;
    unsigned mode = sample->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode != PERF_RECORD_MISC_KERNEL && mode != PERF_RECORD_MISC_USER)
        return;
    const struct address_space *space = mode == PERF_RECORD_MISC_USER ? task->user : task->kernel;
    add_frame(scribe, space, sample->ip);

    bool interrupted = true;
    for (uint64_t at = 0; at < sample->callchain.count; at++) {
        uint64_t entry = sample_word(&sample->callchain, at);
        bool marker = entry >= PERF_CONTEXT_MAX;
        if (marker)
            space = entry == PERF_CONTEXT_USER     ? task->user
                    : entry == PERF_CONTEXT_KERNEL ? task->kernel
                                                   : NULL;
        else if (space)
            add_frame(scribe, space, entry - !interrupted);
        interrupted = marker;
    }
}

static void note_sample_time(struct features *features, uint64_t time)
{
    if (!features->first_sample_time || time < features->first_sample_time)
        features->first_sample_time = time;
    features->last_sample_time = MAX(features->last_sample_time, time);
}

static void annotate(struct scribe *scribe, const struct sample *sample,
                     const struct task_view *task)
{
    list_frames(scribe, sample, task);
    struct annotated_sample annotated = {
        .sample = sample,
        .task = task,
        .cgroup = scribe->events->plan->tracks_cgroups
                      ? cgroup_table_get(&scribe->session->cgroups, sample->cgroup)
                      : NULL,
        .frames = scribe->frames.items,
        .frame_count = scribe->frames.count,
    };
    if (scribe->describes_sampled_tasks_only)
        sampled_tasks_describe(&scribe->told, scribe->session->events, &annotated,
                               &scribe->changes);
    annotators_call(scribe->annotators, sampled, &annotated, &scribe->notes);
}

static void take_sample(struct scribe *scribe, const struct record *record,
                        const struct event *stored)
{
    const struct event_plan *plan = scribe->events->plan;
    const struct event *event = plan->kernel.events.items[stored->index];
    struct sample raw;
    if (!sample_decode(event, record, &raw))
        return;
    const struct task_view *task =
        task_table_view_sampled(scribe->session->tasks, raw.stamp.pid, raw.stamp.tid,
                                record_cpu_mode(record) == PERF_RECORD_MISC_USER);

    /* Raw stacks are unwound too, to learn which names a reader will need. */
    struct sample sample = raw;
    stack_rewriter_rewrite(scribe->rewriter, event, task->user, false, &sample);
    if (stored == scribe->waits.event) {
        wait_writer_fill_site(&scribe->waits, task, &sample,
                              scribe->batch->waits.new_sites.items[scribe->sites_filled++]);
        annotate(scribe, &sample, task);
        return;
    }
    annotate(scribe, &sample, task);
    sample_encode(&scribe->samples, stored, event_has_raw_stacks(stored) ? &raw : &sample);

    note_sample_time(scribe->features, raw.stamp.time);
    scribe->handover->samples++;
    if (stack_end_is_truncated((sample.misc & MISC_STACK_END_MASK) >> MISC_STACK_END_SHIFT))
        scribe->handover->truncated++;
}

static void take_record(struct scribe *scribe, const struct record *record)
{
    struct extension extension;
    struct stamp stamp;
    const struct event *event = NULL;
    if (record->type < RECORD_FIRST_USER_TYPE)
        event = event_list_find_owner(scribe->session->events, record);

    if (event && record->type == PERF_RECORD_SAMPLE) {
        take_sample(scribe, record, event);
        return;
    }
    if (!scribe->describes_sampled_tasks_only || !sampled_tasks_replace(record))
        buffer_put(&scribe->changes, record->bytes, record->size);
    if (extension_decode(record, &extension)) {
        session_apply_extension(scribe->session, &extension);
    } else if (event && stamp_decode(event, record, &stamp)) {
        session_apply(scribe->session, record, stamp.time);
        annotators_call(scribe->annotators, applied, record, stamp.time, &scribe->notes);
    }
}

static void take_waits(struct scribe *scribe, const struct wait_round *round)
{
    vector_for_each(amount, &round->amounts) {
        const struct waiter *waiter = &amount->key.waiter;
        note_sample_time(scribe->features, amount->end);
        if (amount->key.site || amount->key.is_contention)
            continue;
        /* There may be no sample of it, and yet its container needs a name. */
        struct sample bare = {.stamp = {waiter->pid, waiter->tid, waiter->cpu, amount->end},
                              .cgroup = waiter->cgroup};
        annotate(scribe, &bare, task_table_view(scribe->session->tasks, waiter->pid, waiter->tid));
    }
    scribe->handover->samples += wait_writer_encode(&scribe->waits, round, &scribe->samples);
}

/* A mark promises that nothing from before the previous one is still to come, as a wait may be. */
static bool may_end_round(struct scribe *scribe)
{
    const struct feed_batch *batch = scribe->batch;
    if (!batch || !scribe->waits.event)
        return true;
    if (batch->waits.unsettled_since <= scribe->marked_at && !batch->ends_recording)
        return false;
    scribe->marked_at = batch->time;
    return true;
}

static void move_bytes(struct buffer *to, struct buffer *from)
{
    buffer_put(to, from->data, from->size);
    from->size = 0;
}

static struct error *write_round(struct scribe *scribe)
{
    struct buffer *round = &scribe->changes;
    move_bytes(round, &scribe->notes);
    move_bytes(round, &scribe->samples);
    if (!round->size)
        return NULL;
    if (may_end_round(scribe))
        record_end(round, record_begin(round, RECORD_FINISHED_ROUND, 0));
    struct error *error =
        scribe->sink ? scribe->sink->hooks->write(scribe->sink, round->data, round->size) : NULL;
    round->size = 0;
    return error;
}

static struct error *begin_output(struct scribe *scribe)
{
    scribe->features->first_sample_time = scribe->features->last_sample_time = 0;

    if (scribe->sink)
        TRY(scribe->sink->hooks->begin(scribe->sink, scribe->session->events, scribe->features));
    scribe->writing = true;
    opening_encode_target(&scribe->changes, scribe->events);
    return write_round(scribe);
}

struct error *scribe_begin_output(struct scribe *scribe)
{
    machine_features_note_time(scribe->features);
    return begin_output(scribe);
}

static struct error *end_output(struct scribe *scribe)
{
    bool open = scribe->writing && scribe->sink;
    scribe->writing = false;
    sampled_tasks_forget(&scribe->told);
    return open ? scribe->sink->hooks->end(scribe->sink) : NULL;
}

static struct error *restart_output(struct scribe *scribe, const struct feed_batch *last)
{
    /* Not the time now: this thread may lag, and the clock may have been set since. */
    scribe->features->sample_clock_time = last->time;
    scribe->features->wall_clock_time = last->wall_clock_time;
    TRY(begin_output(scribe));
    /* What the annotators say about files goes ahead of the maps that refer to them. */
    annotators_call(scribe->annotators, output_restarted, &scribe->notes);
    move_bytes(&scribe->changes, &scribe->notes);
    opening_encode_state(&scribe->changes, scribe->session, !scribe->describes_sampled_tasks_only);
    return write_round(scribe);
}

static void forget_the_departed(struct scribe *scribe, const struct feed_batch *batch)
{
    vector_for_each(id, &batch->removed_cgroups)
        cgroup_table_forget(&scribe->session->cgroups, *id);
    task_table_reap(scribe->session->tasks, batch->time);
}

static struct error *take_batch(struct scribe *scribe, const struct feed_batch *batch)
{
    scribe->batch = batch;
    scribe->sites_filled = 0;
    for (struct record record = {0}; buffer_next_record(&batch->records, &record);)
        take_record(scribe, &record);
    take_waits(scribe, &batch->waits);
    if (scribe->sink)
        scribe->sink->time_reached = batch->time;
    annotators_call(scribe->annotators, round_ended, batch->ends_output, &scribe->notes);
    TRY(write_round(scribe));
    forget_the_departed(scribe, batch);
    if (!batch->ends_output)
        return NULL;
    TRY(end_output(scribe));
    return batch->ends_recording ? NULL : restart_output(scribe, batch);
}

void *scribe_run(void *context)
{
    struct scribe *scribe = context;
    pthread_setname_np(pthread_self(), "cgperf-write");
    for (struct feed_batch *batch; (batch = queue_pop(&scribe->handover->batches));) {
        if (!scribe->failure && (scribe->failure = take_batch(scribe, batch)))
            eventfd_write(scribe->handover->ended, 1);
        scribe->handover->backlog -= batch->records.size;
        feed_batch_free(atomic_exchange(&scribe->handover->spent, batch));
    }
    eventfd_write(scribe->handover->ended, 1);
    return NULL;
}

struct error *scribe_close(struct scribe *scribe)
{
    struct error *error = error_first(TAKE(scribe->failure), end_output(scribe));
    buffer_free(&scribe->changes);
    buffer_free(&scribe->notes);
    buffer_free(&scribe->samples);
    vector_free(&scribe->frames);
    wait_writer_free(&scribe->waits);
    return error;
}
