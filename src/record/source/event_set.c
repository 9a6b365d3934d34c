#include "record/source/event_set.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/log.h"
#include "host/cpus.h"

enum {
    WAKE_SHARE = 4, /* the drain wakes when one part in so many of a ring has filled */
    SMALLEST_LOCK_LIMIT = 64 << 10,
    MOST_WAKING_TRACKERS = 128,
    MAX_READ_WORDS = 2048, /* the kernel's limit for a group */
};

static bool samples_cpu(const struct event_set *set, int cpu)
{
    const int_vector *chosen = &set->target->options->cpus;
    return !chosen->count || cpus_contain(chosen, cpu);
}

static uint64_t ring_size(const struct event_plan *plan, enum event_role role)
{
    if (event_role_is_off_cpu(role))
        return role == ROLE_SCHEDULER ? plan->off_cpu_plan.scheduler_ring_size
                                      : plan->off_cpu_plan.stacks.ring_size;
    return role == ROLE_SAMPLED ? plan->stacks.ring_size : plan->task_ring_size;
}

static struct error *open_rings(struct event_set *set, struct cpu_events *on)
{
    const struct event_plan *plan = set->plan;
    /* Each task record of the target wakes the drain, but those of strangers need no haste. */
    enum event_role urgent =
        plan->with_role[ROLE_INNER_TRACKER] ? ROLE_INNER_TRACKER : ROLE_TRACKER;
    for (enum event_role role = 0; role < ROLE_COUNT; role++) {
        struct ring *ring = &on->rings[role];
        if (ring_is_open(ring) || !plan->with_role[role] ||
            event_plan_ring(plan, plan->with_role[role]) != role ||
            (role != ROLE_TRACKER && !samples_cpu(set, on->cpu)))
            continue;
        uint64_t size = ring_size(plan, role);
        TRY(ring_open(ring, on->cpu, size, role == urgent ? 1 : (uint32_t)(size / WAKE_SHARE)));
        uint64_t number = (uint64_t)(on - set->cpus.items) * ROLE_COUNT + role;
        struct epoll_event interest = {EPOLLIN, {.u64 = number}};
        if (epoll_ctl(set->poller, EPOLL_CTL_ADD, ring->descriptor, &interest) != 0 ||
            ((role == ROLE_TRACKER || role == ROLE_INNER_TRACKER) &&
             epoll_ctl(set->task_poller, EPOLL_CTL_ADD, ring->descriptor, &interest) != 0))
            return error_errno(errno, "cannot wait for records");
    }
    return NULL;
}

static void register_id(struct event_set *set, const struct cpu_events *on,
                        const struct open_event *opened)
{
    struct event_plan *plan = set->plan;
    struct event *stored = event_plan_stored(plan, opened->event);
    event_list_add_id(&plan->kernel, plan->kernel.events.items[opened->event->index], opened->id);
    if (set->started || stored->index != opened->event->index)
        return;
    event_list_add_id(&plan->stored, stored, opened->id);
    uint64_t ring = (uint64_t)(on - set->cpus.items);
    vector_push(set->ids, (struct id_index_entry){opened->id, ring, on->cpu, opened->tid});
}

/* Returns 0 or an errno value. */
static int connect_to_sampler(const struct event_plan *plan, const struct event *event, int cpu,
                              int descriptor)
{
    enum event_role role = event_plan_role(plan, event);
    enum payload_ring ring =
        event_plan_ring(plan, event) == ROLE_SAMPLED ? PAYLOAD_RING_SAMPLES : PAYLOAD_RING_SWITCHES;
    if (role == ROLE_TAPPED_WAKERS)
        return scheduler_tap_send_wakers(plan->off_cpu_plan.tap, cpu, descriptor);
    if (role == ROLE_MESSAGES)
        return sampler_set_output(plan->sampler, cpu, ring, descriptor);
    if (role == ROLE_SAMPLED && (plan->filter || plan->sends_stacks))
        return sampler_attach(plan->sampler, ring, descriptor);
    /* The kernel refuses a tracepoint or a probe, whose stacks then stay native. */
    if ((role == ROLE_SAMPLED || role == ROLE_OFF_CPU_STACKS) && plan->reads_runtimes)
        sampler_attach(plan->sampler, ring, descriptor);
    return 0;
}

