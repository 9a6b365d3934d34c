#include "profile/usage.h"

#include "base/clock.h"
#include "base/id_map.h"
#include "base/text.h"
#include "profile/owner.h"

#define US_PER_SECOND 1e6
#define SMALLEST_PAGE 4096
/* The kernel's counts lag by a tick, which would distort a shorter reading, as the last may be. */
#define SHORTEST_WORST_US 100000

static double ratio(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

static double throttled_time_of(const struct usage_second *second)
{
    return ratio(second->counts.throttled_time, second->length);
}

static void keep_worse(const struct usage_second **worst, const struct usage_second *second,
                       double (*measure)(const struct usage_second *))
{
    if (measure(second) > (*worst ? measure(*worst) : 0))
        *worst = second;
}

static double share_of_watch(const struct usage_series *series, uint64_t time)
{
    return ratio(MIN(time, series->watched), series->watched);
}

struct usage_summary usage_summarize(const struct usage_series *series)
{
    struct usage_summary summary = {0};
    uint64_t cpu_time = 0, periods = 0, throttled_time = 0;
    uint64_t pressure = 0, starved = 0, memory_pressure = 0, io_pressure = 0;
    vector_for_each(second, &series->seconds) {
        const struct usage_counts *counts = &second->counts;
        cpu_time += counts->cpu_time;
        periods += counts->periods;
        throttled_time += counts->throttled_time;
        pressure += counts->pressure;
        starved += counts->starved;
        memory_pressure += counts->memory_pressure;
        io_pressure += counts->io_pressure;
        summary.quota = counts->quota / 1000.0;
        summary.throttled_periods += counts->throttled_periods;
        summary.limit_hits += counts->limit_hits;
        summary.major_faults += counts->major_faults;
        summary.refaults += counts->refaults;
        summary.oom_kills += counts->oom_kills;
        summary.io_read += (uint64_t)counts->io_read * USAGE_IO_UNIT;
        summary.io_written += (uint64_t)counts->io_written * USAGE_IO_UNIT;
        if (second->length < SHORTEST_WORST_US && summary.busiest)
            continue;
        keep_worse(&summary.busiest, second, usage_second_cpus);
        keep_worse(&summary.most_throttled, second, throttled_time_of);
        keep_worse(&summary.most_pressed, second, usage_second_pressure);
    }
    summary.cpus = ratio(cpu_time, series->watched);
    summary.cpu_time = (double)cpu_time / US_PER_SECOND;
    summary.throttled = ratio(summary.throttled_periods, periods);
    summary.throttled_time = (double)throttled_time / US_PER_SECOND;
    summary.pressure = share_of_watch(series, pressure);
    summary.starved = share_of_watch(series, starved);
    summary.memory_pressure = share_of_watch(series, memory_pressure);
    summary.io_pressure = share_of_watch(series, io_pressure);
    return summary;
}

bool usage_is_thrashing(const struct usage_series *series)
{
    struct usage_summary summary = usage_summarize(series);
    return summary.limit_hits && summary.refaults &&
           2 * summary.refaults * SMALLEST_PAGE >= summary.io_read;
}

static int compare_seconds(const void *left, const void *right)
{
    return COMPARE(((const struct usage_second *)left)->time,
                   ((const struct usage_second *)right)->time);
}

struct ranked_series {
    double cpu_time;
    struct usage_series series;
};

static int compare_ranks(const void *left, const void *right)
{
    const struct ranked_series *first = left, *second = right;
    return COMPARE(second->cpu_time, first->cpu_time)
               ?: text_compare(first->series.labels.cgroup, second->series.labels.cgroup)
               ?: text_compare(first->series.labels.container, second->series.labels.container)
               ?: text_compare(first->series.labels.host, second->series.labels.host);
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp((*(struct usage_series *const *)left)->labels.cgroup,
                  (*(struct usage_series *const *)right)->labels.cgroup);
}

static void mark_parents(usage_series_list *list)
{
    CLEANUP(interner_free) struct interner ancestors = {0};
    vector_for_each(series, list)
        for (const char *at = series->labels.cgroup; (at = strchr(at, '/')) && at[1]; at++)
            interner_add(&ancestors, series->labels.cgroup,
                         MAX((size_t)(at - series->labels.cgroup), 1U));
    vector_for_each(series, list)
        series->is_parent = !series->labels.container &&
                            interner_find(&ancestors, series->labels.cgroup,
                                          strlen(series->labels.cgroup)) != INTERNER_ABSENT;
}

static void mark_inner(usage_series_list *list)
{
    CLEANUP(id_map_free) struct id_map outermost = {0}; /* the last one of each owner, by path */
    CLEANUP(vector_free) VECTOR(struct usage_series *) by_path = {0};
    vector_for_each(series, list)
        vector_push(&by_path, series);
    vector_sort(&by_path, compare_paths);
    vector_for_each(each, &by_path) {
        const struct labels *labels = &(*each)->labels;
        const struct usage_series *outer = id_map_get(&outermost, labels->owner->number);
        (*each)->is_inner = outer && outer->labels.cgroup != labels->cgroup &&
                            path_is_within(labels->cgroup, outer->labels.cgroup);
        if (!(*each)->is_inner)
            id_map_put(&outermost, labels->owner->number, *each);
    }
}

void usage_series_add(struct usage_series *sum, const struct usage_series *run)
{
    if (run->has_memory && (!sum->has_memory || run->span.until >= sum->span.until))
        sum->memory_limit = run->memory_limit;
    sum->memory_peak = MAX(sum->memory_peak, run->memory_peak);
    time_span_widen(&sum->span, run->span);
    /* A cgroup can linger beside its successor. */
    sum->watched = MIN(sum->watched + run->watched,
                       MAX((sum->span.until - sum->span.since) / NS_PER_US, run->watched));
    sum->has_pressure |= run->has_pressure;
    sum->has_all_pressures |= run->has_all_pressures;
    sum->has_memory |= run->has_memory;
    sum->lacks_end |= run->lacks_end;
    sum->has_io |= run->has_io;
    sum->shares_quota |= run->shares_quota;
    vector_for_each(second, &run->seconds)
        vector_push(&sum->seconds, *second);
    vector_sort(&sum->seconds, compare_seconds);
}

void usage_join_runs(const usage_series_list *list, usage_series_list *joined)
{
    CLEANUP(vector_free) u32_vector places = {0}; /* by owner, plus one */
    vector_for_each(series, list) {
        vector_extend_to(&places, (size_t)series->labels.owner->number + 1);
        uint32_t alone = 0;
        uint32_t *place = series->is_inner ? &alone : &places.items[series->labels.owner->number];
        if (!*place) {
            vector_push(joined,
                        (struct usage_series){series->labels, series->is_parent, series->is_inner});
            *place = (uint32_t)joined->count;
        }
        usage_series_add(&joined->items[*place - 1], series);
    }
}

void usage_finish(usage_series_list *list)
{
    mark_parents(list);
    mark_inner(list);
    CLEANUP(vector_free) VECTOR(struct ranked_series) ranks = {0};
    vector_for_each(series, list) {
        vector_sort(&series->seconds, compare_seconds);
        vector_push(&ranks, (struct ranked_series){usage_summarize(series).cpu_time, *series});
    }
    vector_sort(&ranks, compare_ranks);
    for (size_t i = 0; i < ranks.count; i++)
        list->items[i] = ranks.items[i].series;
}

void usage_free(usage_series_list *list)
{
    vector_for_each(series, list)
        vector_free(&series->seconds);
    vector_free(list);
}
