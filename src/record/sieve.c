#include "record/sieve.h"

static bool exec_is_pending(void *context, int32_t pid)
{
    return intake_exec_is_pending(context, pid);
}

/* False if the sample has to wait. */
static bool pass_sample(struct sieve *sieve, const struct record *record, const struct event *event)
{
    struct sample sample;
    if (!sample_decode(event, record, &sample))
        return true;
    enum container_verdict verdict = CONTAINER_CHOSEN;
    if (sieve->plan->tracks_cgroups)
        verdict = cgroup_watch_judge_sample(&sieve->cgroups, sample.cgroup);
    if (verdict == CONTAINER_CHOSEN) {
        task_watch_saw(&sieve->tasks, &sample.stamp);
        buffer_put(&sieve->feed.batch.records, record->bytes, record->size);
        if (sieve->off_cpu)
            off_cpu_roster_note_sample(&sieve->off_cpu->roster, &sample);
    }
    return verdict != CONTAINER_UNDECIDED;
}

/* `ids` are a pid and a tid in a record of the batch, which may be those of a stranger. */
static void hide_stranger(const struct sieve *sieve, char *ids)
{
    int32_t tid = (int32_t)load_u32(ids + sizeof(int32_t));
    if (tid > 0 && !task_watch_is_described(&sieve->tasks, tid))
        memset(ids, 0xff, 2 * sizeof(int32_t));
}

/* A record that is about an event or a CPU, and only happens to name tasks. */
static void pass_incidental(struct sieve *sieve, const struct record *record)
{
    enum {
        TRAILER_SIZE = 5 * sizeof(uint64_t) /* task, time, stream id, CPU and id */
    };
    struct buffer *out = &sieve->feed.batch.records;
    buffer_put(out, record->bytes, record->size);
    hide_stranger(sieve, out->data + out->size - TRAILER_SIZE);
    if (record->type == PERF_RECORD_SWITCH_CPU_WIDE && sieve->plan->scope != SCOPE_EVERYTHING)
        hide_stranger(sieve, out->data + out->size - record->size + RECORD_HEADER_SIZE);
}

static void pass_switch(struct sieve *sieve, const struct record *record, const struct stamp *stamp)
{
    if (!sieve->target->containers)
        task_watch_saw(&sieve->tasks, stamp);
    else if (!task_watch_is_described(&sieve->tasks, stamp->tid))
        return;
    pass_incidental(sieve, record);
}

static void pass_lost(struct sieve *sieve, const struct record *record, const struct event *event)
{
    struct lost_record lost;
    if (!lost_record_decode(record, &lost))
        return;
    sieve->lost.items[event_plan_stored(sieve->plan, event)->index] += lost.count;
    pass_incidental(sieve, record);
    if (!event_plan_is_sampled(sieve->plan, event))
        task_watch_distrust(&sieve->tasks);
}

static void pass_cgroup(struct sieve *sieve, const struct record *record, const struct stamp *stamp)
{
    struct cgroup_record created;
    if (cgroup_record_decode(record, &created))
        cgroup_watch_created(&sieve->cgroups, &created,
                             task_watch_is_described(&sieve->tasks, stamp->tid));
}

static void pass_tracked(struct sieve *sieve, const struct record *record,
                         const struct stamp *stamp)
{
    task_watch_tracked(&sieve->tasks, record, stamp);
    if (sieve->off_cpu)
        off_cpu_roster_note_task(&sieve->off_cpu->roster, record, stamp);
}

