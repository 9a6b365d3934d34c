/* One JSON object a line. A record other than a sample has the key "record". */
#include "base/json_writer.h"
#include "format/features.h"
#include "view/script/record_text.h"
#include "view/script/script_location.h"
#include "view/script/script_trace.h"

struct json_printer {
    const struct script_options *options;
    bool lines;
    struct script_trace trace;
    /* For each frame, what follows the ip in each of its objects, with a newline between those. */
    VECTOR(struct text_run) frames;
    struct buffer scratch;
    struct arena storage;
};

static struct error *check_nothing(UNUSED void *settings, UNUSED const struct event_list *events)
{
    return NULL;
}

static void *printer_new(void *settings, UNUSED const struct event_list *events,
                         const struct features *features)
{
    const struct script_options *options = settings;
    struct json_printer *printer = NEW(struct json_printer);
    printer->options = options;
    printer->lines = field_choice_names(&options->fields, FIELD(SRCLINE));
    script_trace_init(&printer->trace, features);
    return printer;
}

static void printer_free(void *state)
{
    struct json_printer *printer = state;
    script_trace_free(&printer->trace);
    vector_free(&printer->frames);
    buffer_free(&printer->scratch);
    arena_free(&printer->storage);
    free(printer);
}

static void open_with_task(struct json_writer *json, const struct event *event,
                           const struct labels *labels)
{
    json_open(json, NULL, '{');
    json_put_text(json, "comm", labels->comm);
    json_put_number_if(json, "pid", labels->pid >= 0, (uint32_t)labels->pid);
    json_put_number_if(json, "tid", labels->tid >= 0, (uint32_t)labels->tid);
    json_put_number_if(json, "cpu", labels->cpu >= 0, (uint32_t)labels->cpu);
    json_put_number_if(json, "time", event->attr.sample_type & PERF_SAMPLE_TIME, labels->time);
}

static void put_namespaces(struct json_writer *json, const struct namespaces *namespaces)
{
    bool opened = false;
    for (enum namespace_type type = 0; type < NAMESPACE_TYPE_COUNT; type++) {
        if (!namespaces->of[type].inode)
            continue;
        if (!opened)
            json_open(json, "namespaces", '{');
        opened = true;
        buffer_put_char(json_begin_value(json, namespace_type_name(type)), '"');
        namespace_id_format(json->out, namespaces->of[type]);
        buffer_put_char(json->out, '"');
    }
    if (opened)
        json_close(json, "}");
    else
        json_put_null(json, "namespaces");
}

static struct text_run make_frame_text(struct json_printer *printer, const struct frame *frame)
{
    struct buffer *text = &printer->scratch;
    bool expand = printer->options->inlines == STREAM_INLINES_ALL;
    uint32_t real = frame->function_count - 1;
    text->size = 0;
    struct json_writer json = {text, .follows_value = true};
    for (uint32_t i = expand ? 0 : real; i <= real; i++) {
        json_put_text(&json, "sym", frame->functions[i].name);
        json_put_text(&json, "dso", frame->dso);
        if (frame->runtime)
            json_put_text(&json, "runtime", frame->runtime);
        if (printer->lines || frame->runtime) {
            const struct frame_function *source = &frame->functions[expand ? i : 0];
            json_put_text(&json, "file", source->source_file);
            json_put_number_if(&json, "line",
                               source->source_file && (source->line || !frame->runtime),
                               source->line);
        }
        if (i < real)
            json_put_bool(&json, "inlined", true);
        else if (frame->aliases)
            json_put_text(&json, "aliases", frame->aliases);
        json_close(&json, i < real ? "}\n" : "}");
    }
    return (struct text_run){arena_copy(&printer->storage, text->data, text->size), text->size};
}