/* `*descriptor` is -1 if the thread has gone. */
static struct error *open_event(struct event_set *set, struct cpu_events *on,
                                const struct event *event, const struct perf_event_place *place,
                                int *descriptor)
{
    enum event_role role = event_plan_role(set->plan, event);
    bool sampled = !event_is_dummy(event) || role == ROLE_SAMPLED;
    struct perf_event_attr attr = event->attr;
    /* Given 0, Linux 6.1 writes a word too many, which takes the place of the cgroup. */
    if (role == ROLE_SAMPLED && set->plan->sends_stacks)
        attr.sample_stack_user = sizeof(uint64_t);
    *descriptor = perf_event_open(&attr, place);
    if (*descriptor < 0)
        return errno == ESRCH ? NULL
                              : perf_event_explain_open(errno, sampled ? event->name : NULL,
                                                        &event->attr, place);
    vector_push(&on->events, (struct open_event){*descriptor, place->tid, 0, event});
    int failure = ring_attach(&on->rings[event_plan_ring(set->plan, event)], *descriptor);
    if (failure || ioctl(*descriptor, PERF_EVENT_IOC_ID, &vector_last(&on->events).id) != 0)
        return error_errno(failure ? failure : errno, "cannot connect %s to its ring", event->name);
    if ((failure = connect_to_sampler(set->plan, event, on->cpu, *descriptor)))
        return error_errno(failure, "cannot connect %s to its BPF program", event->name);
    register_id(set, on, &vector_last(&on->events));
    return NULL;
}

static struct error *open_role(struct event_set *set, struct cpu_events *on, enum event_role role,
                               const struct perf_event_place *place)
{
    int descriptor;
    vector_for_each(event, &set->plan->kernel.events) {
        if (event_plan_role(set->plan, *event) == role)
            TRY(open_event(set, on, *event, place, &descriptor));
    }
    return NULL;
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
        if ((leads || leader >= 0) && event_spec_fits_cpu(spec, on->cpu))
            TRY(open_event(set, on, set->plan->kernel.events.items[index], &place, &descriptor));
        if (leads)
            leader = descriptor;
    }
    return NULL;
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
    TRY(open_role(set, on, ROLE_SCHEDULER, &whole));
    TRY(open_role(set, on, ROLE_TAPPED_WAKERS, &whole));
    if (samples_cpu(set, on->cpu))
        TRY(open_role(set, on, ROLE_MESSAGES, &whole));
    if (!plan->watches_cpus)
        return open_role(set, on, ROLE_CGROUP_TRACKER, &whole);

    CLEANUP(vector_free) perf_event_places places = {0};
    if (samples_cpu(set, on->cpu) && (plan->filter || plan->watches_whole_cpus))
        vector_push(&places, whole);
    else if (samples_cpu(set, on->cpu))
        target_places_on_cpu(set->target, on->cpu, &places);
    vector_for_each(place, &places) {
        TRY(open_sampled(set, on, *place));
        /* Through the filter, every switch on the machine would pay for a stack. */
        if (!plan->filter)
            TRY(open_role(set, on, ROLE_OFF_CPU_STACKS, place));
    }
    TRY(open_role(set, on, ROLE_TRACKER, &whole));
    /* The kernel serves the newest event first, so the inner tracker's copy comes first. */
    vector_for_each(place, &places)
        if (!plan->filter)
            TRY(open_role(set, on, ROLE_INNER_TRACKER, place));
    return NULL;
}

/* A thread's events can be opened for an offline CPU too, and then need no care later. */
static struct error *open_thread(struct event_set *set, int tid, bool sampled, bool tracked)
{
    vector_for_each(on, &set->cpus) {
        struct perf_event_place place = place_of(tid, on->cpu);
        if (sampled && samples_cpu(set, on->cpu) && !set->plan->filter)
            TRY(open_sampled(set, on, place));
        if (sampled)
            TRY(open_role(set, on, ROLE_OFF_CPU_STACKS, &place));
        if (tracked)
            TRY(open_role(set, on, set->plan->filter ? ROLE_INNER_TRACKER : ROLE_TRACKER, &place));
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
        /* With the filter a thread's tracker only wakes the drain sooner, and is not worth many. */
        bool is_spared = set->plan->filter && thread->tid != thread->pid &&
                         set->target->threads.count * set->cpus.count > MOST_WAKING_TRACKERS;
        TRY(open_thread(set, thread->tid, true, !tracks_siblings && !is_spared));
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
    for (enum event_role role = 0; role < ROLE_COUNT; role++)
        ring_close(&on->rings[role]);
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
        if (target_has_ended(set->target) || event_plan_role(set->plan, *event) != ROLE_SAMPLED)
            return error_new("the target exited before the recording could begin");
        return error_new("the event %s counts on none of the chosen CPUs", (*event)->name);
    }
    return NULL;
}

struct error *event_set_open(struct event_set *set, struct sample_source *source)
{
    *set = (struct event_set){&source->plan, source->target, .ids = &source->ids};
    set->poller = epoll_create1(EPOLL_CLOEXEC);
    set->task_poller = epoll_create1(EPOLL_CLOEXEC);
    if (set->poller < 0 || set->task_poller < 0)
        return error_errno(errno, "cannot wait for records");

