#include "record/source/event_plan.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "host/perf/event_parser.h"
#include "host/perf/event_terms.h"
#include "host/perf/perf_rights.h"
#include "unwind/cpu.h"

enum {
    TASK_FREQUENCY = 999,
    WIDE_FREQUENCY = 99,
};

static struct error *choose_events(struct event_plan *plan, const struct event_fit *fit)
{
    if (plan->options->frequency && plan->options->period)
        return error_usage("-F and -c cannot be combined");
    vector_for_each(text, &plan->options->events)
        TRY(event_specs_parse_from(fit->sources, *text, &plan->specs));
    if (!plan->rights.own_tasks)
        TRY(perf_rights_require_own_tasks());
    if (!plan->specs.count)
        TRY(event_specs_parse_from(fit->sources, "cpu-clock", &plan->specs));
    vector_for_each(spec, &plan->specs)
        if (text_equal(spec->name, DURATION_EVENT_NAME))
            return error_cure(error_usage("%s cannot be sampled", spec->name),
                              "Count it with cgperf stat, or sample cpu-clock.");
    event_fit_kinds(fit, &plan->specs);
    event_fit_replace_missing_cycles(fit, &plan->specs);
    TRY(event_specs_keep_to(&plan->specs, plan->options->levels));
    TRY(event_fit_groups(fit, &plan->specs));
    struct error *crowded = event_fit_all_at_once(fit, &plan->specs);
    if (crowded)
        log_error_as_warning(error_context(
            crowded, "the events take turns, so their shares hold but their totals are too low"));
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
    return target->cgroupfs_error ? error_copy(target->cgroupfs_error) : NULL;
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
                          "%s, or leave out --namespaces.", RUN_WITH_CAPABILITY("PERFMON"));
    }
    if (no_cgroups)
        log_error_as_warning(error_context(no_cgroups, "recording without cgroups"));
    return NULL;
}

/*
 * What counts towards a period gains from watching CPUs. A tracepoint's program would filter it for
 * all its users, and the counts that come with a group's samples would take in other tasks.
 */
static bool events_suit_filter(const struct event_plan *plan)
{
    vector_for_each(spec, &plan->specs) {
        if (!(spec->on_core || attr_is_clock(&spec->attr)) || spec->leader_samples)
            return false;
    }
    return true;
}

/* Without it, the tasks' own events serve, and the kernel's totals tell what they missed. */
static bool open_filter(struct event_plan *plan, const struct target *target)
{
    if (!plan->rights.whole_cpus || !events_suit_filter(plan))
        return false;
    CLEANUP(vector_free) int_vector pids = {0};
    target_list_processes(target, &pids);
    int version = target->cgroupfs ? cgroupfs_version(target->cgroupfs) : 2;
    error_free(sampler_open(&pids, version, plan->options->off_cpu, &plan->sampler));
    plan->filter = plan->sampler;
    return plan->filter != NULL;
}

