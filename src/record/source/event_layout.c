/* From a plan's choices to the sizes of its rings and the attributes of its events. */
#include <time.h>
#include <unistd.h>

#include "format/ext/off_cpu_extension.h"
#include "host/perf/perf_event.h"
#include "record/source/event_plan.h"

enum {
    LARGEST_TASK_RING = 1 << 20,
    AMPLE_TASK_RING = 256 << 10,
    AMPLE_TASK_RINGS = 8 << 20, /* past this, all together, they shrink to what is ample */
    TASK_RING_SHARE = 4, /* of a limit on locked memory, they take at most one part in so many */
};

static const uint64_t common_fields = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                      PERF_SAMPLE_TIME | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                                      PERF_SAMPLE_PERIOD;

static struct perf_event_attr dummy_attr(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = PERF_COUNT_SW_DUMMY,
        .sample_period = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
}

/* Samples a second on one CPU, or 0 if a period leaves that open. */
static uint64_t total_frequency(const struct event_plan *plan, const struct target *target)
{
    uint64_t total = 0;
    vector_for_each(spec, &plan->specs) {
        struct perf_event_attr attr = event_plan_paced_attr(plan, target, spec);
        if (!attr.freq && attr.sample_period)
            return 0;
        total += attr.sample_freq;
    }
    return total;
}

static void size_rings(struct event_plan *plan, const struct target *target, size_t cpu_count,
                       uint64_t lock_limit)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t size = LARGEST_TASK_RING;
    size_t task_rings = event_plan_tracks_strangers(plan) ? 2 * cpu_count : cpu_count;
    while (size > AMPLE_TASK_RING && size * task_rings > AMPLE_TASK_RINGS)
        size /= 2;
    while (size > page && size * task_rings > lock_limit / TASK_RING_SHARE)
        size /= 2;
    plan->task_ring_size = size;

    uint64_t spent = MIN((size + page) * task_rings, lock_limit);
    if (plan->options->off_cpu)
        spent += off_cpu_plan_size_rings(&plan->off_cpu_plan, &plan->options->stacks, cpu_count,
                                         lock_limit - spent);
    struct stack_budget budget = {
        .frequency = total_frequency(plan, target),
        .ring_count = cpu_count,
        .lock_limit = lock_limit - spent,
        .ring_size = plan->options->ring_size,
        .unhurried = plan->options->unhurried,
    };
    plan->stacks = stack_plan_make(&plan->options->stacks, &budget);
    plan->most_samples = stack_budget_frequency(&budget) * cpu_count;
}

static void set_common(const struct event_plan *plan, struct perf_event_attr *attr)
{
    attr->size = sizeof(*attr);
    attr->sample_type |= common_fields | (plan->tracks_cgroups ? PERF_SAMPLE_CGROUP : 0);
    attr->read_format |= PERF_FORMAT_ID | (plan->rights.lost_counts ? PERF_FORMAT_LOST : 0);
    attr->sample_id_all = 1;
    attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC;
    attr->disabled = 1;
}

static void set_leader_sampling(struct perf_event_attr *attr)
{
    attr->sample_type |= PERF_SAMPLE_READ;
    attr->read_format |= PERF_FORMAT_GROUP;
    if (attr->inherit && perf_event_try(attr) != 0)
        attr->inherit = 0;
}

