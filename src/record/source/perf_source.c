/* The kernel's rings as a source of samples. */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "live/target_changes.h"
#include "record/source/ring_guard.h"

/* Not every change of the target is announced. */
#define LOOK_INTERVAL (500 * NS_PER_MS)

struct perf_source {
    struct sample_source source;
    struct event_set events;
    struct ring_guard guard;
    struct target_changes changes;
    uint64_t next_look;
    int waker;
};

static struct perf_source *self_of(const struct sample_source *source)
{
    return container_of(source, struct perf_source, source);
}

static void start_tracking(struct sample_source *source)
{
    /* The changes that are noted leave out mappings of data. */
    if (source->plan.sampler && !source->plan.maps_data)
        sampler_start_noting_changes(source->plan.sampler);
    event_set_enable(&self_of(source)->events, false);
    if (source->plan.off_cpu_plan.tap)
        scheduler_tap_start(source->plan.off_cpu_plan.tap);
}

static void start_sampling(struct sample_source *source)
{
    event_set_enable(&self_of(source)->events, true);
    self_of(source)->next_look = clock_now(CLOCK_MONOTONIC) + LOOK_INTERVAL;
}

static void stop_sampling(struct sample_source *source)
{
    event_set_stop(&self_of(source)->events);
    target_renew_cgroups(source->target);
    target_warn_of_renewals(source->target);
}

static bool wait_for_records(struct sample_source *source, uint64_t timeout)
{
    struct perf_source *self = self_of(source);
    struct epoll_event ready[64];
    int count = epoll_wait(self->events.poller, ready, ARRAY_SIZE(ready),
                           (int)((timeout + NS_PER_MS - 1) / NS_PER_MS));
    for (int i = 0; i < count; i++) {
        if (ready[i].data.ptr == &self->changes)
            self->next_look = 0;
    }
    return count > 0;
}

static void wake(struct sample_source *source)
{
    eventfd_write(self_of(source)->waker, 1);
}

/* The second turn takes what followed the gap. A flood would go on for ever. */
static void read_task_records(struct ring *ring, const struct source_visitor *visitor)
{
    for (int turn = 0; turn < 2; turn++) {
        if (ring_read_gapless(ring, LARGEST_TASK_RECORD, visitor->take, visitor->context))
            return;
        visitor->missed_tasks(visitor->context, (struct time_span){0, clock_now(CLOCK_MONOTONIC)});
    }
}

static void pull(struct sample_source *source, bool tasks_only,
                 const struct source_visitor *visitor)
{
    ring_guard_relieve(&self_of(source)->guard, visitor);
    vector_for_each(on, &self_of(source)->events.cpus) {
        for (enum event_role role = 0; role < ROLE_COUNT; role++) {
            struct ring *ring = &on->rings[role];
            if (!ring_is_open(ring) || (tasks_only && role != ROLE_TRACKER))
                continue;
            uint64_t full_until = ring_is_nearly_full(ring) ? clock_now(CLOCK_MONOTONIC) : 0;
            if (role == ROLE_TRACKER)
                read_task_records(ring, visitor);
            else
                ring_read(ring, visitor->take, visitor->context);
            if (unlikely(full_until))
                visitor->overflowed(visitor->context, full_until);
        }
    }
    ring_guard_release(&self_of(source)->guard);
}

static void add_losses(const struct sample_source *source, u64_vector *lost)
{
    event_set_add_losses(&self_of(source)->events, lost);
}

static uint64_t last_change(const struct sample_source *source, int32_t id)
{
    return source->plan.sampler ? sampler_last_change(source->plan.sampler, id) : UINT64_MAX;
}

static bool follow_target(struct sample_source *source)
{
    struct perf_source *self = self_of(source);
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (now < self->next_look)
        return false;
    self->next_look = now + LOOK_INTERVAL;
    CLEANUP(vector_free) int_vector arrived = {0};
    target_changes_look(&self->changes, &arrived);
    bool missed = event_set_follow_hotplug(&self->events);
    if (target_renew_cgroups(source->target)) {
        event_set_reopen(&self->events);
        missed = true;
    }
    target_warn_of_renewals(source->target);
    return missed;
}

static uint64_t read_count(const struct sample_source *source, const struct event *event)
{
    return event_set_read_count(&self_of(source)->events, event);
}

static struct error *add_thread(struct sample_source *source, int tid)
{
    return event_set_add_thread(&self_of(source)->events, tid);
}

static void pause_off_cpu_stacks(struct sample_source *source, int cpu, bool paused)
{
    event_set_pause_off_cpu_stacks(&self_of(source)->events, cpu, paused);
}

static void close_source(struct sample_source *source)
{
    struct perf_source *self = self_of(source);
    ring_guard_close(&self->guard);
    event_set_close(&self->events);
    target_changes_close(&self->changes);
    cleanup_descriptor(&self->waker);
    event_plan_free(&source->plan);
    vector_free(&source->ids);
    free(self);
}

struct error *perf_source_open(const struct sampling_options *options, struct target *target,
                               struct sample_source **opened)
{
    static const struct source_hooks hooks = {
        start_tracking, start_sampling, stop_sampling,        wait_for_records, wake,
        pull,           add_losses,     last_change,          follow_target,    close_source,
        read_count,     add_thread,     pause_off_cpu_stacks,
    };
    struct perf_source *self = NEW(struct perf_source);
    self->source = (struct sample_source){&hooks, target};
    *opened = &self->source;
    target_changes_open(&self->changes, target);
    self->waker = eventfd(0, EFD_CLOEXEC);
    if (self->waker < 0)
        return error_errno(errno, "cannot wait for records");
    TRY(event_plan_make(&self->source.plan, options, target,
                        (struct event_host){perf_rights_probe(), &kernel_event_trials}));
    event_plan_read_in_kernel(&self->source.plan);
    struct event_plan *plan = &self->source.plan;
    if (options->off_cpu)
        TRY(off_cpu_plan_make(&plan->off_cpu_plan, target,
                              plan->reads_runtimes ? plan->sampler : NULL));
    TRY(event_set_open(&self->events, &self->source));
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET};
    epoll_ctl(self->events.poller, EPOLL_CTL_ADD, self->waker, &interest);
    interest.data.ptr = &self->changes;
    epoll_ctl(self->events.poller, EPOLL_CTL_ADD, self->changes.poller, &interest);
    self->source.highest_cpu = vector_last(&self->events.cpus).cpu;
    return ring_guard_start(&self->guard, &self->events, self->waker);
}
