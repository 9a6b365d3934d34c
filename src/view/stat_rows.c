#include "view/stat_rows.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"

static bool is_ranked(enum stat_grouping grouping)
{
    return grouping == STAT_BY_CGROUP || grouping == STAT_BY_CONTAINER || grouping == STAT_BY_POD;
}

static struct stat_row label_row(const struct stat_rows *rows, const struct stat_source *source,
                                 bool per_cpu)
{
    struct stat_row row = {.cpu = per_cpu ? source->cpu : -1};
    if (rows->grouping == STAT_BY_THREAD)
        row.thread = &rows->counts->threads.items[source->thread];
    if (!stat_grouping_has_cgroups(rows->grouping))
        return row;
    row.pod = source->pod;
    row.container = rows->grouping == STAT_BY_POD ? NULL : source->container;
    bool merges = rows->grouping == STAT_BY_CONTAINER || rows->grouping == STAT_BY_POD;
    /* What is in no container shares a row. What could not be placed at all keeps its own. */
    bool is_path = source->cgroup && *source->cgroup == '/';
    if (!merges || !is_path || row.container || row.pod)
        row.cgroup = source->cgroup;
    return row;
}

/* Labels are interned, so their addresses tell them apart. */
static uint32_t number_row(struct interner *numbers, const struct stat_rows *rows,
                           const struct stat_row *row)
{
    bool merges = (rows->grouping == STAT_BY_CONTAINER || rows->grouping == STAT_BY_POD) &&
                  (row->container || row->pod);
    const uintptr_t key[] = {(uintptr_t)row->cpu, (uintptr_t)row->thread, (uintptr_t)row->container,
                             (uintptr_t)row->pod, merges ? 0 : (uintptr_t)row->cgroup};
    return interner_add(numbers, key, sizeof(key));
}

static const char *common_ancestor(struct arena *storage, const char *left, const char *right)
{
    if (!left || !right || left == right)
        return left;
    char *ancestor = arena_copy_text(storage, left);
    for (char *slash; !path_is_within(right, ancestor) && (slash = strrchr(ancestor, '/'));) {
        if (slash == ancestor)
            return "/";
        *slash = '\0';
    }
    return ancestor;
}

static uint64_t growth(uint64_t now, uint64_t before)
{
    return now > before ? now - before : 0;
}

static bool has_run(const struct stat_count *now, const struct stat_count *before, size_t events)
{
    for (size_t i = 0; i < events; i++)
        if (now[i].enabled > before[i].enabled || now[i].value > before[i].value)
            return true;
    return false;
}

static void add_source(struct stat_rows *rows, struct interner *numbers, size_t index, bool per_cpu)
{
    const struct stat_source *source = &rows->counts->sources.items[index];
    size_t events = rows->counts->events.count;
    struct stat_count *before = &rows->counts_before.items[index * events];
    if (is_ranked(rows->grouping) && !has_run(source->counts, before, events))
        return;

    struct stat_row labels = label_row(rows, source, per_cpu);
    uint32_t number = number_row(numbers, rows, &labels);
    if (number == rows->rows.count) {
        labels.counts = arena_zeroed(&rows->storage, events * sizeof(*labels.counts));
        vector_push(&rows->rows, labels);
    }
    struct stat_row *row = &rows->rows.items[number];
    row->cgroup = common_ancestor(&rows->storage, row->cgroup, labels.cgroup);
    for (size_t i = 0; i < events; i++) {
        struct stat_count now = source->counts[i];
        stat_count_add(&row->counts[i],
                       (struct stat_count){growth(now.value, before[i].value),
                                           growth(now.enabled, before[i].enabled),
                                           growth(now.running, before[i].running), now.present});
        before[i] = now;
    }
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct stat_rows *rows = context;
    const struct stat_row *first = left, *second = right;
    int order = 0;
    for (size_t i = 0; is_ranked(rows->grouping) && !order && i < rows->counts->events.count; i++)
        order = COMPARE(second->counts[i].value, first->counts[i].value);
    return order ?: text_compare(first->cgroup, second->cgroup)
                 ?: COMPARE((uintptr_t)first->thread, (uintptr_t)second->thread)
                 ?: COMPARE(first->cpu, second->cpu);
}

void stat_rows_advance(struct stat_rows *rows, const struct stat_counts *counts,
                       enum stat_grouping grouping, bool per_cpu)
{
    rows->counts = counts;
    rows->grouping = grouping;
    rows->duration = growth(counts->elapsed, rows->elapsed_before);
    rows->elapsed_before = counts->elapsed;
    rows->rows.count = 0;
    arena_free(&rows->storage);
    if (!counts->events.count)
        return;

