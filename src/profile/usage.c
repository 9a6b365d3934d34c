#include "profile/usage.h"

#include "base/interner.h"
#include "base/text.h"

#define US_PER_SECOND 1e6

static double ratio(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

static double throttled_time_of(const struct usage_second *second)
{
    return ratio(second->throttled_time, second->length);
}

static void keep_worse(const struct usage_second **worst, const struct usage_second *second,
                       double (*measure)(const struct usage_second *))
{
    if (measure(second) > (*worst ? measure(*worst) : 0))
        *worst = second;
}

struct usage_summary usage_summarize(const struct usage_series *series)
{
    struct usage_summary summary = {0};
    uint64_t cpu_time = 0, periods = 0, throttled_periods = 0, throttled_time = 0, pressure = 0;
    vector_for_each(second, &series->seconds) {
        cpu_time += second->cpu_time;
        periods += second->periods;
        throttled_periods += second->throttled_periods;
        throttled_time += second->throttled_time;
        pressure += second->pressure;
        summary.quota = second->quota / 1000.0;
        keep_worse(&summary.busiest, second, usage_second_cpus);
        keep_worse(&summary.most_throttled, second, throttled_time_of);
        keep_worse(&summary.most_pressed, second, usage_second_pressure);
    }
    summary.cpus = ratio(cpu_time, series->watched);
    summary.cpu_time = (double)cpu_time / US_PER_SECOND;
    summary.throttled = ratio(throttled_periods, periods);
    summary.throttled_time = (double)throttled_time / US_PER_SECOND;
    summary.pressure = ratio(MIN(pressure, series->watched), series->watched);
    return summary;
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
               ?: text_compare(first->series.cgroup, second->series.cgroup)
               ?: text_compare(first->series.container, second->series.container)
               ?: text_compare(first->series.host, second->series.host);
}

static void mark_parents(usage_series_list *list)
{
    CLEANUP(interner_free) struct interner ancestors = {0};
    vector_for_each(series, list)
        for (const char *at = series->cgroup; (at = strchr(at, '/')) && at[1]; at++)
            interner_add(&ancestors, series->cgroup, MAX((size_t)(at - series->cgroup), 1U));
    vector_for_each(series, list)
        series->is_parent =
            !series->container &&
            interner_find(&ancestors, series->cgroup, strlen(series->cgroup)) != INTERNER_ABSENT;
}

void usage_finish(usage_series_list *list)
{
    mark_parents(list);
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
