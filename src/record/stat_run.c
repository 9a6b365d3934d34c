#include "record/stat_run.h"

#include "base/log.h"
#include "host/event_sources.h"
#include "record/counter_set.h"
#include "record/counter_split.h"

#define RENEWAL_INTERVAL (250 * NS_PER_MS)

struct stat_session {
    const struct stat_options *options;
    const struct stat_listener *listener;
    struct stat_counts *counts;
    struct live_run live;
    event_specs specs;
    uint64_t started;

    /* Either the first is in use, or the rest are. */
    struct counter_set set;
    struct counter_subtrees subtrees;
    struct counter_ledger *ledger;
    struct counter_split *split;
};

static void session_close(struct stat_session *session)
{
    counter_set_close(&session->set);
    if (session->split)
        counter_split_close(session->split);
    if (session->ledger)
        counter_ledger_close(session->ledger);
    counter_subtrees_free(&session->subtrees);
    event_specs_free(&session->specs);
    live_run_close(&session->live);
}

static bool names_tasks_or_cgroups(const struct target_options *target)
{
    return target->pids.count || target->tids.count || target->cgroups.count ||
           target->containers.count || target->pods.count;
}

static bool any_pattern(const text_vector *subtrees)
{
    vector_for_each(subtree, subtrees)
        if (counter_subtree_is_pattern(*subtree))
            return true;
    return false;
}

static void complete_options(struct stat_options *options, bool has_command)
{
    struct target_options *target = &options->target;
    if (options->subtrees.count && !names_tasks_or_cgroups(target)) {
        target->all_cpus = any_pattern(&options->subtrees);
        for (size_t i = 0; !target->all_cpus && i < options->subtrees.count; i++)
            vector_push(&target->cgroups, options->subtrees.items[i]);
    }
    /* As in perf. */
    if (!has_command && !target_options_given(target))
        target->all_cpus = true;

    if (options->grouping != STAT_TOGETHER)
        return;
    if (options->subtrees.count)
        options->grouping = STAT_BY_SUBTREE;
    else if (target->containers.count)
        options->grouping = STAT_BY_CONTAINER;
    else if (target->pods.count)
        options->grouping = STAT_BY_POD;
    else if (target->cgroups.count)
        options->grouping = STAT_BY_SUBTREE;
}

static struct error *add_default_events(const struct stat_options *options, event_specs *specs)
{
    const struct target_options *target = &options->target;
    bool of_tasks = target->pids.count || target->tids.count || !target_options_given(target);
    TRY(event_specs_parse(of_tasks ? "task-clock" : "cpu-clock", specs));
    TRY(event_specs_parse("context-switches,cpu-migrations,page-faults", specs));

    bool row_each = stat_grouping_has_cgroups(options->grouping) &&
                    (options->grouping != STAT_BY_SUBTREE || options->subtrees.count);
    if (!row_each)
        return event_specs_parse("cycles,instructions,branches,branch-misses", specs);
    CLEANUP(event_sources_free) struct event_sources sources = {0};
    return event_sources_pmus(&sources)->core_count
               ? event_specs_parse("cycles,instructions", specs)
               : NULL;
}

static struct error *choose_events(struct stat_session *session)
{
    const struct stat_options *options = session->options;
    vector_for_each(text, &options->events)
        TRY(event_specs_parse(*text, &session->specs));
    if (!options->events.count)
        TRY(add_default_events(options, &session->specs));

    struct perf_rights rights = perf_rights_probe();
    if (!rights.own_tasks)
        TRY(perf_rights_require_own_tasks());
    bool whole_machine = options->grouping == STAT_TOGETHER &&
                         !names_tasks_or_cgroups(&options->target) &&
                         target_options_given(&options->target);
    vector_for_each(spec, &session->specs) {
        if (spec->uncore && !whole_machine)
            return error_cure(
                error_usage("%s counts for a whole package, not for a task or a cgroup",
                            spec->name),
                "Count it with -a alone.");
        if (!rights.kernel && !spec->levels_chosen)
            event_spec_restrict_to_user(spec);
        struct stat_event *event = stat_counts_add_event(session->counts, &spec->attr, spec->name);
        event->tracepoint = interner_text(&session->counts->texts, spec->tracepoint);
        if (spec->unit || spec->scale != 1) {
            event->unit = interner_text(&session->counts->texts, spec->unit);
            event->scale = spec->scale;
        }
    }
    return NULL;
}

static struct error *choose_subtrees(struct stat_session *session)
{
    const struct target *target = session->live.target;
    const text_vector *wanted = &session->options->subtrees;
    vector_for_each(text, wanted)
        TRY(counter_subtrees_add(&session->subtrees, *text, target->cgroupfs));
    for (size_t i = 0; !wanted->count && i < target->cgroups.count; i++) {
        const char *path = target->cgroups.items[i].path;
        interner_add(&session->subtrees.paths, path, strlen(path));
    }
    return NULL;
}