/* False if the record has to wait. */
static bool pass(struct sieve *sieve, const struct record *record, const struct event *event)
{
    struct stamp stamp;
    if (!stamp_decode(event, record, &stamp))
        return true;
    sieve->feed.time = stamp.time;
    if (event_plan_is_for_waits(sieve->plan, event))
        return off_cpu_watch_take(sieve->off_cpu, record, event);
    if (record->type == PERF_RECORD_SAMPLE)
        return pass_sample(sieve, record, event);

    intake_retire(&sieve->intake, record);
    if (record->type == PERF_RECORD_LOST)
        pass_lost(sieve, record, event);
    else if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
        pass_switch(sieve, record, &stamp);
    else if (event_plan_is_sampled(sieve->plan, event))
        pass_incidental(sieve, record);
    else if (record->type == PERF_RECORD_CGROUP)
        pass_cgroup(sieve, record, &stamp);
    else if (record->type == PERF_RECORD_KSYMBOL)
        kernel_watch_symbol(&sieve->kernel, record);
    else if (event == sieve->plan->witness)
        task_watch_witnessed(&sieve->tasks, &stamp);
    else
        pass_tracked(sieve, record, &stamp);
    return true;
}

static void deliver(void *context, const struct record *record, const struct event *event,
                    UNUSED uint64_t time)
{
    struct sieve *sieve = context;
    if (likely(!sieve->held.count && pass(sieve, record, event)))
        return;
    chunk_hold(record->chunk);
    vector_push(&sieve->held, (struct held_record){*record, event});
}

static void release_held(struct sieve *sieve)
{
    size_t done = 0;
    vector_for_each(held, &sieve->held) {
        if (!pass(sieve, &held->record, held->event))
            break;
        chunk_release(held->record.chunk);
        done++;
    }
    if (done)
        vector_remove_run(&sieve->held, 0, done);
}

/* Samples that we dropped ourselves are told of just as the kernel tells of its own. */
static void report_dropped(struct sieve *sieve)
{
    u64_vector *dropped = &sieve->intake.dropped;
    for (size_t index = 0; index < dropped->count; index++) {
        const struct event *event = sieve->plan->stored.events.items[index];
        struct lost_record lost = {event->ids.items[0], dropped->items[index]};
        struct stamp stamp = {.pid = -1, .tid = -1, .time = sieve->feed.time, .id = lost.id};
        if (lost.count)
            lost_record_encode(&(struct record_encoder){&sieve->feed.batch.records, event, stamp},
                               &lost);
        sieve->lost.items[index] += lost.count;
        sieve->intake.events->lost.items[index] += lost.count;
    }
    dropped->count = 0;
}

void sieve_pull(struct sieve *sieve)
{
    release_held(sieve);
    intake_pull(&sieve->intake);
    report_dropped(sieve);
}

void sieve_init(struct sieve *sieve, struct event_set *events, struct target *target,
                const annotator_list *annotators)
{
    const struct event_plan *plan = events->plan;
    bool whole_machine = target->kind == TARGET_MACHINE && plan->scope == SCOPE_EVERYTHING;
    *sieve = (struct sieve){
        .plan = plan,
        .target = target,
        .intake = {.events = events, .order = {.deliver = deliver, .context = sieve}},
        .feed = {.annotators = annotators, .tracker = event_plan_stored(plan, plan->tracker)},
        .kernel = {.feed = &sieve->feed},
        .cgroups = {.feed = &sieve->feed,
                    .target = target,
                    .feeds_all = whole_machine || target->kind == TARGET_CGROUPS ||
                                 plan->options->demand_cgroups ||
                                 plan->options->lists_idle_cgroups},
        .tasks = {.describer = {&sieve->feed, &sieve->tasks.memory, plan, exec_is_pending,
                                &sieve->intake},
                  .cgroups = &sieve->cgroups},
    };
    vector_extend_to(&sieve->lost, plan->stored.events.count);
    if (plan->off_cpu)
        sieve->off_cpu = off_cpu_watch_new(events, &sieve->tasks);
}

void sieve_free(struct sieve *sieve)
{
    vector_for_each(held, &sieve->held)
        chunk_release(held->record.chunk);
    vector_free(&sieve->held);
    vector_free(&sieve->lost);
    if (sieve->off_cpu)
        off_cpu_watch_free(sieve->off_cpu);
    task_watch_free(&sieve->tasks);
    cgroup_watch_free(&sieve->cgroups);
    kernel_watch_free(&sieve->kernel);
    feed_free(&sieve->feed);
    intake_free(&sieve->intake);
}
