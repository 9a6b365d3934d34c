#include "record/drain.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/existing.h"

#define BATCH_INTERVAL (100 * NS_PER_MS)
#define UPKEEP_INTERVAL (500 * NS_PER_MS)
/* Only a sample tells of a running task that joins the target, and it may not live for long. */
#define JOINER_INTERVAL (20 * NS_PER_MS)
/* A wake-up on a busy host finds the caches cold, which costs more than a few samples do. */
#define UNHURRIED_BATCH_INTERVAL (NS_PER_SECOND / 3)
#define HOLDING_INTERVAL (2 * NS_PER_MS)
/* After a wake-up, so that a burst of task records costs a few passes rather than one each. */
#define REST (300 * NS_PER_US)
/* The kernel counts a throttle when it ends, which is within a second. */
#define LAST_THROTTLE_WAIT (1100 * NS_PER_MS)

enum {
    UPKEEPS_PER_SECOND = 2,
    UPKEEPS_PER_CGROUP_SWEEP = 20,
    FULL_BATCH = 512 << 10,
    BACKLOG_DROPS_WAIT_STACKS = 6 << 20,
    BACKLOG_DROPS_STACKS = 16 << 20,
    BACKLOG_DROPS_SAMPLES = 32 << 20,
    URGENT_NICENESS = -10,
};

static void publish_losses(struct drain *drain, const u64_vector *lost)
{
    uint64_t samples = 0;
    for (size_t index = 0; index + 1 < lost->count; index++)
        samples += lost->items[index];
    drain->handover->lost_samples = MAX(samples, drain->handover->lost_samples);
    drain->handover->lost_task_records = MAX(vector_last(lost), drain->handover->lost_task_records);
}

static void hand_over(struct drain *drain)
{
    if (drain->sieve.off_cpu)
        off_cpu_watch_end_round(drain->sieve.off_cpu);
    struct feed_batch *batch =
        feed_take_batch(&drain->sieve.feed, atomic_exchange(&drain->handover->spent, NULL));
    publish_losses(drain, &drain->sieve.lost);
    batch->time = clock_now(CLOCK_MONOTONIC);
    batch->wall_clock_time = clock_now(CLOCK_REALTIME);
    drain->last_batch = batch->time;
    drain->handover->backlog += batch->records.size;
    queue_push(&drain->handover->batches, batch);
}

/* A LOST record comes only with the next record that fits, so the kernel's totals may be higher. */
static void tell_total_losses(struct drain *drain)
{
    const struct event_plan *plan = drain->events->plan;
    if (!plan->counts_losses)
        return;
    CLEANUP(vector_free) u64_vector lost = {0};
    event_set_count_losses(drain->events, &lost);
    publish_losses(drain, &lost);
    vector_extend_to(&drain->losses_told, lost.count);

    struct feed *feed = &drain->sieve.feed;
    for (size_t index = 0; index < lost.count; index++) {
        const struct event *event = plan->stored.events.items[index];
        /* Having no time marks it as a total, as in perf's files. */
        struct stamp stamp = {.id = event->ids.items[0]};
        uint64_t *told = &drain->losses_told.items[index];
        if (lost.items[index] > *told)
            lost_samples_record_encode(&(struct record_encoder){&feed->batch.records, event, stamp},
                                       lost.items[index] - *told);
        *told = MAX(*told, lost.items[index]);
    }
}

static void end_output(struct drain *drain, bool ends_recording)
{
    tell_total_losses(drain);
    drain->sieve.feed.batch.ends_output = true;
    drain->sieve.feed.batch.ends_recording = ends_recording;
    hand_over(drain);
}

/* For those who watch the counters: a ring that stays full never gets its LOST record. */
static void publish_total_losses(struct drain *drain)
{
    if (!drain->events->plan->counts_losses)
        return;
    CLEANUP(vector_free) u64_vector lost = {0};
    event_set_count_losses(drain->events, &lost);
    publish_losses(drain, &lost);
}

static void keep_up(struct drain *drain)
{
    event_set_follow_hotplug(drain->events);
    if (target_renew_cgroups(drain->sieve.target))
        event_set_reopen(drain->events);
    target_warn_of_renewals(drain->sieve.target);
    if (drain->events->missed_tasks)
        task_watch_distrust(&drain->sieve.tasks);
    if (drain->events->missed_tasks && drain->sieve.off_cpu)
        off_cpu_watch_distrust(drain->sieve.off_cpu);
    drain->events->missed_tasks = false;

    if (++drain->upkeeps % UPKEEPS_PER_SECOND == 0) {
        task_watch_sweep(&drain->sieve.tasks);
        kernel_watch_follow_modules(&drain->sieve.kernel);
        publish_total_losses(drain);
    }
    if (drain->upkeeps % UPKEEPS_PER_CGROUP_SWEEP == 0)
        cgroup_watch_sweep(&drain->sieve.cgroups);
    drain->next_upkeep = clock_now(CLOCK_MONOTONIC) + UPKEEP_INTERVAL;
}

