#include "view/report_writer.h"

#include <inttypes.h>

#include "base/escape.h"
#include "view/caveats.h"
#include "view/usage.h"

void report_writer_add_column(struct report_writer *writer, const char *name)
{
    vector_push(&writer->columns, name);
}

static void run_csv(struct report_writer *writer,
                    void (*put_rows)(struct report_writer *, const void *), const void *context)
{
    struct buffer *out = &writer->output->buffer;
    buffer_put_text(out, "event");
    vector_for_each(name, &writer->columns)
        buffer_printf(out, ",%s", *name);
    buffer_put_char(out, '\n');
    for (writer->event = 0; writer->event < writer->profile->events.count; writer->event++) {
        caveats_log(writer->profile, writer->event);
        put_rows(writer, context);
    }
}

static void begin_json_event(struct report_writer *writer)
{
    const struct profile_event *event = &writer->profile->events.items[writer->event];
    struct buffer *out = &writer->output->buffer;
    buffer_put_text(out, writer->event ? ",\n {\"name\": " : "\n {\"name\": ");
    escape_json(out, event->name);
    buffer_printf(out,
                  ", \"samples\": %" PRIu64 ", \"period\": %" PRIu64
                  ", \"unselected_samples\": %" PRIu64 ", ",
                  event->samples, event->period, event->unselected_samples);
    CLEANUP(caveats_free) struct caveats caveats;
    caveats_collect(&caveats, writer->profile, writer->event);
    caveats_put_json(out, &caveats);
    buffer_put_text(out, ", \"rows\": [");
    writer->has_rows = false;
}

static void run_json(struct report_writer *writer,
                     void (*put_rows)(struct report_writer *, const void *), const void *context)
{
    struct buffer *out = &writer->output->buffer;
    buffer_put_text(out, "{\"events\": [");
    for (writer->event = 0; writer->event < writer->profile->events.count; writer->event++) {
        begin_json_event(writer);
        put_rows(writer, context);
        buffer_put_text(out, "]}");
    }
    buffer_put_char(out, ']');
    usage_put_json(out, writer->profile);
    buffer_put_text(out, "}\n");
}

void report_writer_run(struct report_writer *writer,
                       void (*put_rows)(struct report_writer *, const void *), const void *context)
{
    (writer->format == REPORT_JSON ? run_json : run_csv)(writer, put_rows, context);
    vector_free(&writer->columns);
    buffer_free(&writer->scratch);
}

static struct buffer *begin_cell(struct report_writer *writer)
{
    struct buffer *out = &writer->output->buffer;
    if (writer->format == REPORT_CSV) {
        if (!writer->column)
            escape_csv(out, writer->profile->events.items[writer->event].name);
        buffer_put_char(out, ',');
        return out;
    }
    buffer_put_text(out, writer->column ? ", \"" : writer->has_rows ? ",\n  {\"" : "\n  {\"");
    buffer_put_text(out, writer->columns.items[writer->column]);
    buffer_put_text(out, "\": ");
    return out;
}

static void end_cell(struct report_writer *writer)
{
    if (++writer->column < writer->columns.count)
        return;
    writer->column = 0;
    writer->has_rows = true;
    buffer_put_char(&writer->output->buffer, writer->format == REPORT_CSV ? '\n' : '}');
    output_flush_if_full(writer->output);
}

void report_writer_put_text(struct report_writer *writer, const char *text)
{
    struct buffer *out = begin_cell(writer);
    if (writer->format == REPORT_JSON)
        escape_json(out, text);
    else if (text)
        escape_csv(out, text);
    end_cell(writer);
}

void report_writer_put_number(struct report_writer *writer, uint64_t number)
{
    buffer_put_decimal(begin_cell(writer), number, 0);
    end_cell(writer);
}

void report_writer_put_value(struct report_writer *writer, const struct key_value *value)
{
    if (value->shape == VALUE_NUMBER) {
        report_writer_put_number(writer, value->number);
        return;
    }
    writer->scratch.size = 0;
    key_value_format(&writer->scratch, value, VALUES_FOR_PROGRAMS);
    report_writer_put_text(writer,
                           value->shape == VALUE_MISSING ? NULL : buffer_text(&writer->scratch));
}

void report_writer_put_weight(struct report_writer *writer, struct weight weight)
{
    report_writer_put_number(writer, weight.samples);
    report_writer_put_number(writer, weight.period);
    uint64_t whole = writer->profile->events.items[writer->event].period;
    buffer_printf(begin_cell(writer), "%.2f", percent_of(weight.period, whole));
    end_cell(writer);
}
