#include "view/report_writer.h"

static void put_rows(struct report_writer *writer, const void *context)
{
    const struct report_style *style = context;
    struct group_request request = {
        .event = writer->event,
        .keys = style->keys,
        .style = VALUES_FOR_PROGRAMS,
        .children = style->children,
    };
    CLEANUP(grouping_free) struct grouping grouping;
    grouping_build(&grouping, writer->profile, &request);
    size_t row_count = grouping_count_at_least(&grouping, style->percent_limit);
    for (size_t i = 0; i < row_count; i++) {
        const struct group_row *row = &grouping.rows.items[i];
        for (size_t column = 0; column < style->keys.count; column++) {
            struct key_value value = group_row_value(&grouping, row, style->keys.items[column]);
            report_writer_put_value(writer, &value);
        }
        report_writer_put_weight(writer, row->self);
        if (style->children)
            report_writer_put_weight(writer, row->total);
    }
}

void report_print_data(const struct profile *profile, const struct report_style *style,
                       struct output *output)
{
    struct report_writer writer = {.profile = profile, .output = output, .format = style->format};
    for (size_t i = 0; i < style->keys.count; i++)
        report_writer_add_column(&writer, sort_key_traits(style->keys.items[i])->name);
    report_writer_add_column(&writer, "samples");
    report_writer_add_column(&writer, "period");
    report_writer_add_column(&writer, "overhead");
    if (style->children) {
        report_writer_add_column(&writer, "children_samples");
        report_writer_add_column(&writer, "children_period");
        report_writer_add_column(&writer, "children");
    }
    report_writer_run(&writer, put_rows, style);
}
