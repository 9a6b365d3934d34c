#include "record/event_set.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/log.h"
#include "host/cpus.h"

enum {
    WAKE_SHARE = 4, /* the drain wakes when one part in so many of a ring has filled */
    SMALLEST_LOCK_LIMIT = 64 << 10,
    MAX_READ_WORDS = 2048, /* the kernel's limit for a group */
};

static bool samples_cpu(const struct event_set *set, int cpu)
{
    const int_vector *chosen = &set->target->options->cpus;
    return !chosen->count || cpus_contain(chosen, cpu);
}

static struct error *open_ring(struct event_set *set, struct ring *ring, int cpu, uint64_t size,
                               uint64_t wake_bytes)
{
    if (ring_is_open(ring))
        return NULL;
    TRY(ring_open(ring, cpu, size, (uint32_t)wake_bytes));
    struct epoll_event interest = {.events = EPOLLIN};
    if (epoll_ctl(set->poller, EPOLL_CTL_ADD, ring->descriptor, &interest) != 0)
        return error_errno(errno, "cannot wait for records");
    return NULL;
}

static struct error *open_wait_rings(struct event_set *set, struct cpu_events *on)
{
    uint64_t news_size = set->plan->waits.scheduler_ring_size;
    uint64_t stacks_size = set->plan->waits.stacks.ring_size;
    TRY(open_ring(set, &on->scheduler, on->cpu, news_size, news_size / WAKE_SHARE));
    return open_ring(set, &on->wait_stacks, on->cpu, stacks_size, stacks_size / WAKE_SHARE);
}

/* Each task record of the target wakes the drain, but those of strangers need no haste. */
static struct error *open_rings(struct event_set *set, struct cpu_events *on)
{
    const struct event_plan *plan = set->plan;
    uint64_t task_size = plan->task_ring_size, sample_size = plan->stacks.ring_size;
    TRY(open_ring(set, &on->tasks, on->cpu, task_size, plan->witness ? task_size / WAKE_SHARE : 1));
    if (!samples_cpu(set, on->cpu))
        return NULL;
    if (plan->off_cpu)
        TRY(open_wait_rings(set, on));
    if (plan->witness)
        TRY(open_ring(set, &on->witnessed, on->cpu, task_size, 1));
    return open_ring(set, &on->samples, on->cpu, sample_size, sample_size / WAKE_SHARE);
}

static const struct ring *ring_of(const struct event_plan *plan, const struct cpu_events *on,
                                  const struct event *event)
{
    if (event_plan_is_sampled(plan, event))
        return &on->samples;
    if (event_plan_is_for_waits(plan, event))
        return event == plan->off_cpu ? &on->wait_stacks : &on->scheduler;
    return event == plan->witness ? &on->witnessed : &on->tasks;
}

static void register_id(struct event_set *set, const struct cpu_events *on,
                        const struct open_event *opened)
{
    struct event_plan *plan = set->plan;
    uint32_t index = opened->event->index;
    event_list_add_id(&plan->kernel, plan->kernel.events.items[index], opened->id);
    if (set->started || index > plan->tracker->index)
        return;
    event_list_add_id(&plan->stored, plan->stored.events.items[index], opened->id);
    uint64_t ring = (uint64_t)(on - set->cpus.items);
    vector_push(&set->ids, (struct id_index_entry){opened->id, ring, on->cpu, opened->tid});
}

/* `*descriptor` is -1 if the thread has gone. */
static struct error *open_event(struct event_set *set, struct cpu_events *on,
                                const struct event *event, const struct perf_event_place *place,
                                int *descriptor)
{
    bool sampled = !event_is_dummy(event) || event_plan_is_sampled(set->plan, event);
    *descriptor = perf_event_open(&event->attr, place);
    if (*descriptor < 0)
        return errno == ESRCH ? NULL
                              : perf_event_explain_open(errno, sampled ? event->name : NULL,
                                                        &event->attr, place);
    vector_push(&on->events, (struct open_event){*descriptor, place->tid, 0, event});
    int failure = ring_attach(ring_of(set->plan, on, event), *descriptor);
    if (failure || ioctl(*descriptor, PERF_EVENT_IOC_ID, &vector_last(&on->events).id) != 0)
        return error_errno(failure ? failure : errno, "cannot connect %s to its ring", event->name);
    register_id(set, on, &vector_last(&on->events));
    return NULL;
}

