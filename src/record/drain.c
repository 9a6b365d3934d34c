#include "record/drain.h"

#include "base/clock.h"
#include "host/urgency.h"
#include "record/track/code_watch.h"
#include "record/track/existing.h"

#define BATCH_INTERVAL (100 * NS_PER_MS)
#define SHORTEST_BATCH_INTERVAL (10 * NS_PER_MS)
#define UPKEEP_INTERVAL NS_PER_SECOND
/* Only a sample tells of a running task that joins the target, and it may not live for long. */
#define JOINER_INTERVAL (20 * NS_PER_MS)
/* So it is with code that is moved, which is mostly soon after it was mapped. */
#define CODE_SETTLING_TIME (200 * NS_PER_MS)
/* A wake-up on a busy host finds the caches cold, which costs more than a few samples do. */
#define UNHURRIED_BATCH_INTERVAL (NS_PER_SECOND / 3)
#define HOLDING_INTERVAL (2 * NS_PER_MS)
/* After a wake-up, so that a burst of task records costs a few passes rather than one each. */
#define REST (300 * NS_PER_US)
/* The kernel counts a throttle when it ends, which is within a second. */
#define LAST_THROTTLE_WAIT (1100 * NS_PER_MS)

enum {
    UPKEEPS_PER_CGROUP_SWEEP = 10,
    /* The sizes that follow grow in step where there is more of both. */
    USUAL_SAMPLES = 4000, /* a second */
    USUAL_CPUS = 4,
    LARGEST_SCALE = 32,
    FULL_BATCH = 512 << 10,
    BACKLOG_DROPS_WAIT_STACKS = 6 << 20,
    BACKLOG_DROPS_STACKS = 16 << 20,
    BACKLOG_DROPS_SAMPLES = 32 << 20,
};

static void publish_losses(struct drain *drain, const u64_vector *lost)
{
    uint64_t samples = 0;
    for (size_t index = 0; index + 1 < lost->count; index++)
        samples += lost->items[index];
    uint64_t backlogged = 0;
    vector_for_each(count, &drain->filter.reader.dropped)
        backlogged += *count;
    drain->handover->backlogged_samples = backlogged;
    drain->handover->lost_samples = MAX(samples, drain->handover->lost_samples);
    drain->handover->lost_task_records = MAX(vector_last(lost), drain->handover->lost_task_records);
}

static void count_losses(struct drain *drain, bool ends_output)
{
    loss_ledger_count(&drain->losses, &drain->filter, ends_output);
    if (drain->losses.counted.count)
        publish_losses(drain, &drain->losses.counted);
}

/* The next batch takes over the memory of one that has been written. */
static struct record_batch *take_batch(struct drain *drain)
{
    struct batch_builder *builder = &drain->filter.builder;
    struct record_batch *batch = NEW(struct record_batch);
    batch->records = builder->records;
    batch->removed_cgroups = builder->removed_cgroups;
    batch->debts = builder->costs.debts;
    builder->costs.debts = (backlog_debts){0};
    builder->records = (struct buffer){0};
    builder->removed_cgroups = (u64_vector){0};
    builder->has_descriptions = false;
    struct record_batch *spent = atomic_exchange(&drain->handover->spent, NULL);
    if (spent)
        builder->records = (struct buffer){TAKE(spent->records.data), 0, spent->records.capacity};
    record_batch_free(spent);
    return batch;
}

static void hand_over(struct drain *drain, bool ends_output, bool ends_recording)
{
    if (ends_output)
        task_watch_check_code(&drain->filter.tasks);
    if (ends_output || loss_ledger_is_behind(&drain->losses, &drain->filter))
        count_losses(drain, ends_output);
    publish_losses(drain, &drain->filter.lost);
    struct record_batch *batch = take_batch(drain);
    if (drain->off_cpu)
        batch->waits = off_cpu_watch_end_round(drain->off_cpu);
    batch->ends_output = ends_output;
    batch->ends_recording = ends_recording;
    batch->time = drain->last_batch = clock_now(CLOCK_MONOTONIC);
    batch->wall_clock_time = clock_now(CLOCK_REALTIME);
    drain->handover->backlog += batch->records.size;
    queue_push(&drain->handover->batches, batch);
}

