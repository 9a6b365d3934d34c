#include <inttypes.h>

#include "base/escape.h"
#include "base/parallel.h"
#include "view/caveats.h"
#include "view/report.h"
#include "view/table.h"

enum {
    SHARE_WIDTH = 8,
    COUNT_WIDTH = 12,
    WIDEST_COLUMN = 80, /* so that one huge name does not pad every row */
    MAX_BATCH_ROWS = 256,
    BATCH_TEXT_SIZE = 1 << 20,
    MAX_LANES = 8,
};

struct layout {
    const struct report_style *style;
    const struct grouping *grouping;
    const struct profile_event *event;
    bool colour;
    size_t widths[SORT_KEY_COUNT];
};

/* Lanes take the rows of a batch in turn, each on a thread. */
struct row_batch {
    const struct layout *layout;
    const struct group_row *rows;
    size_t row_count;
    size_t lane_count;
    struct buffer texts[MAX_BATCH_ROWS];
    struct call_tree trees[MAX_LANES];
};

void report_put_event_header(struct output *output, const struct profile *profile, uint32_t event)
{
    const struct profile_event *counted = &profile->events.items[event];
    struct buffer *out = &output->buffer;
    buffer_printf(out, "# Total Lost Samples: %" PRIu64 "\n#\n# Samples: %" PRIu64 " of event '",
                  counted->lost, counted->samples);
    escape_terminal(out, counted->name);
    buffer_printf(out, "'\n# Event count (approx.): %" PRIu64 "\n", counted->period);
    if (counted->unselected_samples)
        buffer_printf(out, "# Shares are of the selected samples; %" PRIu64 " were left out\n",
                      counted->unselected_samples);
    buffer_put_text(out, "#\n");
}

void report_put_event_footer(struct output *output, const struct profile *profile, uint32_t event)
{
    CLEANUP(buffer_free) struct buffer caveats = {0};
    caveats_put_text(&caveats, profile, event, "# ");
    if (caveats.size)
        buffer_printf(&output->buffer, "\n%s", buffer_text(&caveats));
    if (event + 1 < profile->events.count)
        buffer_put_text(&output->buffer, "\n\n");
}

/* Returns the width of what it appended. */
static size_t put_cell(struct buffer *out, const struct layout *layout, const struct group_row *row,
                       enum sort_key key, struct buffer *scratch)
{
    struct key_value value = group_row_value(layout->grouping, row, key);
    bool optional = key == SORT_CONTAINER || key == SORT_POD || key == SORT_IMAGE;
    scratch->size = 0;
    key_value_format(scratch, &value, VALUES_FOR_PEOPLE);
    if (value.shape == VALUE_MISSING)
        buffer_put_text(scratch, optional ? "[none]" : "[unknown]");
    size_t start = out->size;
    escape_terminal(out, buffer_text(scratch));
    return table_text_width(buffer_text(out) + start);
}

static void measure_columns(struct layout *layout, size_t row_count)
{
    const struct sort_keys *keys = &layout->grouping->request.keys;
    CLEANUP(buffer_free) struct buffer cell = {0};
    CLEANUP(buffer_free) struct buffer scratch = {0};
    for (size_t column = 0; column < keys->count; column++) {
        size_t widest = strlen(sort_key_traits(keys->items[column])->heading);
        for (size_t i = 0; i < row_count; i++) {
            cell.size = 0;
            size_t width = put_cell(&cell, layout, &layout->grouping->rows.items[i],
                                    keys->items[column], &scratch);
            widest = MAX(widest, width);
        }
        layout->widths[column] = MIN(widest, (size_t)WIDEST_COLUMN);
    }
}

/* `width` is as in printf. */
static void add_heading(struct buffer *titles, struct buffer *dots, const char *title, int width)
{
    const char *gap = titles->size ? "  " : "# ";
    buffer_printf(titles, "%s%*s", gap, width, title);
    buffer_put_text(dots, gap);
    buffer_put_repeated(dots, '.', (size_t)abs(width));
}

static void put_headings(struct buffer *out, const struct layout *layout)
{
    const struct group_request *request = &layout->grouping->request;
    CLEANUP(buffer_free) struct buffer titles = {0};
    CLEANUP(buffer_free) struct buffer dots = {0};
    if (request->children)
        add_heading(&titles, &dots, "Children", SHARE_WIDTH);
    add_heading(&titles, &dots, request->children ? "Self" : "Overhead", SHARE_WIDTH);
    if (layout->style->show_samples)
        add_heading(&titles, &dots, "Samples", COUNT_WIDTH);
    if (layout->style->show_period)
        add_heading(&titles, &dots, "Period", COUNT_WIDTH);
    for (size_t i = 0; i < request->keys.count; i++)
        add_heading(&titles, &dots, sort_key_traits(request->keys.items[i])->heading,
                    -(int)layout->widths[i]);
    while (titles.data[titles.size - 1] == ' ')
        titles.size--;
    buffer_printf(out, "%s\n%s\n#\n", buffer_text(&titles), buffer_text(&dots));
}

