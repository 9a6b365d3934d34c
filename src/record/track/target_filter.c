#include "record/track/target_filter.h"

/* False if the sample has to wait. */
static bool pass_sample(struct target_filter *filter, const struct record *record,
                        const struct event *event)
{
    struct sample sample;
    if (!sample_decode(event, record, &sample) ||
        task_watch_is_held(&filter->tasks, sample.stamp.pid))
        return true;
    enum container_verdict verdict = CONTAINER_CHOSEN;
    if (filter->plan->tracks_cgroups)
        verdict = cgroup_watch_judge_sample(&filter->cgroups, sample.cgroup);
    if (verdict == CONTAINER_CHOSEN) {
        task_watch_sampled(&filter->tasks, &sample);
        buffer_put(&filter->builder.records, record->bytes, record->size);
        if (event == filter->unsampled.clock)
            unsampled_time_note(&filter->unsampled, &sample);
        if (filter->follower)
            filter->follower->sampled(filter->follower, &sample);
    }
    return verdict != CONTAINER_UNDECIDED;
}

/* `ids` are a pid and a tid in a record of the batch, which may be those of a stranger. */
static void hide_stranger(const struct target_filter *filter, char *ids)
{
    int32_t tid = (int32_t)load_u32(ids + sizeof(int32_t));
    if (tid > 0 && !task_watch_is_described(&filter->tasks, tid))
        memset(ids, 0xff, 2 * sizeof(int32_t));
}

/* A record that is about an event or a CPU, and only happens to name tasks. */
static void pass_incidental(struct target_filter *filter, const struct record *record)
{
    enum {
        TRAILER_SIZE = 5 * sizeof(uint64_t) /* task, time, stream id, CPU and id */
    };
    struct buffer *out = &filter->builder.records;
    buffer_put(out, record->bytes, record->size);
    hide_stranger(filter, out->data + out->size - TRAILER_SIZE);
    if (record->type == PERF_RECORD_SWITCH_CPU_WIDE && filter->plan->scope != SCOPE_EVERYTHING)
        hide_stranger(filter, out->data + out->size - record->size + RECORD_HEADER_SIZE);
}

/* As the task's own event would have told it: without the other task. */
static void pass_own_switch(struct target_filter *filter, const struct record *record,
                            const struct event *event, const struct stamp *stamp)
{
    struct buffer *out = &filter->builder.records;
    size_t start = record_begin(out, PERF_RECORD_SWITCH, record->misc);
    stamp_encode(out, event, stamp);
    record_end(out, start);
}

static void pass_switch(struct target_filter *filter, const struct record *record,
                        const struct event *event, const struct stamp *stamp)
{
    if (!filter->plan->sees_neighbours && !filter->plan->filter)
        task_watch_saw(&filter->tasks, stamp);
    else if (!task_watch_is_described(&filter->tasks, stamp->tid) ||
             task_watch_is_held(&filter->tasks, stamp->pid))
        return;
    if (filter->plan->filter)
        pass_own_switch(filter, record, event, stamp);
    else
        pass_incidental(filter, record);
}

static void pass_lost(struct target_filter *filter, const struct record *record,
                      const struct event *event)
{
    struct lost_record lost;
    if (!lost_record_decode(record, &lost))
        return;
    filter->lost.items[event_plan_stored(filter->plan, event)->index] += lost.count;
    pass_incidental(filter, record);
}

static void pass_new_cgroup(struct target_filter *filter, const struct task_event *event)
{
    uint64_t id = event->cgroup.id;
    AUTO_FREE char *path = cgroupfs_path_of_new(filter->target->cgroupfs, id, event->cgroup.path);
    if (path)
        cgroup_watch_created(&filter->cgroups, &(struct cgroup_record){id, path},
                             task_watch_is_described(&filter->tasks, event->tid));
}

static void pass_task_event(struct target_filter *filter, const struct task_event *event)
{
    if (event->kind == TASK_NEW_CGROUP)
        pass_new_cgroup(filter, event);
    else if (event->kind == TASK_KERNEL_SYMBOL)
        kernel_watch_symbol(&filter->kernel, &event->symbol);
    else if (event->kind == TASK_LOSS)
        task_watch_lose(&filter->tasks, filter->blind.since);
    else
        task_watch_tracked(&filter->tasks, event);
    hidden_cgroups_note_task(&filter->hidden, &event->stamp);
    if (filter->follower)
        filter->follower->changed(filter->follower, event);
}

static void pass_other(struct target_filter *filter, const struct record *record,
                       const struct event *event, enum event_role role)
{
    struct task_event task;
    if (!task_event_decode(event, record, &task))
        return;
    source_reader_retire(&filter->reader, &task);
    /* There the forks tell who is inside. */
    if (role == ROLE_INNER_TRACKER && filter->plan->filter)
        return;
    if (record->type == PERF_RECORD_LOST)
        pass_lost(filter, record, event);
    else if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
        pass_switch(filter, record, event, &task.stamp);
    else if (role == ROLE_SAMPLED)
        pass_incidental(filter, record);

    if (role == ROLE_INNER_TRACKER && task.kind != TASK_LOSS)
        task_watch_made_inside(&filter->tasks, &task.stamp);
    else if (role != ROLE_SAMPLED)
        pass_task_event(filter, &task);
}

static void set_blind(struct target_filter *filter, bool blind)
{
    if (blind != filter->tasks.describer.blind)
        kernel_watch_set_blind(&filter->kernel, blind);
    filter->tasks.describer.blind = blind;
}