static void keep_up(struct drain *drain, uint64_t now)
{
    if (drain->source->hooks->follow_target(drain->source)) {
        task_watch_lose(&drain->filter.tasks, 0);
        if (drain->off_cpu)
            off_cpu_watch_distrust(drain->off_cpu);
    }
    if (now < drain->next_upkeep)
        return;
    task_watch_sweep(&drain->filter.tasks);
    kernel_watch_follow_modules(&drain->filter.kernel);
    count_losses(drain, false);
    if (++drain->upkeeps % UPKEEPS_PER_CGROUP_SWEEP == 0)
        cgroup_watch_sweep(&drain->filter.cgroups);
    drain->next_upkeep = clock_now(CLOCK_MONOTONIC) + UPKEEP_INTERVAL;
}

static size_t scaled_down(const struct drain *drain, size_t size)
{
    uint64_t scale = MIN(drain->source->plan.most_samples / USUAL_SAMPLES,
                         (uint64_t)(drain->source->highest_cpu + 1) / USUAL_CPUS);
    return size / MIN(MAX(scale, 1U), (uint64_t)LARGEST_SCALE);
}

static void pull(struct drain *drain)
{
    /* Task records have a bound of their own, and one container's must not cost others stacks. */
    size_t backlog = drain->handover->backlog;
    backlog -= MIN(backlog, shares_used(drain->handover->shares, RESOURCE_BACKLOG));
    backlog = scaled_down(drain, backlog);
    drain->filter.reader.pressure = backlog > BACKLOG_DROPS_SAMPLES  ? PRESSURE_DROP_SAMPLES
                                    : backlog > BACKLOG_DROPS_STACKS ? PRESSURE_DROP_STACKS
                                                                     : PRESSURE_NONE;
    struct off_cpu_watch *off_cpu = drain->off_cpu;
    if (off_cpu)
        off_cpu->writer_is_behind = backlog > BACKLOG_DROPS_WAIT_STACKS;
    uint64_t start = clock_now(CLOCK_MONOTONIC);
    target_filter_pull(&drain->filter);
    if (off_cpu && !drain->filter.held.count)
        off_cpu_watch_advance(off_cpu, start);
}

/* The totals are read first, so that every sample of the time that they cover is in hand. */
static void tell_unsampled_time(struct drain *drain, bool recording_ends)
{
    if (!unsampled_time_read(&drain->filter.unsampled, recording_ends))
        return;
    pull(drain);
    if (!drain->filter.held.count)
        unsampled_time_settle(&drain->filter.unsampled, recording_ends);
}

static void rest(uint64_t duration)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)duration}, NULL);
}

static bool is_unhurried(const struct drain *drain)
{
    return drain->source->plan.options->unhurried;
}

/* A new task or cgroup never waits long, since what names it may soon be gone. */
static uint64_t next_batch_time(const struct drain *drain)
{
    bool can_wait = is_unhurried(drain) && !drain->filter.builder.has_descriptions;
    uint64_t interval = can_wait ? UNHURRIED_BATCH_INTERVAL : BATCH_INTERVAL;
    const struct runtime_processes *late = drain->handover->runtimes;
    uint64_t wanted = late ? runtime_processes_longest_wait(late) : interval;
    return drain->last_batch + MIN(interval, MAX(wanted, SHORTEST_BATCH_INTERVAL));
}

/* True if records have arrived. */
static bool wait_for_records(struct drain *drain, uint64_t now)
{
    uint64_t wait = MAX(MIN(next_batch_time(drain), drain->sampling_due ?: UINT64_MAX), now) - now;
    if (target_filter_is_holding(&drain->filter))
        wait = MIN(wait, HOLDING_INTERVAL);
    else if (drain->off_cpu)
        wait = MIN(wait, OFF_CPU_INTERVAL);
    else if (!is_unhurried(drain) && (drain->source->plan.scope == SCOPE_TWO_TRACKERS ||
                                      now < drain->filter.tasks.last_map + CODE_SETTLING_TIME))
        wait = MIN(wait, JOINER_INTERVAL);
    return drain->source->hooks->wait(drain->source, wait);
}

static void finish_waits(struct drain *drain, struct off_cpu_watch *watch)
{
    off_cpu_watch_stop(watch);
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + LAST_THROTTLE_WAIT;
    while (!off_cpu_watch_is_settled(watch) && watch->time < deadline) {
        rest(OFF_CPU_INTERVAL / 2);
        pull(drain);
    }
    off_cpu_watch_give_up(watch);
}

