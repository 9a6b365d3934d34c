#include "view/flame_usage.h"

#include <math.h>

#include "view/flame_encoding.h"
#include "view/flame_frames.h"

/* The parts of one cgroup's seconds that fall in a step. All but the periods are times. */
struct step_sums {
    double length;
    double cpu_time;
    double quota_time;
    double periods;
    double throttled_periods;
    double pressure;
};

/* Of all cgroups of a row: CPUs add up, and a share is the worst one's. NAN if not known. */
struct step_usage {
    bool active;
    double used;
    double quota;
    double throttled;
    double pressure;
};

struct usage_row {
    const char *name;
    struct step_usage *steps;
};

static void spread_second(struct step_sums *sums, const struct flame_timeline *timeline,
                          const struct usage_second *second)
{
    double length = (double)(second->length * NS_PER_US);
    double step = (double)timeline->step;
    double start = (double)(int64_t)(second->time - timeline->wall_clock_start);
    double end = fmin(start + length, step * timeline->count);
    if (end <= fmax(start, 0))
        return;
    for (uint32_t i = (uint32_t)(fmax(start, 0) / step); i < timeline->count && i * step < end;
         i++) {
        double overlap = fmin(end, (i + 1) * step) - fmax(start, i * step);
        sums[i].length += overlap;
        sums[i].cpu_time += overlap * usage_second_cpus(second);
        sums[i].quota_time += overlap * second->quota / 1000;
        sums[i].periods += overlap / length * second->periods;
        sums[i].throttled_periods += overlap / length * second->throttled_periods;
        sums[i].pressure += overlap * usage_second_pressure(second);
    }
}

static void add_to_step(struct step_usage *usage, const struct step_sums *sums,
                        const struct usage_series *series, double step)
{
    if (!usage->active)
        *usage = (struct step_usage){.active = true, .throttled = NAN, .pressure = NAN};
    double quota = sums->quota_time > 0 ? sums->quota_time / sums->length : INFINITY;
    usage->used += sums->cpu_time / step;
    usage->quota = series->shares_quota ? fmax(usage->quota, quota) : usage->quota + quota;
    if (sums->periods > 0)
        usage->throttled = fmax(usage->throttled, sums->throttled_periods / sums->periods);
    if (series->has_pressure)
        usage->pressure = fmax(usage->pressure, sums->pressure / step);
}

static void add_series(struct usage_row *row, const struct usage_series *series,
                       const struct flame_timeline *timeline)
{
    AUTO_FREE struct step_sums *sums = xcalloc(timeline->count, sizeof(*sums));
    vector_for_each(second, &series->seconds)
        spread_second(sums, timeline, second);
    for (uint32_t i = 0; i < timeline->count; i++)
        if (sums[i].length > 0)
            add_to_step(&row->steps[i], &sums[i], series, (double)timeline->step);
}

static void put_figure(struct buffer *out, double value)
{
    if (isfinite(value))
        buffer_printf(out, ",%.0fe-3", value * 1000);
    else
        buffer_put_text(out, ",null");
}

static void put_row(struct buffer *out, const struct usage_row *row,
                    const struct flame_timeline *timeline)
{
    buffer_put_text(out, "{\"group\":");
    flame_put_text(out, row->name);
    buffer_put_text(out, ",\"points\":[");
    const char *separator = "";
    for (uint32_t i = 0; i < timeline->count; i++) {
        const struct step_usage *usage = &row->steps[i];
        if (!usage->active)
            continue;
        buffer_printf(out, "%s[%u", separator, i);
        put_figure(out, usage->used);
        put_figure(out, usage->quota);
        put_figure(out, usage->throttled);
        put_figure(out, usage->pressure);
        buffer_put_char(out, ']');
        separator = ",";
    }
    buffer_put_text(out, "]}");
}

void flame_usage_put_json(struct buffer *out, const struct profile *profile, enum flame_grouping by,
                          const struct flame_timeline *timeline)
{
    CLEANUP(interner_free) struct interner names = {0};
    CLEANUP(vector_free) VECTOR(struct usage_row) rows = {0};
    vector_for_each(series, &profile->usage) {
        if (series->is_parent || by > FLAME_BY_CGROUP || !timeline->wall_clock_start)
            continue;
        struct labels labels = {
            .cgroup = series->cgroup, .container = series->container, .pod = series->pod};
        const char *name = flame_group_name(by, &labels);
        uint32_t row = interner_add(&names, name, strlen(name));
        if (row == rows.count)
            vector_push(&rows, (struct usage_row){
                                   name, xcalloc(timeline->count, sizeof(struct step_usage))});
        add_series(&rows.items[row], series, timeline);
    }

    buffer_put_char(out, '[');
    vector_for_each(row, &rows) {
        if (row != rows.items)
            buffer_put_char(out, ',');
        put_row(out, row, timeline);
        free(row->steps);
    }
    buffer_put_char(out, ']');
}