    vector_extend_to(&rows->counts_before, counts->sources.count * counts->events.count);
    CLEANUP(interner_free) struct interner numbers = {0};
    for (size_t i = 0; i < counts->sources.count; i++)
        add_source(rows, &numbers, i, per_cpu);
    vector_sort_with(&rows->rows, compare_rows, rows);
}

void stat_rows_free(struct stat_rows *rows)
{
    vector_free(&rows->rows);
    vector_free(&rows->counts_before);
    arena_free(&rows->storage);
}

struct stat_reading stat_rows_read(const struct stat_rows *rows, const struct stat_row *row,
                                   size_t event)
{
    struct stat_count count = row->counts[event];
    struct stat_reading reading = {
        .state = STAT_COUNTED,
        .event = &rows->counts->events.items[event],
        .count = count,
        .value = count.value,
        .percent_running = 100,
    };
    if (!reading.event->supported) {
        reading.state = STAT_NOT_SUPPORTED;
    } else if (!count.present) {
        reading.state = STAT_ABSENT;
    } else if (count.enabled && !count.running) {
        reading.state = STAT_NOT_COUNTED;
        reading.percent_running = 0;
    } else if (count.running < count.enabled) {
        unsigned __int128 estimate = (unsigned __int128)count.value * count.enabled / count.running;
        reading.value = (uint64_t)MIN(estimate, UINT64_MAX);
        reading.scaled = true;
        reading.percent_running = 100.0 * (double)count.running / (double)count.enabled;
    }
    return reading;
}

char *stat_reading_text(const struct stat_reading *reading)
{
    if (reading->state != STAT_COUNTED)
        return xstrdup(reading->state == STAT_NOT_SUPPORTED ? "<not supported>" : "<not counted>");
    if (reading->event->scale == 1)
        return xasprintf("%" PRIu64, reading->value);
    return xasprintf("%.2f", (double)reading->value * reading->event->scale);
}

/* The value of the row's event of this kind that counts at the same levels as `like`, or 0. */
static double find_value(const struct stat_rows *rows, const struct stat_row *row,
                         const struct stat_event *like, uint32_t type, uint64_t config)
{
    for (size_t i = 0; i < rows->counts->events.count; i++) {
        const struct stat_event *event = &rows->counts->events.items[i];
        bool comparable =
            stat_event_is_clock(event) || (event->attr.exclude_user == like->attr.exclude_user &&
                                           event->attr.exclude_kernel == like->attr.exclude_kernel);
        if (event->attr.type == type && event->attr.config == config && comparable)
            return (double)stat_rows_read(rows, row, i).value;
    }
    return 0;
}

static struct stat_metric ratio(double value, double base, const char *unit)
{
    return base > 0 ? (struct stat_metric){value / base, unit} : (struct stat_metric){0};
}

static struct stat_metric rate(double value, double nanoseconds)
{
    static const char *const units[] = {"/sec", "K/sec", "M/sec", "G/sec"};
    struct stat_metric metric = ratio(value * NS_PER_SECOND, nanoseconds, units[0]);
    for (size_t i = 1; i < ARRAY_SIZE(units) && metric.value >= 1000; i++)
        metric = (struct stat_metric){metric.value / 1000, units[i]};
    return metric;
}

struct stat_metric stat_rows_metric(const struct stat_rows *rows, const struct stat_row *row,
                                    size_t index)
{
    static const struct {
        uint64_t config, base;
        double factor;
        const char *unit;
    } shares[] = {
        {PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES, 1, "insn per cycle"},
        {PERF_COUNT_HW_BRANCH_MISSES, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 100, "% of all branches"},
        {PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_CACHE_REFERENCES, 100, "% of all cache refs"},
    };
    struct stat_reading reading = stat_rows_read(rows, row, index);
    const struct stat_event *event = reading.event;
    double value = (double)reading.value;
    if (reading.state != STAT_COUNTED)
        return (struct stat_metric){0};
    if (stat_event_is_clock(event))
        return ratio(value, (double)rows->duration, "CPUs utilized");
    if (event->scale != 1)
        return (struct stat_metric){0};

    bool hardware = event->attr.type == PERF_TYPE_HARDWARE;
    for (size_t i = 0; hardware && i < ARRAY_SIZE(shares); i++)
        if (event->attr.config == shares[i].config)
            return ratio(value * shares[i].factor,
                         find_value(rows, row, event, PERF_TYPE_HARDWARE, shares[i].base),
                         shares[i].unit);
    double clock = find_value(rows, row, event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK)
                       ?: find_value(rows, row, event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    if (hardware && event->attr.config == PERF_COUNT_HW_CPU_CYCLES)
        return ratio(value, clock, "GHz");
    return rate(value, clock);
}