/* A LOST record comes after the loss, if at all, so it is too late to go by. */
static void follow_gaps(struct target_filter *filter, uint64_t time)
{
    for (size_t index = filter->reader.gaps.count; index--;) {
        struct time_span gap = filter->reader.gaps.items[index];
        if (gap.since >= time)
            continue;
        uint64_t since = filter->tasks.describer.blind ? filter->blind.since : gap.since;
        filter->blind =
            (struct time_span){MIN(since, gap.since), MAX(filter->blind.until, gap.until)};
        vector_remove(&filter->reader.gaps, index);
        set_blind(filter, true);
        task_watch_lose(&filter->tasks, gap.since);
    }
    if (filter->tasks.describer.blind && time > filter->blind.until) {
        set_blind(filter, false);
        task_watch_lose(&filter->tasks, filter->blind.since);
    }
}

/* False if the record has to wait. */
static bool pass(struct target_filter *filter, const struct record *record,
                 const struct event *event)
{
    struct stamp stamp;
    if (!stamp_decode(event, record, &stamp))
        return true;
    if (filter->follower && !filter->follower->reach(filter->follower, stamp.time))
        return false;
    filter->builder.time = stamp.time;
    if (unlikely(filter->reader.gaps.count || filter->tasks.describer.blind))
        follow_gaps(filter, stamp.time);
    task_watch_check_flood(&filter->tasks, &stamp);
    if (unlikely(stamp.time > filter->kernel.looked_at) && record->type == PERF_RECORD_SAMPLE)
        kernel_watch_follow_modules(&filter->kernel);
    enum event_role role = event_plan_role(filter->plan, event);
    if (filter->plan->tracks_cgroups && record->type == PERF_RECORD_SAMPLE)
        hidden_cgroups_mend_sample(&filter->hidden, record, event);
    if (event_role_is_off_cpu(role))
        return filter->follower->take(filter->follower, record, event);
    if (record->type == PERF_RECORD_SAMPLE)
        return pass_sample(filter, record, event);
    pass_other(filter, record, event, role);
    return true;
}

static void deliver(void *context, const struct record *record, const struct event *event,
                    UNUSED uint64_t time)
{
    struct target_filter *filter = context;
    if (likely(!filter->held.count && pass(filter, record, event)))
        return;
    chunk_hold(record->chunk);
    vector_push(&filter->held, (struct held_record){*record, event});
}

static void release_held(struct target_filter *filter)
{
    size_t done = 0;
    vector_for_each(held, &filter->held) {
        if (!pass(filter, &held->record, held->event))
            break;
        chunk_release(held->record.chunk);
        done++;
    }
    if (done)
        vector_remove_run(&filter->held, 0, done);
}

/* Samples that we dropped ourselves are told of just as the kernel tells of its own. */
static void report_dropped(struct target_filter *filter)
{
    const u64_vector *dropped = &filter->reader.dropped;
    for (size_t index = 0; index < dropped->count; index++) {
        const struct event *event = filter->plan->stored.events.items[index];
        struct lost_record lost = {event->ids.items[0],
                                   dropped->items[index] - filter->dropped.items[index]};
        struct stamp stamp = {
            .pid = -1, .tid = -1, .time = filter->reader.overflow.until, .id = lost.id};
        if (lost.count)
            lost_record_encode(&(struct record_encoder){&filter->builder.records, event, stamp},
                               &lost);
        filter->lost.items[index] += lost.count;
        filter->dropped.items[index] += lost.count;
    }
}

void target_filter_pull(struct target_filter *filter)
{
    drain_costs_begin_pull(&filter->builder.costs);
    release_held(filter);
    source_reader_pull(&filter->reader);
    task_watch_check_floods(&filter->tasks);
    source_reader_forget(&filter->reader, filter->builder.time);
    report_dropped(filter);
}

void target_filter_init(struct target_filter *filter, struct sample_source *source,
                        struct shares *shares)
{
    const struct event_plan *plan = &source->plan;
    struct target *target = source->target;
    bool whole_machine = target->kind == TARGET_MACHINE && plan->scope == SCOPE_EVERYTHING;
    *filter = (struct target_filter){
        .plan = plan,
        .target = target,
        .reader = {.source = source, .order = {.deliver = deliver, .context = filter}},
        .builder = {.tracker = event_plan_stored(plan, plan->with_role[ROLE_TRACKER]),
                    .costs = {shares, &filter->reader}},
        .kernel = {.builder = &filter->builder},
        .cgroups = {.builder = &filter->builder,
                    .target = target,
                    .sees_neighbours = plan->sees_neighbours,
                    .tells_all = whole_machine || target->kind == TARGET_CGROUPS ||
                                 plan->options->demand_cgroups ||
                                 plan->options->lists_idle_cgroups},
        .tasks = {.describer = {&filter->builder, &filter->tasks.memory, plan, &filter->reader},
                  .cgroups = &filter->cgroups},
        .hidden = {&filter->tasks,
                   plan->tracks_cgroups && cgroupfs_may_hide_from_perf(target->cgroupfs)},
    };
    vector_extend_to(&filter->lost, plan->stored.events.count);
    vector_extend_to(&filter->dropped, plan->stored.events.count);
}

void target_filter_free(struct target_filter *filter)
{
    vector_for_each(held, &filter->held)
        chunk_release(held->record.chunk);
    vector_free(&filter->held);
    vector_free(&filter->lost);
    vector_free(&filter->dropped);
    unsampled_time_free(&filter->unsampled);
    task_watch_free(&filter->tasks);
    cgroup_watch_free(&filter->cgroups);
    kernel_watch_free(&filter->kernel);
    batch_builder_free(&filter->builder);
    source_reader_free(&filter->reader);
}