static void choose_scope(struct event_plan *plan, const struct target *target)
{
    if (target->kind == TARGET_CGROUPS ||
        (target->kind == TARGET_MACHINE && target->options->cpus.count))
        plan->scope = SCOPE_TWO_TRACKERS;
    else if (target->options->tids.count || (!target_is_wide(target) && plan->options->no_inherit))
        plan->scope = SCOPE_LISTED;
    else if (!target_is_wide(target) && open_filter(plan, target))
        plan->scope = SCOPE_DESCENDED;
    plan->watches_cpus = target_is_wide(target) || plan->filter;
    vector_for_each(cgroup, &target->cgroups)
        plan->watches_whole_cpus |= perf_cgroup_is_hidden(target->cgroupfs, cgroup->path);
    plan->sees_neighbours = target->containers || plan->watches_whole_cpus;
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

static struct error *choose_off_cpu(struct event_plan *plan, const struct target *target)
{
    if (!plan->options->off_cpu)
        return NULL;
    if (target->options->cpus.count)
        return error_cure(error_usage("--off-cpu cannot be combined with -C, since a thread may "
                                      "begin a wait on one CPU and end it on another"),
                          "Record all CPUs, and choose with cgperf report --cpu.");
    if (plan->options->delay)
        return error_cure(error_usage("--off-cpu cannot be combined with -D"),
                          "Record from the start, and choose with cgperf report --time.");
    plan->samples_kernel = true;
    return off_cpu_check_rights(&plan->rights);
}

static bool follows_sampling_leader(const struct event_plan *plan, const struct event_spec *spec)
{
    const struct event_spec *leader = &plan->specs.items[spec->leader];
    return leader != spec && leader->leader_samples;
}

struct perf_event_attr event_plan_paced_attr(const struct event_plan *plan,
                                             const struct target *target,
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

/* AMD's PMU for precise samples may take no cgroup. Its whole CPUs serve then. */
static bool precision_needs_whole_cpus(const struct event_plan *plan, const struct target *target,
                                       const struct event_fit *on_cgroup)
{
    struct event_fit on_cpus = *on_cgroup;
    on_cpus.place.cgroup = -1;
    vector_for_each(spec, &plan->specs) {
        struct perf_event_attr paced = event_plan_paced_attr(plan, target, spec);
        if ((spec->most_precise || paced.precise_ip) &&
            !event_fit_can_be_precise(on_cgroup, spec, paced) &&
            event_fit_can_be_precise(&on_cpus, spec, paced))
            return true;
    }
    return false;
}

static struct error *choose_precision(struct event_plan *plan, const struct target *target,
                                      struct event_fit *fit)
{
    fit->place = (struct perf_event_place){plan->watches_cpus ? -1 : 0, -1, -1, -1};
    if (target->cgroups.count && !plan->watches_whole_cpus) {
        fit->place.cgroup = target->cgroups.items[0].folder;
        if (plan->tracks_cgroups && precision_needs_whole_cpus(plan, target, fit)) {
            plan->watches_whole_cpus = plan->sees_neighbours = true;
            fit->place.cgroup = -1;
        }
    }
    vector_for_each(spec, &plan->specs)
        TRY(event_fit_precision(fit, spec, event_plan_paced_attr(plan, target, spec)));
    return NULL;
}

struct error *event_plan_make(struct event_plan *plan, const struct sampling_options *options,
                              const struct target *target, struct event_host host)
{
    plan->options = options;
    plan->rights = host.rights;
    CLEANUP(event_sources_free) struct event_sources sources = {host.pmu_folder};
    struct event_fit fit = {host.trials, &sources, &target->cpus};
    TRY(choose_events(plan, &fit));
    TRY(choose_off_cpu(plan, target));
    TRY(choose_tracking(plan, target));
    choose_scope(plan, target);
    /* perf finds the rules for raw stacks through a file's data mappings. */
    plan->maps_data = options->data_addresses || options->stacks.mode == STACKS_RAW;
    bool all_levels = choose_levels(plan);
    TRY(choose_precision(plan, target, &fit));
    /* A wide target is about to be refused, with the reason. */
    if (plan->rights.whole_cpus || !target_is_wide(target))
        warn_of_limits(plan, all_levels);
    return NULL;
}

/* A counter's sample may have other registers than the task's, or cut in after a message. */
static bool samples_only_clocks(const struct event_plan *plan)
{
    vector_for_each(spec, &plan->specs) {
        if (!attr_is_clock(&spec->attr))
            return false;
    }
    return true;
}

void event_plan_read_in_kernel(struct event_plan *plan)
{
    if (plan->options->stacks.mode != STACKS_AUTO)
        return;
    AUTO(error) *refusal = NULL;
    if (!plan->rights.whole_cpus)
        plan->why_no_runtimes = error_new("that takes root, or CAP_BPF and CAP_PERFMON");
    else if ((!plan->sampler &&
              (refusal = sampler_open(NULL, 0, plan->options->off_cpu, &plan->sampler))) ||
             (refusal = sampler_check_memory_reads()))
        plan->why_no_runtimes = error_new("%s ('cgperf doctor' says more)", refusal->message);
    plan->reads_runtimes = !plan->why_no_runtimes && !plan->options->no_runtime_frames;
    plan->sends_stacks = !plan->why_no_runtimes && cpu_of_host() && samples_only_clocks(plan);
}

void event_plan_free(struct event_plan *plan)
{
    event_plan_forget_layout(plan);
    event_specs_free(&plan->specs);
    cleanup_scheduler_tap(&plan->off_cpu_plan.tap);
    cleanup_sampler(&plan->sampler);
    error_free(plan->why_no_runtimes);
}
