#include "engine/select/filter.h"

#include <pthread.h>

#include "base/log.h"
#include "base/text.h"
#include "container/matches.h"
#include "engine/select/selector_states.h"
#include "task/id_uses.h"

enum {
    FORK_VERDICTS = 1024
};

/* A filter shares it with its forks. */
struct selector_ledger {
    pthread_mutex_t lock;
    struct selector_context context;
    selector_states by_task, by_moment, by_frame;
    bool frame_admitted, usage_admitted;
    struct matches matches;
    struct id_uses id_uses; /* of the admitted tasks, if --pid or --tid chose them */
};

struct verdict {
    uint64_t view;
    const struct cgroup *cgroup;
    bool admits;
};

struct filter {
    const struct selection *selection;
    struct selector_ledger *ledger;
    struct filter *whole; /* NULL unless it is a fork */
    /* Where a container may get its name later, one lasts only for a run of a task's samples. */
    VECTOR(struct verdict) verdicts;

    struct time_span times; /* of the samples that selectors were tried on */
    bool sample_seen, sample_admitted, total_loss;
    struct id_map admitted_cgroups; /* of this recording's samples */
    const char *host;

    struct time_span asked;
    struct time_span span; /* for this recording */
    uint64_t wall_clock_offset;
    struct time_span cut; /* the Unix times of the samples outside the span */
};

struct filter *filter_new(const struct selection *selection)
{
    struct filter *filter = NEW(struct filter);
    filter->ledger = NEW(struct selector_ledger);
    filter->selection = filter->ledger->context.selection = selection;
    vector_extend_to(&filter->verdicts, 1);
    filter->ledger->matches =
        (struct matches){&selection->containers, &selection->pods, &selection->workloads};
    pthread_mutex_init(&filter->ledger->lock, NULL);
    for (const struct selector *selector = selectors; selector->option; selector++) {
        size_t count = selector_value_count(selector, selection);
        if (!count)
            continue;
        selector_states *states = selector->subject == SELECTS_TASK     ? &filter->ledger->by_task
                                  : selector->subject == SELECTS_MOMENT ? &filter->ledger->by_moment
                                                                        : &filter->ledger->by_frame;
        vector_push(states,
                    (struct selector_state){selector, count, xcalloc(count, sizeof(bool)), count});
    }
    return filter;
}

void filter_set_names(struct filter *filter, const text_vector *names)
{
    vector_for_each(value, &filter->selection->containers)
        vector_push(&filter->ledger->context.containers,
                    (struct container_choice){.is_name = text_vector_has(names, *value)});
}

bool filter_add_container_values(const struct filter *filter, struct container_values *values)
{
    bool chose_well = true;
    for (size_t i = 0; i < filter->ledger->context.containers.count; i++) {
        const struct container_choice *choice = &filter->ledger->context.containers.items[i];
        if (choice->is_name || choice->by_prefix)
            vector_push(choice->is_name ? &values->names : &values->prefixes,
                        filter->selection->containers.items[i]);
        chose_well &= !(choice->is_name && choice->by_prefix);
    }
    return chose_well;
}

void filter_set_span(struct filter *filter, struct time_span span)
{
    filter->asked = span;
}

static void free_own_part(struct filter *filter)
{
    id_map_free(&filter->admitted_cgroups);
    vector_free(&filter->verdicts);
    free(filter);
}

void filter_free(struct filter *filter)
{
    selector_states_free(&filter->ledger->by_task);
    selector_states_free(&filter->ledger->by_moment);
    selector_states_free(&filter->ledger->by_frame);
    id_uses_free(&filter->ledger->id_uses);
    matches_free(&filter->ledger->matches);
    selector_context_free(&filter->ledger->context);
    pthread_mutex_destroy(&filter->ledger->lock);
    free(filter->ledger);
    free_own_part(filter);
}

static bool chooses_by_id(const struct filter *filter)
{
    return filter->selection->pids.count || filter->selection->tids.count;
}

bool filter_can_fork(const struct filter *filter)
{
    return !filter->ledger->by_moment.count && !chooses_by_id(filter);
}

struct filter *filter_fork(struct filter *whole)
{
    struct filter *fork = NEW(struct filter);
    *fork = (struct filter){whole->selection, whole->ledger, whole, .asked = whole->asked};
    vector_extend_to(&fork->verdicts, FORK_VERDICTS);
    return fork;
}

void filter_join(struct filter *fork)
{
    fork->whole->sample_seen |= fork->sample_seen;
    fork->whole->sample_admitted |= fork->sample_admitted;
    if (time_span_is_set(fork->cut))
        time_span_widen(&fork->whole->cut, fork->cut);
    free_own_part(fork);
}

void filter_begin_input(struct filter *filter)
{
    id_uses_free(&filter->ledger->id_uses);
}