static struct error *open_helper(struct event_set *set, struct cpu_events *on,
                                 const struct event *helper, const struct perf_event_place *place)
{
    int descriptor;
    return helper ? open_event(set, on, helper, place, &descriptor) : NULL;
}

static struct error *open_sampled(struct event_set *set, struct cpu_events *on,
                                  struct perf_event_place place)
{
    int leader = -1;
    for (size_t index = 0; index < set->plan->specs.count; index++) {
        const struct event_spec *spec = &set->plan->specs.items[index];
        bool leads = spec->leader == index;
        int descriptor = -1;
        place.leader = leads ? -1 : leader;
        if ((leads || leader >= 0) && (!spec->cpus.count || cpus_contain(&spec->cpus, on->cpu)))
            TRY(open_event(set, on, set->plan->kernel.events.items[index], &place, &descriptor));
        if (leads)
            leader = descriptor;
    }
    place.leader = -1;
    return open_helper(set, on, set->plan->off_cpu, &place);
}

static struct perf_event_place place_of(int tid, int cpu)
{
    return (struct perf_event_place){.tid = tid, .cpu = cpu, .cgroup = -1, .leader = -1};
}

/* The events that watch the CPU itself. */
static struct error *open_cpu(struct event_set *set, struct cpu_events *on)
{
    const struct event_plan *plan = set->plan;
    struct perf_event_place whole = place_of(-1, on->cpu);
    TRY(open_rings(set, on));
    for (size_t act = 0; plan->scheduler && act < ACT_COUNT; act++)
        TRY(open_helper(set, on, plan->kernel.events.items[plan->scheduler->index + act], &whole));
    if (!target_is_wide(set->target))
        return open_helper(set, on, plan->lookout, &whole);

    CLEANUP(vector_free) perf_event_places places = {0};
    if (samples_cpu(set, on->cpu))
        target_places_on_cpu(set->target, on->cpu, &places);
    vector_for_each(place, &places)
        TRY(open_sampled(set, on, *place));
    TRY(open_helper(set, on, plan->tracker, &whole));
    /* The kernel serves the newest event first, so a witness's copy precedes the tracker's. */
    vector_for_each(place, &places)
        TRY(open_helper(set, on, plan->witness, place));
    return NULL;
}

/* A thread's events can be opened for an offline CPU too, and then need no care later. */
static struct error *open_thread(struct event_set *set, int tid, bool sampled, bool tracked)
{
    vector_for_each(on, &set->cpus) {
        struct perf_event_place place = place_of(tid, on->cpu);
        if (sampled && samples_cpu(set, on->cpu))
            TRY(open_sampled(set, on, place));
        if (tracked)
            TRY(open_helper(set, on, set->plan->tracker, &place));
    }
    return NULL;
}

struct error *event_set_add_thread(struct event_set *set, int tid)
{
    return open_thread(set, tid, true, true);
}

static struct error *open_threads(struct event_set *set)
{
    /* Any thread of a process can map code that the threads of -t go on to run. */
    bool tracks_siblings = set->target->options->tids.count > 0;
    CLEANUP(vector_free) int_vector siblings = {0};
    int last_pid = 0;
    vector_for_each(thread, &set->target->threads) {
        TRY(open_thread(set, thread->tid, true, !tracks_siblings));
        if (tracks_siblings && thread->pid != last_pid)
            procfs_list_threads(thread->pid, &siblings);
        last_pid = thread->pid;
    }
    vector_for_each(tid, &siblings)
        TRY(open_thread(set, *tid, false, true));
    return NULL;
}

static void close_cpu(struct cpu_events *on)
{
    vector_for_each(opened, &on->events)
        close(opened->descriptor);
    vector_free(&on->events);
    ring_close(&on->tasks);
    ring_close(&on->samples);
    ring_close(&on->witnessed);
    ring_close(&on->scheduler);
    ring_close(&on->wait_stacks);
}