static void put_share(struct buffer *out, const struct layout *layout, struct weight weight)
{
    double share = percent_of(weight.period, layout->event->period);
    bool bold = layout->colour && share >= 5;
    buffer_printf(out, "  %s%*.2f%%%s", bold ? "\033[1m" : "", SHARE_WIDTH - 1, share,
                  bold ? "\033[m" : "");
}

static void put_count(struct buffer *out, uint64_t count)
{
    buffer_put_text(out, "  ");
    buffer_put_decimal(out, count, COUNT_WIDTH);
}

static void put_row(struct buffer *out, const struct layout *layout, const struct group_row *row,
                    struct buffer *scratch)
{
    const struct group_request *request = &layout->grouping->request;
    if (request->children)
        put_share(out, layout, row->total);
    put_share(out, layout, row->self);
    if (layout->style->show_samples)
        put_count(out, row->self.samples);
    if (layout->style->show_period)
        put_count(out, row->self.period);
    size_t padding = 0;
    for (size_t i = 0; i < request->keys.count; i++) {
        buffer_put_repeated(out, ' ', padding + 2);
        size_t width = put_cell(out, layout, row, request->keys.items[i], scratch);
        padding = layout->widths[i] - MIN(width, layout->widths[i]);
    }
    buffer_put_char(out, '\n');
}

static void run_lane(void *context, size_t lane)
{
    struct row_batch *batch = context;
    const struct layout *layout = batch->layout;
    CLEANUP(buffer_free) struct buffer scratch = {0};
    for (size_t i = lane; i < batch->row_count; i += batch->lane_count) {
        /* A local buffer keeps lanes from writing to one cache line. */
        struct buffer text = {0};
        put_row(&text, layout, &batch->rows[i], &scratch);
        if (layout->grouping->request.keep_entries)
            call_graph_put(&text, layout->grouping, &batch->rows[i], &layout->style->graph,
                           &batch->trees[lane]);
        batch->texts[i] = text;
    }
}

/* Returns how many bytes it printed. */
static size_t print_batch(struct row_batch *batch, struct output *output)
{
    parallel_for(batch->lane_count, (unsigned)batch->lane_count, run_lane, batch);
    size_t size = 0;
    for (size_t i = 0; i < batch->row_count; i++) {
        size += batch->texts[i].size;
        buffer_put(&output->buffer, batch->texts[i].data, batch->texts[i].size);
        buffer_free(&batch->texts[i]);
        output_flush_if_full(output);
    }
    return size;
}

/* Batches grow only while their text is small, since one row's graph can take megabytes. */
static void print_rows(const struct layout *layout, size_t row_count, struct output *output)
{
    unsigned threads = layout->grouping->request.keep_entries ? layout->style->threads : 1;
    struct row_batch batch = {.layout = layout,
                              .lane_count = MAX(1, MIN(threads, (size_t)MAX_LANES))};
    size_t wanted = batch.lane_count;
    for (size_t done = 0; done < row_count && !output->failure; done += batch.row_count) {
        batch.rows = &layout->grouping->rows.items[done];
        batch.row_count = MIN(row_count - done, wanted);
        bool small = print_batch(&batch, output) < BATCH_TEXT_SIZE;
        wanted = small ? MIN(2 * wanted, (size_t)MAX_BATCH_ROWS) : batch.lane_count;
    }
    for (size_t i = 0; i < MAX_LANES; i++)
        call_tree_free(&batch.trees[i]);
}

static void print_event(const struct profile *profile, uint32_t event,
                        const struct report_style *style, struct output *output)
{
    bool has_stacks = profile->events.items[event].has_stacks;
    struct group_request request = {
        .event = event,
        .keys = style->keys,
        .style = VALUES_FOR_PEOPLE,
        .children = has_stacks && style->children,
        .keep_entries = has_stacks && style->graph.layout != GRAPH_NONE,
    };
    CLEANUP(grouping_free) struct grouping grouping;
    grouping_build(&grouping, profile, &request);
    size_t row_count = grouping_count_at_least(&grouping, style->percent_limit);

    struct layout layout = {style, &grouping, &profile->events.items[event], output->colour, {0}};
    measure_columns(&layout, row_count);
    put_headings(&output->buffer, &layout);
    print_rows(&layout, row_count, output);
    if (row_count < grouping.rows.count)
        buffer_printf(&output->buffer, "\n# Rows below %g%% that were left out: %zu\n",
                      style->percent_limit, grouping.rows.count - row_count);
}

void report_print_table(const struct profile *profile, const struct report_style *style,
                        struct output *output)
{
    for (uint32_t event = 0; event < profile->events.count; event++) {
        report_put_event_header(output, profile, event);
        print_event(profile, event, style, output);
        report_put_event_footer(output, profile, event);
    }
}
