#include "view/usage.h"

#include "base/clock.h"
#include "base/escape.h"

enum {
    SECONDS_PER_DAY = 24 * 3600,
    NAME_ROOM = 14, /* that a narrow terminal leaves for the name, at the worst second's cost */
};

#define NOTABLE_PRESSURE 0.1

struct usage_row {
    const struct usage_series *series;
    struct usage_summary summary;
};

typedef VECTOR(struct usage_row) usage_rows;

static int compare_rows(const void *left, const void *right)
{
    const struct usage_row *first = left, *second = right;
    return COMPARE(second->summary.throttled_time, first->summary.throttled_time)
               ?: COMPARE(first->series, second->series);
}

/*
 * A parent only repeats what is below it, unless it has a quota of its own that ran out. The idle
 * are shown only to explain why there are no samples.
 */
static void choose_rows(const struct profile *profile, usage_rows *rows)
{
    vector_for_each(series, &profile->usage) {
        struct usage_summary summary = usage_summarize(series);
        if ((series->seconds.count || !profile->entries.count) &&
            (!series->is_parent || (summary.most_throttled && !series->shares_quota)))
            vector_push(rows, (struct usage_row){series, summary});
    }
    vector_sort(rows, compare_rows);
}

/* With its date, unless that goes without saying. */
static void put_moment(struct buffer *out, uint64_t time)
{
    time_t seconds = (time_t)(time / NS_PER_SECOND);
    uint64_t age = clock_now(CLOCK_REALTIME) / NS_PER_SECOND - (uint64_t)seconds;
    struct tm local;
    char text[32] = "";
    if (localtime_r(&seconds, &local))
        strftime(text, sizeof(text), "%m-%d %H:%M:%S", &local);
    buffer_printf(out, "%s ", text + (*text && age < SECONDS_PER_DAY ? strlen("mm-dd ") : 0));
}

static void describe_worst(struct buffer *out, const struct usage_summary *summary)
{
    if (summary->most_throttled) {
        put_moment(out, summary->most_throttled->time);
        buffer_printf(out, "%.0f%% throttled",
                      100 * usage_second_throttled(summary->most_throttled));
    } else if (summary->most_pressed &&
               usage_second_pressure(summary->most_pressed) >= NOTABLE_PRESSURE) {
        put_moment(out, summary->most_pressed->time);
        buffer_printf(out, "%.0f%% pressure", 100 * usage_second_pressure(summary->most_pressed));
    } else if (summary->busiest) {
        put_moment(out, summary->busiest->time);
        buffer_printf(out, "%.2f cores", usage_second_cpus(summary->busiest));
    }
}

static void put_share(struct text_page *page, const char *look, int width, bool known, double share)
{
    if (known)
        page_printf(page, look, "%*.1f%%", width - 1, 100 * share);
    else
        page_printf(page, DIM, "%*s", width, "-");
}

static void put_row(struct text_page *page, const struct usage_row *row, int worst_width)
{
    const struct usage_summary *summary = &row->summary;
    page_printf(page, PLAIN, "%6.2f %6.2f", summary->cpus,
                summary->busiest ? usage_second_cpus(summary->busiest) : 0);
    if (summary->quota > 0)
        page_printf(page, PLAIN, " %6.2f%c", summary->quota, row->series->shares_quota ? '^' : ' ');
    else
        page_printf(page, DIM, " %6s ", "-");
    put_share(page, summary->most_throttled ? YELLOW : PLAIN, 10,
              summary->quota > 0 || summary->most_throttled, summary->throttled);
    put_share(page, PLAIN, 9, row->series->has_pressure, summary->pressure);
    CLEANUP(buffer_free) struct buffer worst = {0};
    describe_worst(&worst, summary);
    if (worst_width)
        page_printf(page, PLAIN, "  %-*s", worst_width, buffer_text(&worst));
    page_put(page, PLAIN, "  ");
    page_put_fitted(page, CYAN, row->series->container ?: row->series->cgroup, page_room(page));
    page_end_line(page);
}

static int measure_worst(const struct usage_row *rows, size_t count)
{
    size_t width = strlen("Worst second");
    for (size_t i = 0; i < count; i++) {
        CLEANUP(buffer_free) struct buffer worst = {0};
        describe_worst(&worst, &rows[i].summary);
        width = MAX(width, worst.size);
    }
    return (int)width;
}