static bool needs_rings(const struct event_set *set, const int_vector *online, int cpu)
{
    return !target_is_wide(set->target) || cpus_contain(online, cpu);
}

static struct error *open_all_rings(struct event_set *set, const int_vector *online,
                                    uint64_t lock_limit)
{
    size_t count = target_is_wide(set->target) ? online->count : set->cpus.count;
    vector_for_each(on, &set->cpus)
        close_cpu(on);
    TRY(event_plan_lay_out(set->plan, set->target, count, lock_limit));
    vector_for_each(on, &set->cpus) {
        if (needs_rings(set, online, on->cpu))
            TRY(open_rings(set, on));
    }
    return NULL;
}

/* Other processes of this user may hold a part of the limit, so settle for less if need be. */
static struct error *fit_rings(struct event_set *set, const int_vector *online)
{
    const struct event_plan *plan = set->plan;
    for (uint64_t limit = plan->rights.ring_budget;;) {
        struct error *error = open_all_rings(set, online, limit);
        uint64_t asked = (plan->stacks.ring_size + plan->task_ring_size) * set->cpus.count;
        limit = MIN(limit, asked) / 2;
        if (!error || error->errnum != EPERM || plan->options->ring_size ||
            limit < SMALLEST_LOCK_LIMIT)
            return error;
        error_free(error);
    }
}

static struct error *check_all_opened(const struct event_set *set)
{
    vector_for_each(event, &set->plan->stored.events) {
        if ((*event)->ids.count)
            continue;
        if (target_has_ended(set->target) || !event_plan_is_sampled(set->plan, *event))
            return error_new("the target exited before the recording could begin");
        return error_new("the event %s counts on none of the chosen CPUs", (*event)->name);
    }
    return NULL;
}

struct error *event_set_open(struct event_set *set, struct event_plan *plan,
                             const struct target *target)
{
    *set = (struct event_set){.plan = plan, .target = target};
    set->poller = epoll_create1(EPOLL_CLOEXEC);
    if (set->poller < 0)
        return error_errno(errno, "cannot wait for records");

    CLEANUP(vector_free) int_vector present = {0};
    CLEANUP(vector_free) int_vector online = {0};
    TRY(cpus_present(&present));
    TRY(cpus_online(&online));
    vector_for_each(cpu, &present)
        vector_push(&set->cpus, (struct cpu_events){.cpu = *cpu});

    TRY(fit_rings(set, &online));
    vector_extend_to(&set->lost, plan->stored.events.count);
    if (!target_is_wide(target))
        TRY(open_threads(set));
    vector_for_each(on, &set->cpus) {
        if (cpus_contain(&online, on->cpu))
            TRY(open_cpu(set, on));
    }
    set->started = true;
    return check_all_opened(set);
}

void event_set_close(struct event_set *set)
{
    if (!set->plan)
        return;
    vector_for_each(on, &set->cpus)
        close_cpu(on);
    vector_free(&set->cpus);
    vector_free(&set->ids);
    vector_free(&set->lost);
    cleanup_descriptor(&set->poller);
}

static void enable(const struct event_set *set, const struct cpu_events *on, bool sampled)
{
    vector_for_each(opened, &on->events) {
        const struct perf_event_attr *attr = &opened->event->attr;
        if (event_plan_samples_target(set->plan, opened->event) == sampled && attr->disabled &&
            !attr->enable_on_exec)
            ioctl(opened->descriptor, PERF_EVENT_IOC_ENABLE, 0);
    }
}

void event_set_start_tracking(struct event_set *set)
{
    vector_for_each(on, &set->cpus)
        enable(set, on, false);
}

void event_set_start_sampling(struct event_set *set)
{
    vector_for_each(on, &set->cpus)
        enable(set, on, true);
}

void event_set_stop(struct event_set *set)
{
    vector_for_each(on, &set->cpus) {
        vector_for_each(opened, &on->events) {
            if (event_plan_samples_target(set->plan, opened->event))
                ioctl(opened->descriptor, PERF_EVENT_IOC_DISABLE, 0);
        }
    }
}