/* A thinned window cannot be cut, so it counts whole or not at all. */
static struct time_span span_for(const struct filter *filter, const struct merged_extension *merged)
{
    struct time_span asked = filter->asked;
    if (!merged->is_thinned)
        return asked;
    bool touches = merged->span.until + filter->wall_clock_offset > asked.since &&
                   (!asked.until || merged->span.since + filter->wall_clock_offset < asked.until);
    return touches ? (struct time_span){0} : asked;
}

struct error *filter_begin(struct filter *filter, const struct session *session,
                           struct time_span whole)
{
    filter->verdicts.items[0].view = 0;
    filter->host = session->features->hostname;
    id_map_free(&filter->admitted_cgroups);
    filter->wall_clock_offset = features_wall_clock_offset(session->features);
    filter->span = span_for(filter, &session->merged);
    if (time_span_is_set(filter->asked) && !filter->wall_clock_offset)
        return error_cure(error_new("--since and --until need a recording that has the wall clock"),
                          "Use --time. perf stores the wall clock with -k monotonic.");
    struct selector_ledger *ledger = filter->ledger;
    pthread_mutex_lock(&ledger->lock);
    id_uses_begin(&ledger->id_uses, session->features, session->boot_id);
    struct error *error = selector_context_begin(&ledger->context, session, whole);
    pthread_mutex_unlock(&ledger->lock);
    return error;
}

static bool span_admits(const struct filter *filter, uint64_t time)
{
    return time_span_holds(filter->span, time + filter->wall_clock_offset);
}

bool filter_admits_moment(struct filter *filter, uint64_t time)
{
    if (likely(span_admits(filter, time)))
        return true;
    time += filter->wall_clock_offset;
    time_span_widen(&filter->cut, (struct time_span){time, time});
    return false;
}

static void note_admitted(struct filter *filter, const struct candidate *candidate)
{
    const struct cgroup *cgroup = candidate->cgroup;
    if (chooses_by_id(filter))
        id_uses_number(&filter->ledger->id_uses, candidate->task, candidate->stamp->time);
    if (!cgroup || id_map_get(&filter->admitted_cgroups, cgroup->id))
        return;
    id_map_put(&filter->admitted_cgroups, cgroup->id, filter);
    matches_add(&filter->ledger->matches, &cgroup->container, cgroup->workload, filter->host);
}

bool filter_admits_sample(struct filter *filter, const struct stamp *stamp,
                          const struct task_view *task, const struct cgroup *cgroup)
{
    filter->sample_seen = true;
    struct selector_ledger *ledger = filter->ledger;
    if (likely(!ledger->by_task.count && !ledger->by_moment.count))
        return filter->sample_admitted = true;

    time_span_widen(&filter->times, (struct time_span){stamp->time, stamp->time});
    const struct candidate candidate = {.stamp = stamp, .task = task, .cgroup = cgroup};
    struct verdict *verdict = &filter->verdicts.items[task->id & (filter->verdicts.count - 1)];
    if (task->id != verdict->view || cgroup != verdict->cgroup) {
        pthread_mutex_lock(&ledger->lock);
        *verdict =
            (struct verdict){task->id, cgroup,
                             selector_states_admit(&ledger->by_task, &ledger->context, &candidate)};
        if (verdict->admits)
            note_admitted(filter, &candidate);
        pthread_mutex_unlock(&ledger->lock);
    }
    bool admitted =
        selector_states_admit(&ledger->by_moment, &ledger->context, &candidate) && verdict->admits;
    filter->sample_admitted |= admitted;
    return admitted;
}

bool filter_admits_record(const struct filter *filter, const struct stamp *stamp)
{
    if (stamp->time && !span_admits(filter, stamp->time))
        return false;
    const int_vector *cpus = &filter->selection->cpus;
    vector_for_each(cpu, cpus)
        if (*cpu == stamp->cpu)
            return true;
    return !cpus->count || stamp->cpu < 0;
}

bool filter_admits_time(struct filter *filter, uint64_t time)
{
    const time_ranges *ranges = &filter->selection->times;
    bool in_range = !ranges->count;
    vector_for_each(range, ranges)
        in_range |= selector_time_range_holds(&filter->ledger->context, range, time);
    return in_range && span_admits(filter, time);
}

static void add_overlap(time_spans *parts, struct time_span left, struct time_span right)
{
    struct time_span overlap = {MAX(left.since, right.since), MIN(left.until, right.until)};
    if (overlap.since <= overlap.until)
        vector_push(parts, overlap);
}