void usage_put_table(struct text_page *page, const struct profile *profile, size_t max_rows)
{
    CLEANUP(vector_free) usage_rows rows = {0};
    choose_rows(profile, &rows);
    if (!rows.count)
        return;
    size_t shown = MIN(rows.count, max_rows);
    page_printf(page, DIM, "%6s %6s %6s %10s %8s", "Cores", "Peak", "Quota", "Throttled",
                "Pressure");
    int worst_width = measure_worst(rows.items, shown);
    if (page_room(page) < (size_t)worst_width + NAME_ROOM)
        worst_width = 0;
    else
        page_printf(page, DIM, "  %-*s", worst_width, "Worst second");
    page_put(page, DIM, "  Cgroup");
    page_end_line(page);
    bool shares = false;
    for (size_t i = 0; i < shown; i++) {
        put_row(page, &rows.items[i], worst_width);
        shares |= rows.items[i].series->shares_quota;
    }
    if (shares)
        page_put(page, DIM, "^ the quota of a cgroup above it. ");
    if (shown < rows.count)
        page_printf(page, DIM, "%zu more in --format json.", rows.count - shown);
    if (page->column)
        page_end_line(page);
    page_end_line(page);
}

static void put_json_text(struct buffer *out, const char *key, const char *text)
{
    buffer_printf(out, "\"%s\": ", key);
    escape_json(out, text);
    buffer_put_text(out, ", ");
}

static void put_json_number(struct buffer *out, const char *key, bool known, double number)
{
    buffer_printf(out, ", \"%s\": ", key);
    if (known)
        buffer_printf(out, "%.3f", number);
    else
        buffer_put_text(out, "null");
}

static void put_json_second(struct buffer *out, const char *key, const struct usage_series *series,
                            const struct usage_second *second)
{
    buffer_printf(out, ", \"%s\": ", key);
    if (!second) {
        buffer_put_text(out, "null");
        return;
    }
    buffer_printf(out, "{\"time\": %.3f", (double)second->time / NS_PER_SECOND);
    put_json_number(out, "cores", true, usage_second_cpus(second));
    put_json_number(out, "throttled", second->periods, 100 * usage_second_throttled(second));
    put_json_number(out, "pressure", series->has_pressure, 100 * usage_second_pressure(second));
    buffer_put_char(out, '}');
}

static void put_json_series(struct buffer *out, const struct usage_series *series)
{
    struct usage_summary summary = usage_summarize(series);
    bool limited = summary.quota > 0 || summary.most_throttled;
    buffer_put_char(out, '{');
    put_json_text(out, "cgroup", series->cgroup);
    put_json_text(out, "container", series->container);
    put_json_text(out, "pod", series->pod);
    put_json_text(out, "host", series->host);
    buffer_printf(out, "\"parent\": %s", series->is_parent ? "true" : "false");
    put_json_number(out, "seconds", true, (double)series->watched * NS_PER_US / NS_PER_SECOND);
    put_json_number(out, "cpu_time", true, summary.cpu_time);
    put_json_number(out, "cores", true, summary.cpus);
    put_json_number(out, "quota", summary.quota > 0, summary.quota);
    buffer_printf(out, ", \"shared_quota\": %s", series->shares_quota ? "true" : "false");
    put_json_number(out, "throttled", limited, 100 * summary.throttled);
    put_json_number(out, "throttled_time", limited, summary.throttled_time);
    put_json_number(out, "pressure", series->has_pressure, 100 * summary.pressure);
    put_json_second(out, "busiest", series, summary.busiest);
    put_json_second(out, "most_throttled", series, summary.most_throttled);
    put_json_second(out, "most_pressure", series, summary.most_pressed);
    buffer_put_char(out, '}');
}

void usage_put_json(struct buffer *out, const struct profile *profile)
{
    vector_for_each(series, &profile->usage) {
        buffer_put_text(out, series == profile->usage.items ? ",\n \"usage\": [\n  " : ",\n  ");
        put_json_series(out, series);
    }
    if (profile->usage.count)
        buffer_put_char(out, ']');
}
