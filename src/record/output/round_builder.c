#include "record/output/round_builder.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "foreign/file_server.h"
#include "format/callchain.h"
#include "format/ext/watch_extension.h"
#include "live/machine_features.h"
#include "record/output/opening.h"
#include "runtime/process_memory.h"

#define UNHURRIED_WATCH_INTERVAL NS_PER_SECOND
#define OVERDUE (450 * NS_PER_MS)
/* Until a batch is this old, the time for unwinding is anyone's to use. */
#define LONG_DELAY (200 * NS_PER_MS)

static void note_sample_time(struct features *features, uint64_t time)
{
    if (!features->first_sample_time || time < features->first_sample_time)
        features->first_sample_time = time;
    features->last_sample_time = MAX(features->last_sample_time, time);
}

/* Only outputs that must be small have a bound. */
static struct share *output_share_of(const struct round_builder *rounds,
                                     const struct sample *sample)
{
    return rounds->describes_sampled_tasks_only
               ? shares_of_cgroup(rounds->handover->shares, sample->cgroup)
               : NULL;
}

static void enrich(struct round_builder *rounds, struct unwound_sample unwound)
{
    if (rounds->source->plan.tracks_cgroups)
        unwound.cgroup = cgroup_table_get(&rounds->session->cgroups, unwound.sample->cgroup);
    size_t size = rounds->changes.size + rounds->notes.size;
    if (rounds->describes_sampled_tasks_only)
        sampled_tasks_describe(&rounds->told, rounds->session->events, &unwound, &rounds->changes);
    enrichers_call(rounds->enrichers, sampled, &unwound, &rounds->notes);
    size = rounds->changes.size + rounds->notes.size - size;
    AUTO(share) *share = size ? output_share_of(rounds, unwound.sample) : NULL;
    share_spend(share, RESOURCE_OUTPUT, size);
}

static void enrich_wait(struct round_builder *rounds, const struct sample *sample,
                        const struct task_view *task)
{
    struct frame_lister *lister = &rounds->wait_lister;
    lister->frames.count = 0;
    frame_lister_add(lister, sample, task);
    enrich(rounds, (struct unwound_sample){sample, task, NULL, lister->frames.items,
                                           lister->frames.count, true});
}

/* Returns the lane that has it, or NULL if it is damaged. */
static struct lane *deal_sample(struct round_builder *rounds, const struct record *record,
                                const struct event *stored)
{
    struct lane_job job = {
        .event = rounds->source->plan.kernel.events.items[stored->index],
        .stored = stored,
        .due = rounds->batch->time + LONG_DELAY,
        .is_wait = stored == rounds->waits.event || stored == rounds->waits.waking,
    };
    if (!sample_decode(job.event, record, &job.sample))
        return NULL;
    AUTO(share) *share = output_share_of(rounds, &job.sample);
    job.lacks_room = !share_allows(share, RESOURCE_OUTPUT, 1);
    job.task =
        task_table_view_sampled(rounds->session->tasks, job.sample.stamp.pid, job.sample.stamp.tid,
                                record_cpu_mode(record) == PERF_RECORD_MISC_USER);
    return lane_set_add(&rounds->lanes, &job);
}

/* The first pass brings the session to the end of the batch. Each sample holds a view of its task.
 */
static void deal_record(struct round_builder *rounds, const struct record *record)
{
    struct extension extension;
    struct task_event task;
    struct round_step step = {record->bytes};
    if (record->type < RECORD_FIRST_USER_TYPE)
        step.event = event_list_find_owner(rounds->session->events, record);

    if (step.event && record->type == PERF_RECORD_SAMPLE) {
        if (!(step.lane = deal_sample(rounds, record, step.event)))
            return;
    } else if (extension_decode(record, &extension)) {
        if (extension.type != EXTENSION_RETRACTION) /* which is about samples that have passed */
            session_apply_extension(rounds->session, &extension);
    } else if (step.event && task_event_decode(step.event, record, &task)) {
        session_apply(rounds->session, &task);
        enrichers_call(rounds->enrichers, applied, &task, &rounds->notes);
    }
    vector_push(&rounds->steps, step);
}

static void take_sample(struct round_builder *rounds, struct lane *lane)
{
    struct lane_job *job = &lane->jobs.items[lane->taken++];
    struct sample *sample = &job->sample;
    if (job->is_wait) {
        struct off_cpu_site *site = rounds->batch->waits.new_sites.items[rounds->sites_filled++];
        off_cpu_writer_fill_site(&rounds->waits, job->task, sample, site);
        site->told_at = sample->stamp.time;
        site->told_in = rounds->output_number;
        enrich_wait(rounds, sample, job->task);
        return;
    }
    enrich(rounds,
           (struct unwound_sample){sample, job->task, NULL,
                                   lane->lister.frames.items + job->first_frame, job->frame_count});
    buffer_put(&rounds->samples, lane->records.data + job->record_start, job->record_size);
    note_sample_time(rounds->features, sample->stamp.time);
    rounds->handover->samples++;
    if (stack_end_is_truncated(misc_stack_end(sample->misc)))
        rounds->handover->truncated++;
}