static struct perf_event_attr sampled_attr(const struct event_plan *plan,
                                           const struct target *target, size_t index)
{
    const struct event_spec *spec = &plan->specs.items[index];
    struct perf_event_attr attr = event_plan_paced_attr(plan, target, spec);
    set_common(plan, &attr);
    attr.inherit = !plan->watches_cpus && plan->scope == SCOPE_EVERYTHING;
    /* On an idle CPU no tick resets the count of samples, so the kernel would throttle a timer. */
    attr.exclude_idle |= plan->filter && attr_is_clock(&spec->attr);
    attr.context_switch =
        plan->options->switch_events && event_specs_stands_for_its_cpus(&plan->specs, index);
    attr.sample_type |= (attr.type == PERF_TYPE_TRACEPOINT ? PERF_SAMPLE_RAW : 0) |
                        (plan->options->data_addresses ? PERF_SAMPLE_ADDR : 0);
    /* Asked for the period, the kernel samples every software event, whatever the period. */
    if (!attr.freq && attr.sample_period > 1)
        attr.sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
    stack_plan_set_kernel_attr(&plan->stacks, &attr);

    if (spec->leader == index) {
        if (spec->leader_samples)
            set_leader_sampling(&attr);
        attr.enable_on_exec =
            !plan->watches_cpus && target->kind == TARGET_COMMAND && !plan->options->delay;
    } else {
        const struct perf_event_attr *leader = &plan->kernel.events.items[spec->leader]->attr;
        attr.disabled = 0;
        attr.inherit = leader->inherit;
        attr.read_format = leader->read_format;
        attr.sample_type |= leader->sample_type & PERF_SAMPLE_READ;
    }
    return attr;
}

/* With no `stored` attr, the tracker stands for it in the output. */
static struct error *add_event(struct event_plan *plan, enum event_role role, const char *name,
                               const struct perf_event_attr *attr,
                               const struct perf_event_attr *stored)
{
    struct event *added;
    TRY(event_list_add(&plan->kernel, attr, name, &added));
    if (stored)
        TRY(event_list_add(&plan->stored, stored, name, NULL));
    enum event_role ring = role == ROLE_CGROUP_TRACKER ? ROLE_TRACKER : role;
    vector_push(&plan->planned,
                (struct planned_event){role, ring, vector_last(&plan->stored.events)});
    if (!plan->with_role[role])
        plan->with_role[role] = added;
    return NULL;
}

static struct error *add_sampled(struct event_plan *plan, const struct target *target, size_t index)
{
    const struct event_spec *spec = &plan->specs.items[index];
    struct perf_event_attr attr = sampled_attr(plan, target, index), stored = attr;
    stored.sample_type |= PERF_SAMPLE_PERIOD;
    stack_plan_set_stored_attr(&plan->stacks, &stored);
    TRY(add_event(plan, ROLE_SAMPLED, spec->name, &attr, &stored));
    vector_last(&plan->kernel.events)->leader = (uint32_t)spec->leader;
    vector_last(&plan->stored.events)->leader = (uint32_t)spec->leader;
    return NULL;
}

static struct error *add_off_cpu_stacks(struct event_plan *plan, const struct target *target)
{
    struct perf_event_attr attr = {
        .inherit = !target_is_wide(target) && plan->scope != SCOPE_LISTED,
        .enable_on_exec = target->kind == TARGET_COMMAND,
    };
    set_common(plan, &attr);
    off_cpu_plan_set_stack_attr(&plan->off_cpu_plan, &attr);
    struct perf_event_attr stored = attr;
    off_cpu_plan_set_stored_attr(&plan->off_cpu_plan, &stored);
    TRY(add_event(plan, ROLE_OFF_CPU_STACKS, OFF_CPU_EVENT_NAME, &attr, &stored));

    off_cpu_plan_set_waking_attr(&plan->off_cpu_plan, &attr);
    stored.config1 = WAKING_EVENT_MARK;
    TRY(add_event(plan, plan->off_cpu_plan.tap ? ROLE_TAPPED_WAKERS : ROLE_OFF_CPU_STACKS,
                  WAKING_EVENT_NAME, &attr, &stored));
    vector_last(&plan->planned).ring = ROLE_OFF_CPU_STACKS;
    return NULL;
}

static struct error *add_scheduler(struct event_plan *plan)
{
    for (enum scheduler_act act = 0; act < ACT_COUNT; act++) {
        struct perf_event_attr attr = {0};
        set_common(plan, &attr);
        off_cpu_plan_set_scheduler_attr(&plan->off_cpu_plan, act, &attr);
        TRY(add_event(plan, ROLE_SCHEDULER, scheduler_act_name(act), &attr, NULL));
        vector_last(&plan->planned).act = act;
    }
    return NULL;
}