/* The kernel can count a few cgroups that exist by itself, exactly and with multiplexing. */
static bool kernel_can_count_subtrees(const struct stat_session *session)
{
    const struct target *target = session->live.target;
    if (target->kind != TARGET_CGROUPS || target->containers || session->subtrees.patterns.count ||
        interner_count(&session->subtrees.paths) != target->cgroups.count)
        return false;
    vector_for_each(cgroup, &target->cgroups)
        if (!counter_subtrees_match(&session->subtrees, cgroup->path))
            return false;
    return counter_set_fits(&session->specs, target);
}

static struct error *open_counters(struct stat_session *session)
{
    struct target *target = session->live.target;
    struct stat_counts *counts = session->counts;
    if (!stat_grouping_has_cgroups(counts->grouping))
        return counter_set_open(&session->set, &session->specs, target, counts);
    if (!target->cgroupfs)
        return TAKE(target->cgroupfs_error);

    if (counts->grouping == STAT_BY_SUBTREE) {
        TRY(choose_subtrees(session));
        if (kernel_can_count_subtrees(session)) {
            TRY(counter_set_open(&session->set, &session->specs, target, counts));
            return counter_ledger_label(target, counts);
        }
    }
    TRY(counter_ledger_open(target, &session->subtrees, counts, &session->ledger));
    TRY(counter_split_open(&session->specs, target, counts, session->ledger, &session->split));
    /* From here on the kernel tells of new cgroups, so none falls between the two. */
    counter_ledger_survey(session->ledger);
    return NULL;
}

static struct error *report_round(struct stat_session *session, bool last)
{
    session->counts->elapsed = clock_now(CLOCK_MONOTONIC) - session->started;
    if (session->split)
        counter_ledger_publish(session->ledger, last);
    else
        counter_set_read(&session->set);
    return session->listener->round(session->listener->context, session->counts);
}

/* Counters on a cgroup above the target's miss nothing for as long as that one stays. */
static bool take_up_new_cgroups(struct stat_session *session)
{
    return (!session->split || counter_split_is_stale(session->split)) &&
           target_renew_cgroups(session->live.target);
}

/* A failure does not end the run: the cgroup may have gone again already, and come back later. */
static void follow_new_cgroups(struct stat_session *session)
{
    if (!take_up_new_cgroups(session))
        return;
    struct target *target = session->live.target;
    AUTO(error) *error =
        session->split ? counter_split_renew(session->split)
                       : counter_set_renew(&session->set, &session->specs, target, session->counts);
    target_warn_of_renewals(target);
    if (error)
        log_warning("its counts may be too low: %s", error->message);
}

static struct error *count_until_ended(struct stat_session *session)
{
    uint64_t interval = session->options->interval;
    uint64_t renewal = session->started + RENEWAL_INTERVAL;
    if (session->live.target->kind != TARGET_CGROUPS)
        renewal = UINT64_MAX;
    for (uint64_t due = interval ? session->started + interval : 0;;) {
        uint64_t wake = MIN(due ?: UINT64_MAX, renewal);
        if (session->split)
            wake = MIN(clock_now(CLOCK_MONOTONIC) + COUNTER_SPLIT_DRAIN_INTERVAL, wake);
        if (live_run_wait(&session->live, wake == UINT64_MAX ? 0 : wake, -1) == LIVE_ENDED)
            return NULL;
        uint64_t now = clock_now(CLOCK_MONOTONIC);
        if (session->split)
            counter_split_drain(session->split);
        if (now >= renewal) {
            follow_new_cgroups(session);
            renewal = now + RENEWAL_INTERVAL;
        }
        if (due && now >= due) {
            TRY(report_round(session, false));
            due += (now - due) / interval * interval + interval;
        }
    }
}

static struct error *count(struct stat_session *session, char **command)
{
    const struct stat_listener *listener = session->listener;
    TRY(choose_events(session));
    TRY(live_run_open(&session->live, &session->options->target, command,
                      listener->needs_standard_output));
    TRY(open_counters(session));
    TRY(listener->begin(listener->context, session->counts));

    session->started = clock_now(CLOCK_MONOTONIC);
    if (session->split)
        counter_split_start(session->split);
    else
        counter_set_start(&session->set);
    TRY(live_run_begin(&session->live, session->options->duration));
    TRY(count_until_ended(session));

    counter_set_stop(&session->set);
    struct error *error = session->split ? counter_split_stop(session->split) : NULL;
    if (take_up_new_cgroups(session))
        target_warn_of_renewals(session->live.target);
    return error_first(error, report_round(session, true));
}

struct error *stat_run(struct stat_options *options, char **command,
                       const struct stat_listener *listener, struct stat_counts *counts,
                       int *exit_status)
{
    complete_options(options, *command != NULL);
    counts->grouping = options->grouping;
    counts->per_cpu = options->per_cpu;
    counts->interval = options->interval;

    struct stat_session session = {.options = options, .listener = listener, .counts = counts};
    struct error *error = count(&session, command);
    session_close(&session);
    *exit_status = workload_exit_status(&session.live.workload);
    return error;
}