/* The second pass, once the lanes are done, takes everything in its turn. */
static void take_step(struct round_builder *rounds, const struct round_step *step)
{
    if (step->lane) {
        take_sample(rounds, step->lane);
        return;
    }
    struct record record = record_at(step->bytes, NULL);
    struct task_event task;
    if (!rounds->describes_sampled_tasks_only || !sampled_tasks_replace(&record))
        buffer_put(&rounds->changes, record.bytes, record.size);
    if (step->event && task_event_decode(step->event, &record, &task))
        enrichers_call(rounds->enrichers, reached, &task, &rounds->notes);
}

static void renew_runtime_frames(struct round_builder *rounds, u64_vector *callchain)
{
    lane_set_for_each(slot, &rounds->lanes) {
        vector_for_each(word, callchain)
            *word = frame_store_renew(&slot->lane->runtime_frames, *word);
    }
}

/* Each output stands alone, and a wait may have begun in an earlier one, or have no stack. */
static void describe_wait(struct round_builder *rounds, const struct off_cpu_amount *amount)
{
    const struct waiter *waiter = &amount->key.waiter;
    struct off_cpu_site *site = amount->key.site;
    struct sample sample = {.stamp = {waiter->pid, waiter->tid, waiter->cpu, amount->end},
                            .cgroup = waiter->cgroup};
    if (site) {
        renew_runtime_frames(rounds, &site->callchain);
        if (site->told_in == rounds->output_number && site->told_at <= amount->end)
            return;
        site->told_in = rounds->output_number;
        site->told_at = amount->end;
        sample.misc = site->misc;
        sample.ip = site->ip;
        sample.callchain =
            (struct sample_words){(const uint8_t *)site->callchain.items, site->callchain.count};
    }
    enrich_wait(rounds, &sample, task_table_view(rounds->session->tasks, waiter->pid, waiter->tid));
}

static void take_waits(struct round_builder *rounds, const struct off_cpu_round *round)
{
    vector_for_each(amount, &round->amounts) {
        note_sample_time(rounds->features, amount->end);
        if (!amount->key.is_contention)
            describe_wait(rounds, amount);
    }
    rounds->handover->samples += off_cpu_writer_encode(&rounds->waits, round, &rounds->samples);
}

/* Ahead of each round's samples, and for an idle target too: the recorder may be killed. */
static void tell_time_watched(struct round_builder *rounds, const struct record_batch *batch)
{
    const struct handover *shared = rounds->handover;
    uint64_t since = shared->sampling_since;
    bool can_wait = rounds->source->plan.options->unhurried && !rounds->samples.size &&
                    batch->time - rounds->watch_told_at < UNHURRIED_WATCH_INTERVAL;
    if (!since || since > batch->time || (can_wait && !batch->ends_output))
        return;
    struct watch_extension watch = {
        .span = {MAX(since, rounds->features->sample_clock_time),
                 MIN(batch->time, shared->sampling_until ?: UINT64_MAX)},
        .is_whole_command = batch->ends_recording && shared->command_finished,
    };
    watch_extension_encode(&rounds->notes, &watch);
    rounds->watch_told_at = batch->time;
}

/* A mark promises that nothing from before the previous one is still to come, as a wait may be. */
static bool may_end_round(struct round_builder *rounds)
{
    const struct record_batch *batch = rounds->batch;
    if (!batch || !rounds->waits.event)
        return true;
    if (batch->waits.unsettled_since <= rounds->marked_at && !batch->ends_recording)
        return false;
    rounds->marked_at = batch->time;
    return true;
}

static void move_bytes(struct buffer *to, struct buffer *from)
{
    buffer_put(to, from->data, from->size);
    from->size = 0;
}

static struct error *write_so_far(struct round_builder *rounds, bool ends_round)
{
    struct buffer *round = &rounds->changes;
    move_bytes(round, &rounds->notes);
    move_bytes(round, &rounds->samples);
    rounds->written_at = clock_now(CLOCK_MONOTONIC);
    if (!round->size)
        return NULL;
    if (ends_round && may_end_round(rounds))
        record_end(round, record_begin(round, RECORD_FINISHED_ROUND, 0));
    struct error *error =
        rounds->sink ? rounds->sink->hooks->write(rounds->sink, round->data, round->size) : NULL;
    round->size = 0;
    return error;
}

static struct error *write_round(struct round_builder *rounds)
{
    return write_so_far(rounds, true);
}

/* A wait for one container's symbols must not come on top of one for another's file server. */
static struct error *write_if_overdue(struct round_builder *rounds)
{
    bool is_overdue = rounds->sink && rounds->sink->is_impatient &&
                      clock_now(CLOCK_MONOTONIC) > rounds->written_at + OVERDUE;
    return is_overdue ? write_so_far(rounds, false) : NULL;
}