static void put_frame(struct json_printer *printer, struct stream_frame at,
                      struct json_writer *json)
{
    vector_extend_to(&printer->frames, (size_t)at.id + 1);
    struct text_run *run = &printer->frames.items[at.id];
    if (!run->text)
        *run = make_frame_text(printer, at.frame);
    for (const char *rest = run->text, *end; *rest; rest = *end ? end + 1 : end) {
        end = strchrnul(rest, '\n');
        json_open(json, NULL, '{');
        struct buffer *out = json_begin_value(json, "ip");
        buffer_put_text(out, "\"0x");
        buffer_put_hex(out, at.address, 0);
        buffer_put_char(out, '"');
        buffer_put(out, rest, (size_t)(end - rest));
    }
}

static void put_stack(struct json_printer *printer, const struct stream_sample *sample,
                      struct json_writer *json)
{
    uint64_t room = printer->options->max_stack ? printer->options->max_stack : UINT64_MAX;
    bool has_ip = sample->event->attr.sample_type & PERF_SAMPLE_IP;
    bool adds_ip = has_ip && (!sample->depth || sample->callchain[0].address != sample->at.address);
    room -= adds_ip;
    bool truncated = stack_end_is_truncated(sample->labels->stack_end) || sample->depth > room;
    json_put_bool(json, "truncated", truncated);
    json_open(json, "stack", '[');
    if (adds_ip)
        put_frame(printer, sample->at, json);
    for (size_t i = 0; i < MIN(sample->depth, room); i++)
        put_frame(printer, sample->callchain[i], json);
    json_close(json, "]");
}

static void print_sample(void *state, const struct stream_sample *sample, struct buffer *out)
{
    struct json_printer *printer = state;
    const struct labels *labels = sample->labels;
    const struct sample *raw = sample->sample;
    uint64_t recorded = sample->event->attr.sample_type;

    struct json_writer json = {out};
    open_with_task(&json, sample->event, labels);
    json_put_text(&json, "event", sample->event->name);
    json_put_number(&json, "period", raw->period);
    if (sample->count != 1)
        json_put_number(&json, "samples", sample->count);
    json_put_number_if(&json, "id", recorded & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER),
                       raw->stamp.id);
    json_put_number_if(&json, "stream_id", recorded & PERF_SAMPLE_STREAM_ID, raw->stamp.stream_id);
    json_put_text(&json, "cgroup", labels->cgroup);
    json_put_text(&json, "container", labels->container);
    json_put_text(&json, "pod", labels->pod);
    json_put_text(&json, "image", labels->image);
    json_put_text(&json, "host", labels->host);
    json_put_text(&json, "state", thread_state_name(labels->state));
    put_namespaces(&json, &labels->namespaces);
    if (sample->event->attr.type == PERF_TYPE_TRACEPOINT && raw->raw.size) {
        printer->scratch.size = 0;
        script_trace_put(&printer->trace, sample, &printer->scratch);
        json_put_text(&json, "trace", buffer_text(&printer->scratch));
    }
    put_stack(printer, sample, &json);
    json_close(&json, "}\n");
}

static void print_record(void *state, const struct stream_record *item, struct buffer *out)
{
    struct json_printer *printer = state;
    struct json_writer json = {out};
    if (!item->event) {
        json_open(&json, NULL, '{');
        json_put_text(&json, "record", "FINISHED_ROUND");
        json_close(&json, "}\n");
        return;
    }
    printer->scratch.size = 0;
    record_text_put(&printer->scratch, item->record);
    printer->scratch.size--; /* its newline */

    open_with_task(&json, item->event, item->labels);
    json_put_text(&json, "record", record_type_name(item->record->type));
    json_put_text(&json, "text", buffer_text(&printer->scratch));
    json_close(&json, "}\n");
}

struct stream_printer script_json_printer(struct script_options *options)
{
    return (struct stream_printer){
        .settings = options,
        .stacks = !options->hide_callchains,
        .lines = field_choice_names(&options->fields, FIELD(SRCLINE)),
        .inlines =
            options->inlines == STREAM_INLINES_ALL ? STREAM_INLINES_ALL : STREAM_INLINES_NONE,
        .record_types = options->record_types,
        .check = check_nothing,
        .begin = printer_new,
        .print_sample = print_sample,
        .print_record = print_record,
        .end = printer_free,
    };
}
