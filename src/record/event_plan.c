#include "record/event_plan.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "format/waits_extension.h"

enum {
    TASK_FREQUENCY = 999,
    WIDE_FREQUENCY = 99,
    MOST_PRECISE = 3,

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

static struct error *choose_events(struct event_plan *plan)
{
    if (plan->options->frequency && plan->options->period)
        return error_usage("-F and -c cannot be combined");
    vector_for_each(text, &plan->options->events)
        TRY(event_specs_parse(*text, &plan->specs));
    plan->rights = perf_rights_probe();
    if (!plan->rights.own_tasks)
        TRY(perf_rights_require_own_tasks());
    if (!plan->specs.count)
        event_specs_add_default(&plan->specs);
    return NULL;
}

/* False if it had to keep any event from the kernel. */
static bool choose_levels(struct event_plan *plan)
{
    bool whole = true;
    vector_for_each(spec, &plan->specs) {
        if (!plan->rights.kernel && !spec->levels_chosen && !spec->tracepoint) {
            event_spec_restrict_to_user(spec);
            whole = false;
        }
        plan->samples_kernel |= !spec->attr.exclude_kernel;
    }
    return whole;
}

static struct error *why_no_cgroups(const struct event_plan *plan, const struct target *target)
{
    if (!plan->rights.cgroup_ids)
        return error_cure(error_new("this kernel does not say which cgroup a sample came from"),
                          "It takes Linux 5.7 or later, built with CONFIG_CGROUP_PERF.");
    const struct error *cause = target->cgroupfs_error;
    if (!cause)
        return NULL;
    struct error *copy = error_new("%s", cause->message);
    return cause->cure ? error_cure(copy, "%s", cause->cure) : copy;
}

static struct error *choose_tracking(struct event_plan *plan, const struct target *target)
{
    struct error *no_cgroups = why_no_cgroups(plan, target);
    plan->tracks_cgroups = !no_cgroups;
    plan->tracks_namespaces = plan->rights.namespaces;
    if (no_cgroups && (plan->options->demand_cgroups || target->containers))
        return error_context(no_cgroups, "cannot track cgroups");
    if (!plan->tracks_namespaces && plan->options->demand_namespaces) {
        error_free(no_cgroups);
        return error_cure(error_new("cannot track namespaces: the kernel reports them only to a "
                                    "process with CAP_PERFMON or CAP_SYS_ADMIN"),
                          "Run cgperf as root, or leave out --namespaces.");
    }
    if (no_cgroups)
        log_error_as_warning(error_context(no_cgroups, "recording without cgroups"));
    return NULL;
}

static void choose_scope(struct event_plan *plan, const struct target *target)
{
    if (target->kind == TARGET_CGROUPS ||
        (target->kind == TARGET_MACHINE && target->options->cpus.count))
        plan->scope = SCOPE_WITNESSED;
    else if (target->options->tids.count || (!target_is_wide(target) && plan->options->no_inherit))
        plan->scope = SCOPE_LISTED;
}

static uint64_t highest_frequency_asked(const struct event_plan *plan)
{
    uint64_t highest = plan->options->frequency == SAMPLING_FASTEST ? 0 : plan->options->frequency;
    vector_for_each(spec, &plan->specs) {
        if (spec->attr.freq)
            highest = MAX(highest, spec->attr.sample_freq);
    }
    return highest;
}

static void warn_of_limits(const struct event_plan *plan, bool all_levels)
{
    if (!all_levels || !plan->tracks_namespaces)
        log_warning("recording without %s%s%s, for lack of privilege ('cgperf doctor' says more)",
                    all_levels ? "" : "the kernel's code",
                    all_levels || plan->tracks_namespaces ? "" : " and ",
                    plan->tracks_namespaces ? "" : "namespaces");
    if (highest_frequency_asked(plan) > plan->rights.max_frequency)
        log_warning("sampling at %" PRIu64 " Hz, which is all that "
                    "kernel.perf_event_max_sample_rate allows",
                    plan->rights.max_frequency);
}

static struct error *choose_waits(struct event_plan *plan, const struct target *target)
{
    if (!plan->options->off_cpu)
        return NULL;
    if (target->options->cpus.count)
        return error_cure(error_usage("--off-cpu cannot be combined with -C, since a thread may "
                                      "begin a wait on one CPU and end it on another"),
                          "Record all CPUs, and choose with cgperf report --cpu.");
    plan->samples_kernel = true;
    return off_cpu_plan_make(&plan->waits, &plan->rights);
}

struct error *event_plan_make(struct event_plan *plan, const struct sampling_options *options,
                              const struct target *target)
{
    plan->options = options;
    TRY(choose_events(plan));
    TRY(choose_waits(plan, target));
    TRY(choose_tracking(plan, target));
    choose_scope(plan, target);
    /* perf finds the rules for raw stacks through a file's data mappings. */
    plan->maps_data = options->data_addresses || options->stacks.mode == STACKS_RAW;
    bool all_levels = choose_levels(plan);
    /* A wide target is about to be refused, with the reason. */
    if (plan->rights.whole_cpus || !target_is_wide(target))
        warn_of_limits(plan, all_levels);

    struct perf_event_attr probe = dummy_attr();
    probe.read_format = PERF_FORMAT_LOST;
    plan->counts_losses = perf_event_try(&probe) == 0;
    return NULL;
}

static bool follows_sampling_leader(const struct event_plan *plan, const struct event_spec *spec)
{
    const struct event_spec *leader = &plan->specs.items[spec->leader];
    return leader != spec && leader->leader_samples;
}

/* The spec's attr, with its frequency or period settled. */
static struct perf_event_attr paced_attr(const struct event_plan *plan, const struct target *target,
                                         const struct event_spec *spec)
{
    const struct sampling_options *options = plan->options;
    struct perf_event_attr attr = spec->attr;
    if (follows_sampling_leader(plan, spec)) {
        attr.freq = 0;
        attr.sample_period = 0;
    } else if (!attr.sample_period) {
        attr.freq = options->frequency || !(options->period || event_spec_samples_each(spec));
        uint64_t usual = target_is_wide(target) ? WIDE_FREQUENCY : TASK_FREQUENCY;
        attr.sample_period =
            attr.freq ? (options->frequency ? options->frequency : usual) : MAX(options->period, 1);
    }
    if (attr.freq)
        attr.sample_freq = MIN(attr.sample_freq, plan->rights.max_frequency);
    return attr;
}

/* Samples a second on one CPU, or 0 if a period leaves that open. */
static uint64_t total_frequency(const struct event_plan *plan, const struct target *target)
{
    uint64_t total = 0;
    vector_for_each(spec, &plan->specs) {
        struct perf_event_attr attr = paced_attr(plan, target, spec);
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
    size_t task_rings = plan->scope == SCOPE_WITNESSED ? 2 * cpu_count : cpu_count;
    while (size > AMPLE_TASK_RING && size * task_rings > AMPLE_TASK_RINGS)
        size /= 2;
    while (size > page && size * task_rings > lock_limit / TASK_RING_SHARE)
        size /= 2;
    plan->task_ring_size = size;

    uint64_t spent = MIN((size + page) * task_rings, lock_limit);
    if (plan->options->off_cpu)
        spent += off_cpu_plan_size_rings(&plan->waits, &plan->options->stacks, cpu_count,
                                         lock_limit - spent);
    struct stack_budget budget = {
        .frequency = total_frequency(plan, target),
        .ring_count = cpu_count,
        .lock_limit = lock_limit - spent,
        .ring_size = plan->options->ring_size,
        .unhurried = plan->options->unhurried,
    };
    plan->stacks = stack_plan_make(&plan->options->stacks, &budget);
}

static void set_common(const struct event_plan *plan, struct perf_event_attr *attr)
{
    attr->size = sizeof(*attr);
    attr->sample_type |= common_fields | (plan->tracks_cgroups ? PERF_SAMPLE_CGROUP : 0);
    attr->read_format |= PERF_FORMAT_ID | (plan->counts_losses ? PERF_FORMAT_LOST : 0);
    attr->sample_id_all = 1;
    attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC;
    attr->disabled = 1;
}

static void settle_precision(struct perf_event_attr *attr)
{
    for (attr->precise_ip = MOST_PRECISE; attr->precise_ip && perf_event_try(attr) != 0;)
        attr->precise_ip--;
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
    struct perf_event_attr attr = paced_attr(plan, target, spec);
    if (spec->most_precise)
        settle_precision(&attr);
    set_common(plan, &attr);
    attr.inherit = !target_is_wide(target) && plan->scope == SCOPE_EVERYTHING;
    attr.context_switch = plan->options->switch_events && index == 0;
    attr.sample_type |= (attr.type == PERF_TYPE_TRACEPOINT ? PERF_SAMPLE_RAW : 0) |
                        (plan->options->data_addresses ? PERF_SAMPLE_ADDR : 0);
    /* Asked for the period, the kernel samples every software event, whatever the period. */
    if (!attr.freq && attr.sample_period > 1)
        attr.sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
    stack_plan_set_kernel_attr(&plan->stacks, &attr);

    if (spec->leader == index) {
        if (spec->leader_samples)
            set_leader_sampling(&attr);
        attr.enable_on_exec = target->kind == TARGET_COMMAND;
    } else {
        const struct perf_event_attr *leader = &plan->kernel.events.items[spec->leader]->attr;
        attr.disabled = 0;
        attr.inherit = leader->inherit;
        attr.read_format = leader->read_format;
        attr.sample_type |= leader->sample_type & PERF_SAMPLE_READ;
    }
    return attr;
}

static struct error *add_sampled(struct event_plan *plan, const struct target *target, size_t index)
{
    const struct event_spec *spec = &plan->specs.items[index];
    struct perf_event_attr attr = sampled_attr(plan, target, index);
    struct event *kernel, *stored;
    TRY(event_list_add(&plan->kernel, &attr, spec->name, &kernel));
    attr.sample_type |= PERF_SAMPLE_PERIOD;
    stack_plan_set_stored_attr(&plan->stacks, &attr);
    TRY(event_list_add(&plan->stored, &attr, spec->name, &stored));
    kernel->leader = stored->leader = (uint32_t)spec->leader;
    return NULL;
}

static struct error *add_off_cpu(struct event_plan *plan, const struct target *target)
{
    struct perf_event_attr attr = {
        .inherit = !target_is_wide(target) && plan->scope == SCOPE_EVERYTHING,
        .enable_on_exec = target->kind == TARGET_COMMAND,
    };
    set_common(plan, &attr);
    off_cpu_plan_set_stack_attr(&plan->waits, &attr);
    struct event *added;
    TRY(event_list_add(&plan->kernel, &attr, OFF_CPU_EVENT_NAME, &added));
    plan->off_cpu = added;
    off_cpu_plan_set_stored_attr(&plan->waits, &attr);
    return event_list_add(&plan->stored, &attr, OFF_CPU_EVENT_NAME, NULL);
}

static struct error *add_scheduler(struct event_plan *plan)
{
    for (enum scheduler_act act = 0; act < ACT_COUNT; act++) {
        struct perf_event_attr attr = {0};
        set_common(plan, &attr);
        off_cpu_plan_set_scheduler_attr(&plan->waits, act, &attr);
        TRY(event_list_add(&plan->kernel, &attr, scheduler_act_name(act), NULL));
    }
    plan->scheduler = plan->kernel.events.items[plan->kernel.events.count - ACT_COUNT];
    return NULL;
}

static struct error *add_helper(struct event_plan *plan, const struct perf_event_attr *attr,
                                const struct event **helper)
{
    struct event *added;
    TRY(event_list_add(&plan->kernel, attr, "dummy:u", &added));
    *helper = added;
    return NULL;
}

static struct error *add_helpers(struct event_plan *plan, const struct target *target)
{
    struct perf_event_attr base = dummy_attr();
    set_common(plan, &base);
    /* A CPU that went offline shows by the time that its events have been enabled. */
    base.read_format |= PERF_FORMAT_TOTAL_TIME_ENABLED;

    struct perf_event_attr witness = base;
    witness.comm = witness.comm_exec = witness.task = witness.mmap = witness.mmap2 = 1;
    witness.mmap_data = plan->maps_data;
    witness.namespaces = plan->tracks_namespaces;

    struct perf_event_attr lookout = base;
    struct perf_event_attr tracker = witness;
    bool has_lookout = !target_is_wide(target) && plan->rights.whole_cpus && plan->tracks_cgroups;
    struct perf_event_attr *widest = has_lookout ? &lookout : &tracker;
    widest->cgroup = plan->tracks_cgroups;
    widest->ksymbol = plan->rights.kernel;
    widest->ksymbol &= plan->rights.cgroup_ids || perf_event_try(widest) == 0;
    tracker.inherit = !target_is_wide(target);
    tracker.enable_on_exec = target->kind == TARGET_COMMAND;
    /* Its FORK records tell which threads have inherited events while others were being opened. */
    tracker.disabled = target->kind != TARGET_TASKS;

    plan->witness = plan->lookout = NULL;
    TRY(add_helper(plan, &tracker, &plan->tracker));
    if (plan->scope == SCOPE_WITNESSED)
        TRY(add_helper(plan, &witness, &plan->witness));
    if (has_lookout)
        TRY(add_helper(plan, &lookout, &plan->lookout));

    tracker.cgroup = widest->cgroup;
    tracker.ksymbol = widest->ksymbol;
    return event_list_add(&plan->stored, &tracker, plan->tracker->name, NULL);
}

struct error *event_plan_lay_out(struct event_plan *plan, const struct target *target,
                                 size_t cpu_count, uint64_t lock_limit)
{
    event_list_free(&plan->kernel);
    event_list_free(&plan->stored);
    size_rings(plan, target, cpu_count, lock_limit);
    for (size_t index = 0; index < plan->specs.count; index++)
        TRY(add_sampled(plan, target, index));
    if (plan->options->off_cpu)
        TRY(add_off_cpu(plan, target));
    TRY(add_helpers(plan, target));
    return plan->options->off_cpu ? add_scheduler(plan) : NULL;
}

void event_plan_free(struct event_plan *plan)
{
    event_list_free(&plan->kernel);
    event_list_free(&plan->stored);
    event_specs_free(&plan->specs);
}