static struct error *begin_output(struct round_builder *rounds)
{
    rounds->features->first_sample_time = rounds->features->last_sample_time = 0;

    if (rounds->sink)
        TRY(rounds->sink->hooks->begin(rounds->sink, rounds->session->events, rounds->features));
    rounds->writing = true;
    rounds->output_number++;
    shares_renew(rounds->handover->shares, RESOURCE_OUTPUT);
    opening_encode_target(&rounds->changes, rounds->source);
    return write_round(rounds);
}

struct error *round_builder_begin_output(struct round_builder *rounds)
{
    machine_features_note_time(rounds->features);
    return begin_output(rounds);
}

static struct error *end_output(struct round_builder *rounds)
{
    bool open = rounds->writing && rounds->sink;
    rounds->writing = false;
    sampled_tasks_forget(&rounds->told);
    return open ? rounds->sink->hooks->end(rounds->sink) : NULL;
}

static struct error *restart_output(struct round_builder *rounds, const struct record_batch *last)
{
    /* Not the time now: this thread may lag, and the clock may have been set since. */
    rounds->features->sample_clock_time = last->time;
    rounds->features->wall_clock_time = last->wall_clock_time;
    TRY(begin_output(rounds));
    lane_set_for_each(slot, &rounds->lanes)
        lane_restart_output(slot->lane);
    frame_lister_forget(&rounds->wait_lister);
    /* What the enrichers say about files goes ahead of the maps that refer to them. */
    enrichers_call(rounds->enrichers, output_restarted, &rounds->notes);
    move_bytes(&rounds->changes, &rounds->notes);
    opening_encode_state(&rounds->changes, rounds->session, !rounds->describes_sampled_tasks_only);
    return write_round(rounds);
}

static void forget_the_departed(struct round_builder *rounds, const struct record_batch *batch)
{
    vector_for_each(id, &batch->removed_cgroups)
        cgroup_table_forget(&rounds->session->cgroups, *id);
    task_table_reap(rounds->session->tasks, batch->time);
}

static struct error *take_batch(struct round_builder *rounds, const struct record_batch *batch)
{
    file_server_begin_step((struct server_patience){USUAL_SERVER_PATIENCE});
    enrichers_call(rounds->enrichers, round_begins);
    for (struct record record = {0};
         !rounds->is_dealt && buffer_next_record(&batch->records, &record);)
        deal_record(rounds, &record);
    rounds->is_dealt = true;
    lane_set_work(&rounds->lanes);
    file_server_begin_step((struct server_patience){USUAL_SERVER_PATIENCE});
    vector_for_each(step, &rounds->steps)
        take_step(rounds, step);
    take_waits(rounds, &batch->waits);
    lane_set_end_round(&rounds->lanes, &rounds->notes);
    if (rounds->sink)
        rounds->sink->time_reached = batch->time;
    tell_time_watched(rounds, batch);
    TRY(write_if_overdue(rounds));
    if (batch->ends_recording)
        enrichers_call(rounds->enrichers, recording_ended, &rounds->notes);
    enrichers_call(rounds->enrichers, round_ended, batch->ends_output, &rounds->notes);
    TRY(write_round(rounds));
    forget_the_departed(rounds, batch);
    if (!batch->ends_output)
        return NULL;
    TRY(end_output(rounds));
    return batch->ends_recording ? NULL : restart_output(rounds, batch);
}

/* After a stalled read of a process, it is called again, and goes on from the same sample. */
static void *take_batches(void *context)
{
    struct round_builder *rounds = context;
    pthread_setname_np(pthread_self(), "cgperf-unwind");
    while (rounds->batch || (rounds->batch = queue_pop(&rounds->handover->batches))) {
        struct record_batch *batch = rounds->batch;
        if (!rounds->failure && (rounds->failure = take_batch(rounds, batch)))
            eventfd_write(rounds->handover->ended, 1);
        rounds->handover->backlog -= batch->records.size;
        backlog_debts_settle(&batch->debts);
        record_batch_free(atomic_exchange(&rounds->handover->spent, TAKE(rounds->batch)));
        rounds->is_dealt = false;
        rounds->steps.count = rounds->sites_filled = 0;
    }
    return NULL;
}

void *round_builder_run(void *context)
{
    struct round_builder *rounds = context;
    pthread_setname_np(pthread_self(), "cgperf-overseer");
    process_memory_supervise(take_batches, rounds);
    eventfd_write(rounds->handover->ended, 1);
    return NULL;
}

struct error *round_builder_close(struct round_builder *rounds)
{
    struct error *error = error_first(TAKE(rounds->failure), end_output(rounds));
    buffer_free(&rounds->changes);
    buffer_free(&rounds->notes);
    buffer_free(&rounds->samples);
    vector_free(&rounds->steps);
    vector_free(&rounds->wait_lister.frames);
    off_cpu_writer_free(&rounds->waits);
    return error;
}