static void pull(struct drain *drain)
{
    size_t backlog = drain->handover->backlog;
    drain->sieve.intake.pressure = backlog > BACKLOG_DROPS_SAMPLES  ? PRESSURE_DROP_SAMPLES
                                   : backlog > BACKLOG_DROPS_STACKS ? PRESSURE_DROP_STACKS
                                                                    : PRESSURE_NONE;
    struct off_cpu_watch *off_cpu = drain->sieve.off_cpu;
    if (off_cpu)
        off_cpu->writer_is_behind = backlog > BACKLOG_DROPS_WAIT_STACKS;
    uint64_t start = clock_now(CLOCK_MONOTONIC);
    sieve_pull(&drain->sieve);
    if (off_cpu && !drain->sieve.held.count)
        off_cpu_watch_advance(off_cpu, start);
}

static void rest(uint64_t duration)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)duration}, NULL);
}

static bool is_unhurried(const struct drain *drain)
{
    return drain->events->plan->options->unhurried;
}

/* A new task or cgroup never waits long, since what names it may soon be gone. */
static uint64_t next_batch_time(const struct drain *drain)
{
    bool can_wait = is_unhurried(drain) && !drain->sieve.feed.batch.has_descriptions;
    return drain->last_batch + (can_wait ? UNHURRIED_BATCH_INTERVAL : BATCH_INTERVAL);
}

/* True if records have arrived. */
static bool wait_for_records(struct drain *drain, uint64_t now)
{
    uint64_t wait = MAX(next_batch_time(drain), now) - now;
    if (sieve_is_holding(&drain->sieve))
        wait = MIN(wait, HOLDING_INTERVAL);
    else if (drain->sieve.off_cpu)
        wait = MIN(wait, OFF_CPU_INTERVAL);
    else if (drain->events->plan->scope == SCOPE_WITNESSED && !is_unhurried(drain))
        wait = MIN(wait, JOINER_INTERVAL);
    struct epoll_event ready[64];
    int timeout = (int)((wait + NS_PER_MS - 1) / NS_PER_MS);
    return epoll_wait(drain->events->poller, ready, ARRAY_SIZE(ready), timeout) > 0;
}

/* On a busy machine, a short-lived program is gone before an ordinary thread gets a turn. */
static void become_urgent(void)
{
    id_t self = (id_t)gettid();
    int niceness = getpriority(PRIO_PROCESS, self);
    if (niceness <= 0 && niceness > URGENT_NICENESS)
        setpriority(PRIO_PROCESS, self, URGENT_NICENESS);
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
    event_set_stop(drain->events);
    target_renew_cgroups(drain->sieve.target);
    target_warn_of_renewals(drain->sieve.target);
    pull(drain);
    /* With samples stopped, only those of a container without a name can still be waiting. */
    while (drain->sieve.held.count) {
        rest(HOLDING_INTERVAL);
        pull(drain);
    }
    if (drain->sieve.off_cpu)
        finish_waits(drain, drain->sieve.off_cpu);
    end_output(drain, true);
    queue_close(&drain->handover->batches);
}

void *drain_run(void *context)
{
    struct drain *drain = context;
    pthread_setname_np(pthread_self(), "cgperf-drain");
    become_urgent();
    uint64_t now = clock_now(CLOCK_MONOTONIC), last_woken = 0;
    while (!drain->handover->stop) {
        if (wait_for_records(drain, now)) {
            now = clock_now(CLOCK_MONOTONIC);
            if (now - last_woken < REST)
                rest(REST);
            last_woken = now;
        }
        pull(drain);
        now = clock_now(CLOCK_MONOTONIC);
        if (now >= drain->next_upkeep && !drain->sieve.held.count)
            keep_up(drain);
        if (atomic_exchange(&drain->handover->restart, false))
            end_output(drain, false);
        else if (now >= next_batch_time(drain) ||
                 drain->sieve.feed.batch.records.size >= FULL_BATCH)
            hand_over(drain);
    }
    finish(drain);
    return NULL;
}

void drain_begin(struct drain *drain, struct handover *handover, struct event_set *events,
                 struct target *target, const annotator_list *annotators)
{
    *drain = (struct drain){.handover = handover, .events = events};
    sieve_init(&drain->sieve, events, target, annotators);
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET};
    epoll_ctl(events->poller, EPOLL_CTL_ADD, handover->wake, &interest);

    event_set_start_tracking(events);
    existing_feed(&drain->sieve);
    struct buffer *records = &drain->sieve.feed.batch.records;
    record_end(records, record_begin(records, RECORD_FINISHED_INIT, 0));
    hand_over(drain);
    drain->next_upkeep = drain->last_batch + UPKEEP_INTERVAL;
    event_set_start_sampling(events);
}

void drain_free(struct drain *drain)
{
    sieve_free(&drain->sieve);
    vector_free(&drain->losses_told);
}