    CLEANUP(vector_free) int_vector present = {0};
    CLEANUP(vector_free) int_vector online = {0};
    TRY(cpus_present(&present));
    TRY(cpus_online(&online));
    vector_for_each(cpu, &present)
        vector_push(&set->cpus, (struct cpu_events){.cpu = *cpu});

    TRY(fit_rings(set, &online));
    if (set->plan->sends_stacks)
        sampler_send_stacks(set->plan->sampler, set->plan->stacks.copy_size);
    vector_extend_to(&set->lost, set->plan->stored.events.count);
    if (!target_is_wide(set->target))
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
    vector_free(&set->lost);
    cleanup_descriptor(&set->poller);
    cleanup_descriptor(&set->task_poller);
}

static bool samples_target(const struct event_set *set, const struct open_event *opened)
{
    enum event_role role = event_plan_role(set->plan, opened->event);
    return role == ROLE_SAMPLED || role == ROLE_OFF_CPU_STACKS || role == ROLE_TAPPED_WAKERS;
}

static void enable(const struct event_set *set, const struct cpu_events *on, bool sampled)
{
    vector_for_each(opened, &on->events) {
        const struct perf_event_attr *attr = &opened->event->attr;
        if (samples_target(set, opened) == sampled && attr->disabled && !attr->enable_on_exec)
            ioctl(opened->descriptor, PERF_EVENT_IOC_ENABLE, 0);
    }
}

void event_set_enable(struct event_set *set, bool sampling)
{
    set->samples |= sampling;
    vector_for_each(on, &set->cpus)
        enable(set, on, sampling);
}

void event_set_stop(struct event_set *set)
{
    vector_for_each(on, &set->cpus) {
        vector_for_each(opened, &on->events) {
            if (samples_target(set, opened))
                ioctl(opened->descriptor, PERF_EVENT_IOC_DISABLE, 0);
        }
    }
}

void event_set_pause_off_cpu_stacks(struct event_set *set, int cpu, bool paused)
{
    vector_for_each(on, &set->cpus) {
        if (on->cpu != cpu)
            continue;
        vector_for_each(opened, &on->events) {
            if (event_plan_role(set->plan, opened->event) == ROLE_OFF_CPU_STACKS)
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

uint64_t event_set_read_count(const struct event_set *set, const struct event *event)
{
    uint64_t sum = 0, words[MAX_READ_WORDS];
    vector_for_each(on, &set->cpus) {
        vector_for_each(opened, &on->events) {
            if (opened->event == event && read_event(opened, words))
                sum += words[0];
        }
    }
    return sum;
}

static void add_losses(const struct event_set *set, const struct open_event *opened,
                       u64_vector *lost)
{
    uint64_t words[MAX_READ_WORDS];
    bool counted = set->plan->rights.lost_counts &&
                   !event_role_is_off_cpu(event_plan_ring(set->plan, opened->event));
    size_t count = counted ? read_event(opened, words) : 0;
    /* The count follows the event's id, alone or in a group's list of value, id and count. */
    for (size_t at = count; at >= 2; at -= MIN(at, 3)) {
        if (words[at - 2] == opened->id) {
            lost->items[event_plan_stored(set->plan, opened->event)->index] += words[at - 1];
            return;
        }
    }
}

void event_set_add_losses(const struct event_set *set, u64_vector *lost)
{
    for (size_t index = 0; index < set->lost.count; index++)
        lost->items[index] += set->lost.items[index];
    vector_for_each(on, &set->cpus) {
        vector_for_each(opened, &on->events)
            add_losses(set, opened, lost);
    }
}

/* When a CPU goes offline, the kernel stops its events for good and tells nobody. */
static bool cpu_is_watched(const struct event_set *set, struct cpu_events *on)
{
    const struct event *sentinel =
        set->plan->with_role[ROLE_CGROUP_TRACKER] ?: set->plan->with_role[ROLE_TRACKER];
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
    if (set->samples)
        enable(set, on, true);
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

bool event_set_follow_hotplug(struct event_set *set)
{
    bool wide = set->plan->watches_cpus, missed = false;
    if (!wide && !set->plan->with_role[ROLE_CGROUP_TRACKER])
        return false;
    CLEANUP(vector_free) int_vector online = {0};
    vector_for_each(on, &set->cpus) {
        if (on->refused || cpu_is_watched(set, on))
            continue;
        if (!online.count)
            error_free(cpus_online(&online));
        if (!cpus_contain(&online, on->cpu))
            continue;
        struct error *error = reopen_cpu(set, on);
        missed = wide;
        if (error)
            log_error_as_warning(
                error_context(error, "CPU %d came online, but is not recorded", on->cpu));
        else if (wide)
            log_warning("CPU %d came online; its first moments were missed", on->cpu);
    }
    return missed;
}