static struct error *add_trackers(struct event_plan *plan, const struct target *target)
{
    struct perf_event_attr cgroups = dummy_attr();
    set_common(plan, &cgroups);
    /* A CPU that went offline shows by the time that its events have been enabled. */
    cgroups.read_format |= PERF_FORMAT_TOTAL_TIME_ENABLED;

    struct perf_event_attr inner = cgroups;
    inner.comm = inner.comm_exec = inner.task = inner.mmap = inner.mmap2 = 1;
    inner.mmap_data = plan->maps_data;
    inner.namespaces = plan->tracks_namespaces;

    struct perf_event_attr tracker = inner;
    bool cgroups_apart = !plan->watches_cpus && plan->rights.whole_cpus && plan->tracks_cgroups;
    struct perf_event_attr *widest = cgroups_apart ? &cgroups : &tracker;
    widest->cgroup = plan->tracks_cgroups;
    widest->ksymbol = plan->rights.kernel;
    widest->ksymbol &= plan->rights.cgroup_ids || perf_event_try(widest) == 0;
    tracker.inherit = !plan->watches_cpus;
    tracker.enable_on_exec = tracker.inherit && target->kind == TARGET_COMMAND;
    /* Its FORK records tell which threads have inherited events while others were being opened. */
    tracker.disabled = target->kind != TARGET_TASKS;

    struct perf_event_attr stored = tracker;
    stored.cgroup = widest->cgroup;
    stored.ksymbol = widest->ksymbol;
    TRY(add_event(plan, ROLE_TRACKER, "dummy:u", &tracker, &stored));
    inner.inherit = plan->scope == SCOPE_DESCENDED;
    if (event_plan_tracks_strangers(plan))
        TRY(add_event(plan, ROLE_INNER_TRACKER, "dummy:u", &inner, NULL));
    return cgroups_apart ? add_event(plan, ROLE_CGROUP_TRACKER, "dummy:u", &cgroups, NULL) : NULL;
}

/* A message that is lost counts as a lost sample of the ring's first event. */
static struct error *add_messages(struct event_plan *plan, enum event_role ring)
{
    bool has_messages = plan->reads_runtimes || (plan->sends_stacks && ring == ROLE_SAMPLED);
    if (!has_messages || !plan->with_role[ring])
        return NULL;
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_BPF_OUTPUT,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_RAW,
    };
    set_common(plan, &attr);
    TRY(add_event(plan, ROLE_MESSAGES, "bpf-output", &attr, NULL));
    vector_last(&plan->planned).ring = ring;
    vector_last(&plan->planned).stored = event_plan_stored(plan, plan->with_role[ring]);
    return NULL;
}

void event_plan_forget_layout(struct event_plan *plan)
{
    event_list_free(&plan->kernel);
    event_list_free(&plan->stored);
    vector_free(&plan->planned);
    memset(plan->with_role, 0, sizeof(plan->with_role));
}

struct error *event_plan_lay_out(struct event_plan *plan, const struct target *target,
                                 size_t cpu_count, uint64_t lock_limit)
{
    event_plan_forget_layout(plan);
    size_rings(plan, target, cpu_count, lock_limit);
    for (size_t index = 0; index < plan->specs.count; index++)
        TRY(add_sampled(plan, target, index));
    if (plan->options->off_cpu)
        TRY(add_off_cpu_stacks(plan, target));
    TRY(add_trackers(plan, target));
    TRY(add_messages(plan, ROLE_SAMPLED));
    TRY(add_messages(plan, ROLE_OFF_CPU_STACKS));
    return plan->options->off_cpu && !plan->off_cpu_plan.tap ? add_scheduler(plan) : NULL;
}