static void finish(struct drain *drain)
{
    tell_unsampled_time(drain, true);
    drain->source->hooks->stop_sampling(drain->source);
    drain->handover->sampling_until = clock_now(CLOCK_MONOTONIC);
    if (drain->off_cpu)
        drain->off_cpu->tracker.sampled.until = drain->handover->sampling_until;
    pull(drain);
    /* With samples stopped, only those of a container without a name can still be waiting. */
    while (drain->filter.held.count ||
           (drain->off_cpu && drain->off_cpu->time < drain->handover->sampling_until)) {
        rest(HOLDING_INTERVAL);
        pull(drain);
    }
    if (drain->off_cpu)
        finish_waits(drain, drain->off_cpu);
    hand_over(drain, true, true);
    queue_close(&drain->handover->batches);
}

static void start_sampling_if_due(struct drain *drain)
{
    if (!drain->sampling_due || clock_now(CLOCK_MONOTONIC) < drain->sampling_due)
        return;
    struct target_filter *filter = &drain->filter;
    drain->sampling_due = 0;
    drain->handover->sampling_since = clock_now(CLOCK_MONOTONIC);
    if (drain->off_cpu)
        drain->off_cpu->tracker.sampled.since = drain->handover->sampling_since;
    drain->source->hooks->start_sampling(drain->source);
    unsampled_time_begin(&filter->unsampled, &filter->reader, &filter->cgroups);
}

void *drain_run(void *context)
{
    struct drain *drain = context;
    pthread_setname_np(pthread_self(), "cgperf-drain");
    /* On a busy machine, a short-lived program is gone before an ordinary thread gets a turn. */
    urgency_raise();
    uint64_t now = clock_now(CLOCK_MONOTONIC), last_woken = 0;
    while (!drain->handover->stop) {
        if (wait_for_records(drain, now)) {
            now = clock_now(CLOCK_MONOTONIC);
            if (now - last_woken < REST)
                rest(REST);
            last_woken = now;
        }
        start_sampling_if_due(drain);
        pull(drain);
        now = clock_now(CLOCK_MONOTONIC);
        if (now >= next_batch_time(drain))
            tell_unsampled_time(drain, false);
        if (!drain->filter.held.count)
            keep_up(drain, now);
        if (atomic_exchange(&drain->handover->restart, false))
            hand_over(drain, true, false);
        else if (now >= next_batch_time(drain) ||
                 scaled_down(drain, drain->filter.builder.records.size) >= FULL_BATCH)
            hand_over(drain, false, false);
    }
    finish(drain);
    return NULL;
}

static void show_to_enrichers(void *enrichers, const struct task_event *event, struct buffer *out)
{
    enrichers_call((enricher_list *)enrichers, drained, event, out);
}

static void show_ahead(void *enrichers, const struct task_event *event)
{
    enrichers_call((enricher_list *)enrichers, foreseen, event);
}

static void show_description(void *enrichers, struct sample_bytes message)
{
    enrichers_call((enricher_list *)enrichers, described, message);
}

void drain_begin(struct drain *drain, struct handover *handover, struct sample_source *source,
                 enricher_list *enrichers)
{
    *drain = (struct drain){handover, source, .losses.counted_at = clock_now(CLOCK_MONOTONIC)};
    struct target_filter *filter = &drain->filter;
    target_filter_init(filter, source, handover->shares);
    filter->builder.describing = show_to_enrichers;
    filter->builder.context = filter->reader.described_context = enrichers;
    filter->builder.costs.foresight = (struct foresight){show_ahead, enrichers};
    filter->reader.described = show_description;
    if (source->plan.options->off_cpu)
        drain->off_cpu = off_cpu_watch_new(filter);

    source->hooks->start_tracking(source);
    existing_tell(filter);
    struct buffer *records = &filter->builder.records;
    enrichers_call(enrichers, sampling_starts, records);
    record_end(records, record_begin(records, RECORD_FINISHED_INIT, 0));
    hand_over(drain, false, false);
    drain->next_upkeep = drain->last_batch + UPKEEP_INTERVAL;
    drain->sampling_due = clock_now(CLOCK_MONOTONIC) + source->plan.options->delay;
    start_sampling_if_due(drain);
}

bool drain_mapping_lasted(void *context, const struct mmap_record *map, uint64_t since,
                          uint64_t until)
{
    struct drain *drain = context;
    return drain_costs_allow_more(&drain->filter.builder.costs) &&
           code_watch_mapping_lasted(&drain->filter.reader, map, (struct time_span){since, until});
}

void drain_free(struct drain *drain)
{
    if (drain->off_cpu)
        off_cpu_watch_free(drain->off_cpu);
    target_filter_free(&drain->filter);
    loss_ledger_free(&drain->losses);
}