void event_set_pause_wait_stacks(struct event_set *set, int cpu, bool paused)
{
    vector_for_each(on, &set->cpus) {
        if (on->cpu != cpu)
            continue;
        vector_for_each(opened, &on->events) {
            if (opened->event == set->plan->off_cpu)
                ioctl(opened->descriptor, paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE,
                      0);
        }
    }
}

/* `words` gets what the event's read_format asks for. Returns how many those are, or 0. */
static size_t read_event(const struct open_event *opened, uint64_t words[MAX_READ_WORDS])
{
    ssize_t size = read(opened->descriptor, words, MAX_READ_WORDS * sizeof(*words));
    return size > 0 ? (size_t)size / sizeof(*words) : 0;
}

static void add_losses(const struct event_set *set, const struct open_event *opened,
                       u64_vector *lost)
{
    uint64_t words[MAX_READ_WORDS];
    bool counted = set->plan->counts_losses && !event_plan_is_for_waits(set->plan, opened->event);
    size_t count = counted ? read_event(opened, words) : 0;
    /* The count follows the event's id, alone or in a group's list of value, id and count. */
    for (size_t at = count; at >= 2; at -= MIN(at, 3)) {
        if (words[at - 2] == opened->id) {
            lost->items[event_plan_stored(set->plan, opened->event)->index] += words[at - 1];
            return;
        }
    }
}

void event_set_count_losses(const struct event_set *set, u64_vector *lost)
{
    lost->count = 0;
    vector_for_each(count, &set->lost)
        vector_push(lost, *count);
    vector_for_each(on, &set->cpus) {
        vector_for_each(opened, &on->events)
            add_losses(set, opened, lost);
    }
}

/* When a CPU goes offline, the kernel stops its events for good and tells nobody. */
static bool cpu_is_watched(const struct event_set *set, struct cpu_events *on)
{
    const struct event *sentinel = set->plan->lookout ? set->plan->lookout : set->plan->tracker;
    vector_for_each(opened, &on->events) {
        uint64_t words[MAX_READ_WORDS];
        if (opened->event != sentinel)
            continue;
        if (!read_event(opened, words) || words[1] == on->time_enabled)
            return false;
        on->time_enabled = words[1];
        return true;
    }
    return false;
}

static void close_cpu_bound_events(struct event_set *set, struct cpu_events *on)
{
    size_t kept = 0;
    vector_for_each(opened, &on->events) {
        if (opened->tid != -1) {
            on->events.items[kept++] = *opened;
            continue;
        }
        add_losses(set, opened, &set->lost);
        close(opened->descriptor);
    }
    on->events.count = kept;
    on->time_enabled = 0;
}

static struct error *reopen_cpu(struct event_set *set, struct cpu_events *on)
{
    close_cpu_bound_events(set, on);
    struct error *error = open_cpu(set, on);
    on->refused = error != NULL;
    enable(set, on, false);
    enable(set, on, true);
    set->missed_tasks |= target_is_wide(set->target);
    return error;
}

void event_set_reopen(struct event_set *set)
{
    CLEANUP(vector_free) int_vector online = {0};
    error_free(cpus_online(&online));
    vector_for_each(on, &set->cpus) {
        struct error *error = cpus_contain(&online, on->cpu) ? reopen_cpu(set, on) : NULL;
        if (error)
            log_error_as_warning(error_context(error, "CPU %d is no longer recorded", on->cpu));
    }
}

void event_set_follow_hotplug(struct event_set *set)
{
    bool wide = target_is_wide(set->target);
    if (!wide && !set->plan->lookout)
        return;
    CLEANUP(vector_free) int_vector online = {0};
    vector_for_each(on, &set->cpus) {
        if (on->refused || cpu_is_watched(set, on))
            continue;
        if (!online.count)
            error_free(cpus_online(&online));
        if (!cpus_contain(&online, on->cpu))
            continue;
        struct error *error = reopen_cpu(set, on);
        if (error)
            log_error_as_warning(
                error_context(error, "CPU %d came online, but is not recorded", on->cpu));
        else if (wide)
            log_warning("CPU %d came online; up to a second of its work was missed", on->cpu);
    }
}