void filter_select_time(const struct filter *filter, struct time_span watched, time_spans *parts)
{
    uint64_t offset = filter->wall_clock_offset;
    if (filter->span.since)
        watched.since = MAX(watched.since + offset, filter->span.since) - offset;
    if (filter->span.until)
        watched.until = MAX(MIN(watched.until + offset, filter->span.until), offset) - offset;
    const time_ranges *ranges = &filter->selection->times;
    vector_for_each(range, ranges)
        add_overlap(parts, watched, selector_time_range_span(&filter->ledger->context, range));
    if (!ranges->count)
        add_overlap(parts, watched, watched);
    time_spans_unite(parts);
}

static uint64_t count_before(uint64_t time, struct time_span span, uint64_t count)
{
    return (uint64_t)((unsigned __int128)count * (time - span.since) / (span.until - span.since));
}

uint64_t filter_select_count(struct filter *filter, struct time_span span, uint64_t count)
{
    if (span.since >= span.until)
        return filter_admits_time(filter, span.until) ? count : 0;
    CLEANUP(vector_free) time_spans parts = {0};
    filter_select_time(filter, span, &parts);
    uint64_t selected = 0;
    vector_for_each(part, &parts)
        selected += count_before(part->until, span, count) - count_before(part->since, span, count);
    return selected;
}

void filter_note_total_loss(struct filter *filter)
{
    filter->total_loss = true;
}

bool filter_admits_usage(struct filter *filter, const struct cgroup *cgroup)
{
    const struct selection *selection = filter->selection;
    if (selection->namespaces.count || selection->pids.count || selection->tids.count ||
        selection->comms.count)
        return id_map_get(&filter->admitted_cgroups, cgroup->id);
    struct selector_ledger *ledger = filter->ledger;
    pthread_mutex_lock(&ledger->lock);
    bool admitted = selector_states_admit(&ledger->by_task, &ledger->context,
                                          &(struct candidate){.cgroup = cgroup});
    ledger->usage_admitted |= admitted;
    if (admitted)
        matches_add(&ledger->matches, &cgroup->container, cgroup->workload, filter->host);
    pthread_mutex_unlock(&ledger->lock);
    return admitted;
}

bool filter_looks_at_frames(const struct filter *filter)
{
    return filter->ledger->by_frame.count > 0;
}

bool filter_admits_frame(struct filter *filter, const struct frame *frame)
{
    pthread_mutex_lock(&filter->ledger->lock);
    bool admitted = selector_states_admit(&filter->ledger->by_frame, &filter->ledger->context,
                                          &(struct candidate){.frame = frame});
    filter->ledger->frame_admitted |= admitted;
    pthread_mutex_unlock(&filter->ledger->lock);
    return admitted;
}

static struct error *conclude_states(const struct filter *filter, const selector_states *states)
{
    return selector_states_conclude(states, filter->selection, filter->times);
}

static void note_reused_ids(const struct filter *filter)
{
    vector_for_each(pid, &filter->selection->pids) {
        uint32_t count = id_uses_count(&filter->ledger->id_uses, *pid).pid;
        if (count > 1)
            log_note("--pid %d matches %u processes in turn; 'report -s pid,comm' shows each", *pid,
                     count);
    }
    vector_for_each(tid, &filter->selection->tids) {
        uint32_t count = id_uses_count(&filter->ledger->id_uses, *tid).tid;
        if (count > 1)
            log_note("--tid %d matches %u threads in turn; 'report -s tid,comm' shows each", *tid,
                     count);
    }
}

struct error *filter_conclude(struct filter *filter)
{
    TRY(selector_context_conclude(&filter->ledger->context));
    matches_note_several(&filter->ledger->matches);
    note_reused_ids(filter);
    if (filter->total_loss && !filter->sample_admitted)
        return filter->sample_seen ? conclude_states(filter, &filter->ledger->by_task) : NULL;
    /* A container that did not run has no samples, and that is an answer too. */
    if (filter->ledger->usage_admitted && !filter->sample_admitted &&
        !filter->ledger->by_moment.count)
        return conclude_states(filter, &filter->ledger->by_task);
    if (filter->cut.until && !filter->sample_seen)
        return error_cure(error_new("no sample is within --since and --until"),
                          "Those that were read run from %s to %s.",
                          time_format(filter->cut.since).text, time_format(filter->cut.until).text);
    bool selective = filter->ledger->by_task.count || filter->ledger->by_moment.count ||
                     filter->ledger->by_frame.count;
    if (selective && !filter->sample_seen)
        return error_new("no sample matches the selectors: the recording has none");
    TRY(conclude_states(filter, &filter->ledger->by_task));
    TRY(conclude_states(filter, &filter->ledger->by_moment));
    if (filter->sample_seen && !filter->sample_admitted)
        return error_cure(error_new("no sample matches all the selectors at once"),
                          "Each matches some samples, and together they narrow the choice.");
    TRY(conclude_states(filter, &filter->ledger->by_frame));
    if (filter->ledger->by_frame.count && !filter->ledger->frame_admitted)
        return error_new("no sample matches both --dsos and --symbols");
    return NULL;
}
