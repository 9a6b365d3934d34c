#include "view/stat.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/escape.h"
#include "view/stat_table.h"
#include "view/table.h"

static void put_seconds(struct buffer *out, uint64_t nanoseconds, int width)
{
    buffer_printf(out, "%*" PRIu64 ".%09" PRIu64, width, nanoseconds / NS_PER_SECOND,
                  nanoseconds % NS_PER_SECOND);
}

static void put_field(const struct stat_view *view, const char *text)
{
    struct buffer *out = &view->output->buffer;
    CLEANUP(buffer_free) struct buffer cell = {0};
    escape_csv(&cell, text ?: "");
    const char *escaped = buffer_text(&cell);
    const char *quote = *escaped != '"' && strstr(escaped, view->separator) ? "\"" : "";
    buffer_printf(out, "%s%s%s%s", quote, escaped, quote, view->separator);
}

/* The fields of `perf stat -x`, in its order. */
static void put_separated(const struct stat_view *view, const struct stat_row *row, size_t event)
{
    const struct stat_rows *rows = &view->rows;
    struct stat_reading reading = stat_rows_read(rows, row, event);
    struct buffer *out = &view->output->buffer;
    const char *separator = view->separator;
    if (rows->counts->interval) {
        put_seconds(out, rows->counts->elapsed, 6);
        buffer_put_text(out, separator);
    }
    if (row->thread) {
        AUTO_FREE char *thread = xasprintf("%s-%" PRId64, row->thread->comm, row->thread->tid);
        put_field(view, thread);
    }
    if (row->cpu >= 0)
        buffer_printf(out, "CPU%d%s", row->cpu, separator);
    AUTO_FREE char *value = stat_reading_text(&reading);
    buffer_printf(out, "%s%s", value, separator);
    put_field(view, reading.event->unit);
    put_field(view, reading.event->name);
    if (stat_grouping_has_cgroups(rows->grouping))
        put_field(view, rows->grouping == STAT_BY_CONTAINER ? row->container
                        : rows->grouping == STAT_BY_POD     ? row->pod
                                                            : row->cgroup);
    buffer_printf(out, "%" PRIu64 "%s%.2f%s", reading.count.running, separator,
                  reading.percent_running, separator);
    struct stat_metric metric = stat_rows_metric(rows, row, event);
    if (metric.unit)
        buffer_printf(out, "%.3f", metric.value);
    buffer_printf(out, "%s%s\n", separator, metric.unit ?: "");
}

/* One line of JSON or CSV: the same fields go to either. */
struct line {
    struct buffer *json; /* NULL for CSV */
    struct table *csv;
    size_t fields;
};

static void begin_field(struct line *line, const char *key)
{
    if (line->json)
        buffer_printf(line->json, "%s\"%s\": ", line->fields ? ", " : "{", key);
    else if (line->csv->columns.count == line->fields)
        table_add_column(line->csv, key, TABLE_LEFT);
    line->fields++;
}

static void add_text(struct line *line, const char *key, const char *text)
{
    begin_field(line, key);
    if (line->json)
        escape_json(line->json, text);
    else
        table_add_text(line->csv, text);
}

/* `literal` is a number, true or false; or NULL. */
static void add_literal(struct line *line, const char *key, const char *literal)
{
    begin_field(line, key);
    if (line->json)
        buffer_put_text(line->json, literal ?: "null");
    else
        table_add_number(line->csv, "%s", literal ?: "");
}

static void add_number(struct line *line, const char *key, bool known, uint64_t number)
{
    AUTO_FREE char *digits = known ? xasprintf("%" PRIu64, number) : NULL;
    add_literal(line, key, digits);
}

static void add_value(struct line *line, const struct stat_reading *reading)
{
    const struct stat_event *event = reading->event;
    bool counted = reading->state == STAT_COUNTED, clock = stat_event_is_clock(event);
    if (counted && !clock && event->scale != 1) {
        AUTO_FREE char *digits = xasprintf("%.12g", (double)reading->value * event->scale);
        add_literal(line, "value", digits);
    } else {
        add_number(line, "value", counted, reading->value);
    }
    add_text(line, "unit", clock ? "ns" : event->unit);
}

static void add_fields(struct line *line, const struct stat_rows *rows, const struct stat_row *row,
                       const struct stat_reading *reading)
{
    add_text(line, "event", reading->event->name);
    add_text(line, "cgroup", row->cgroup);
    add_text(line, "container", row->container);
    add_text(line, "pod", row->pod);
    add_number(line, "cpu", row->cpu >= 0, (uint64_t)row->cpu);
    add_number(line, "tid", row->thread && row->thread->tid >= 0,
               row->thread ? (uint64_t)row->thread->tid : 0);
    add_text(line, "comm", row->thread ? row->thread->comm : NULL);
    add_number(line, "time", true, rows->counts->elapsed);
    add_value(line, reading);
    add_number(line, "enabled", true, reading->count.enabled);
    add_number(line, "running", true, reading->count.running);
    add_literal(line, "scaled", reading->scaled ? "true" : "false");
    add_literal(line, "supported", reading->event->supported ? "true" : "false");
    if (line->json)
        buffer_put_text(line->json, "}\n");
}

static void print_for_programs(struct stat_view *view)
{
    const struct stat_rows *rows = &view->rows;
    struct buffer *json = view->format == STAT_FORMAT_JSON ? &view->output->buffer : NULL;
    CLEANUP(table_free) struct table csv = {.hide_titles = view->rounds > 0};
    vector_for_each(row, &rows->rows) {
        for (size_t i = 0; i < rows->counts->events.count; i++) {
            struct stat_reading reading = stat_rows_read(rows, row, i);
            if (reading.state == STAT_ABSENT)
                continue;
            if (view->separator)
                put_separated(view, row, i);
            else
                add_fields(&(struct line){json, &csv, 0}, rows, row, &reading);
        }
        output_flush_if_full(view->output);
    }
    table_print_csv(&csv, view->output);
}

static bool is_for_people(const struct stat_view *view)
{
    return view->format == STAT_FORMAT_TABLE && !view->separator;
}

static void print_for_people(struct stat_view *view)
{
    struct buffer *out = &view->output->buffer;
    bool whole_run = !view->rows.counts->interval;
    if (whole_run) {
        buffer_put_text(out, "\n Performance counter stats for ");
        escape_terminal(out, view->subject);
        buffer_put_text(out, ":\n\n");
    }
    stat_table_print(&view->rows, view->output);
    if (whole_run || view->rows.rows.count > 1)
        buffer_put_char(out, '\n');
    stat_view_print_time(view, view->rows.counts->elapsed, "time elapsed");
}

void stat_view_print(struct stat_view *view, const struct stat_counts *counts,
                     enum stat_grouping grouping, bool per_cpu)
{
    stat_rows_advance(&view->rows, counts, grouping, per_cpu);
    if (is_for_people(view))
        print_for_people(view);
    else
        print_for_programs(view);
    view->rounds += view->rows.rows.count > 0;
    output_flush(view->output);
}

void stat_view_print_time(struct stat_view *view, uint64_t nanoseconds, const char *what)
{
    if (!is_for_people(view) || !view->rows.counts || view->rows.counts->interval)
        return;
    put_seconds(&view->output->buffer, nanoseconds, 8);
    buffer_printf(&view->output->buffer, " seconds %s\n", what);
}

void stat_view_free(struct stat_view *view)
{
    stat_rows_free(&view->rows);
}
