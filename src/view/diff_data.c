#include <inttypes.h>

#include "base/escape.h"
#include "view/caveats.h"
#include "view/diff.h"

static const char *const side_keys[SIDE_COUNT] = {"base", "target"};
static const char *const basis_names[] = {
    [BASIS_RATE] = "rate",
    [BASIS_TOTAL] = "period",
    [BASIS_SHARE] = "overhead",
};

/* One row has the same values in the same order in both formats. */
struct row_writer {
    struct buffer *out;
    bool json;
    bool begun;
};

static struct buffer *begin_value(struct row_writer *writer, const char *side, const char *key)
{
    if (writer->begun)
        buffer_put_text(writer->out, writer->json ? ", " : ",");
    writer->begun = true;
    if (writer->json)
        buffer_printf(writer->out, "\"%s%s%s\": ", side ?: "", side ? "_" : "", key);
    return writer->out;
}

static void put_text(struct row_writer *writer, const char *key, const char *text)
{
    struct buffer *out = begin_value(writer, NULL, key);
    if (writer->json)
        escape_json(out, text);
    else if (text)
        escape_csv(out, text);
}

static void put_missing(const struct row_writer *writer)
{
    buffer_put_text(writer->out, writer->json ? "null" : "");
}

static void put_weight(struct row_writer *writer, const struct comparison_side *side,
                       const char *key, struct weight weight)
{
    buffer_put_decimal(begin_value(writer, key, "samples"), weight.samples, 0);
    buffer_put_decimal(begin_value(writer, key, "period"), weight.period, 0);
    begin_value(writer, key, "rate");
    if (side->seconds > 0)
        buffer_printf(writer->out, "%.2f", (double)weight.period / side->seconds);
    else
        put_missing(writer);
    buffer_printf(begin_value(writer, key, "overhead"), "%.2f",
                  percent_of(weight.period, comparison_side_event(side)->period));
}

static void put_row(struct row_writer writer, const struct comparison *comparison,
                    const struct comparison_row *row)
{
    put_text(&writer, "sym", row->function);
    put_text(&writer, "dso", row->file);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        put_weight(&writer, &comparison->sides[side], side_keys[side], row->self[side]);
    begin_value(&writer, NULL, "change");
    if (row->expected > 0)
        buffer_printf(writer.out, "%.2f", diff_change_percent(row));
    else
        put_missing(&writer);
    put_text(&writer, "basis", basis_names[comparison->basis]);
    buffer_printf(begin_value(&writer, NULL, "p_value"), "%.3g", row->p_value);
    buffer_put_text(begin_value(&writer, NULL, "significant"),
                    comparison_row_is_significant(row) ? "true" : "false");
}

void diff_print_csv(const struct comparison *comparison, struct output *output)
{
    buffer_put_text(&output->buffer, "sym,dso,base_samples,base_period,base_rate,base_overhead,"
                                     "target_samples,target_period,target_rate,target_overhead,"
                                     "change,basis,p_value,significant\n");
    vector_for_each(row, &comparison->rows) {
        put_row((struct row_writer){&output->buffer}, comparison, row);
        buffer_put_char(&output->buffer, '\n');
        output_flush_if_full(output);
    }
}

static void put_side_json(struct buffer *out, const struct comparison_side *side)
{
    const struct profile_event *event = comparison_side_event(side);
    buffer_put_text(out, "{\"name\": ");
    escape_json(out, side->name);
    buffer_put_text(out, ", \"event\": ");
    escape_json(out, event->name);
    buffer_printf(out, ", \"samples\": %" PRIu64 ", \"period\": %" PRIu64 ", \"seconds\": ",
                  event->samples, event->period);
    if (side->seconds > 0)
        buffer_printf(out, "%.9f, ", side->seconds);
    else
        buffer_put_text(out, "null, ");
    CLEANUP(caveats_free) struct caveats caveats;
    caveats_collect(&caveats, side->profile, side->event);
    caveats_put_json(out, &caveats);
    buffer_put_char(out, '}');
}

void diff_print_json(const struct comparison *comparison, struct output *output)
{
    struct buffer *out = &output->buffer;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        buffer_printf(out, "%s\"%s\": ", side ? " " : "{", side_keys[side]);
        put_side_json(out, &comparison->sides[side]);
        buffer_put_text(out, ",\n");
    }
    buffer_put_text(out, " \"rows\": [");
    vector_for_each(row, &comparison->rows) {
        buffer_put_text(out, row == comparison->rows.items ? "\n  {" : ",\n  {");
        put_row((struct row_writer){out, .json = true}, comparison, row);
        buffer_put_char(out, '}');
        output_flush_if_full(output);
    }
    buffer_put_text(out, "]}\n");
}
