/* One JSON object a line. A record other than a sample has the key "record". */
#include "base/escape.h"
#include "format/features.h"
#include "view/record_text.h"
#include "view/script_location.h"
#include "view/script_trace.h"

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

static void put_key(struct buffer *out, const char *key)
{
    buffer_put_text(out, ", \"");
    buffer_put_text(out, key);
    buffer_put_text(out, "\": ");
}

static void put_text(struct buffer *out, const char *key, const char *text)
{
    put_key(out, key);
    escape_json(out, text);
}

static void put_number(struct buffer *out, const char *key, bool known, uint64_t value)
{
    put_key(out, key);
    if (known)
        buffer_put_decimal(out, value, 0);
    else
        buffer_put_text(out, "null");
}

/* It opens the object. */
static void put_task(struct buffer *out, const struct event *event, const struct labels *labels)
{
    buffer_put_text(out, "{\"comm\": ");
    escape_json(out, labels->comm);
    put_number(out, "pid", labels->pid >= 0, (uint32_t)labels->pid);
    put_number(out, "tid", labels->tid >= 0, (uint32_t)labels->tid);
    put_number(out, "cpu", labels->cpu >= 0, (uint32_t)labels->cpu);
    put_number(out, "time", event->attr.sample_type & PERF_SAMPLE_TIME, labels->time);
}

static void put_namespaces(struct buffer *out, const struct namespaces *namespaces)
{
    put_key(out, "namespaces");
    size_t start = out->size;
    for (enum namespace_type type = 0; type < NAMESPACE_TYPE_COUNT; type++) {
        if (!namespaces->of[type].inode)
            continue;
        buffer_put_text(out, out->size > start ? ", \"" : "{\"");
        buffer_put_text(out, namespace_type_name(type));
        buffer_put_text(out, "\": \"");
        namespace_id_format(out, namespaces->of[type]);
        buffer_put_char(out, '"');
    }
    buffer_put_text(out, out->size > start ? "}" : "null");
}

static struct text_run make_frame_text(struct json_printer *printer, const struct frame *frame)
{
    struct buffer *text = &printer->scratch;
    bool expand = printer->options->inlines == STREAM_INLINES_ALL;
    uint32_t real = frame->function_count - 1;
    text->size = 0;
    for (uint32_t i = expand ? 0 : real; i <= real; i++) {
        put_text(text, "sym", frame->functions[i].name);
        put_text(text, "dso", frame->dso);
        if (printer->lines) {
            const struct frame_function *source = &frame->functions[expand ? i : 0];
            put_text(text, "file", source->source_file);
            put_number(text, "line", source->source_file, source->line);
        }
        buffer_put_text(text, i < real ? ", \"inlined\": true}\n" : "}");
    }
    return (struct text_run){arena_copy(&printer->storage, text->data, text->size), text->size};
}

static void put_frame(struct json_printer *printer, struct stream_frame at, struct buffer *out)
{
    vector_extend_to(&printer->frames, (size_t)at.id + 1);
    struct text_run *run = &printer->frames.items[at.id];
    if (!run->text)
        *run = make_frame_text(printer, at.frame);
    for (const char *rest = run->text, *end; *rest; rest = *end ? end + 1 : end) {
        end = strchrnul(rest, '\n');
        buffer_put_text(out, out->data[out->size - 1] == '[' ? "{\"ip\": \"0x" : ", {\"ip\": \"0x");
        buffer_put_hex(out, at.address, 0);
        buffer_put_char(out, '"');
        buffer_put(out, rest, (size_t)(end - rest));
    }
}

static void put_stack(struct json_printer *printer, const struct stream_sample *sample,
                      struct buffer *out)
{
    uint64_t room = printer->options->max_stack ? printer->options->max_stack : UINT64_MAX;
    put_key(out, "stack");
    buffer_put_char(out, '[');
    bool has_ip = sample->event->attr.sample_type & PERF_SAMPLE_IP;
    if (has_ip && (!sample->depth || sample->callchain[0].address != sample->at.address)) {
        put_frame(printer, sample->at, out);
        room--;
    }
    for (size_t i = 0; i < MIN(sample->depth, room); i++)
        put_frame(printer, sample->callchain[i], out);
    buffer_put_char(out, ']');
}

static void print_sample(void *state, const struct stream_sample *sample, struct buffer *out)
{
    struct json_printer *printer = state;
    const struct labels *labels = sample->labels;
    const struct sample *raw = sample->sample;
    uint64_t recorded = sample->event->attr.sample_type;

    put_task(out, sample->event, labels);
    put_text(out, "event", sample->event->name);
    put_number(out, "period", true, raw->period);
    put_number(out, "id", recorded & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER), raw->stamp.id);
    put_number(out, "stream_id", recorded & PERF_SAMPLE_STREAM_ID, raw->stamp.stream_id);
    put_text(out, "cgroup", labels->cgroup);
    put_text(out, "container", labels->container);
    put_text(out, "pod", labels->pod);
    put_text(out, "image", labels->image);
    put_text(out, "host", labels->host);
    put_text(out, "state", thread_state_name(labels->state));
    put_namespaces(out, &labels->namespaces);
    if (sample->event->attr.type == PERF_TYPE_TRACEPOINT && raw->raw.size) {
        printer->scratch.size = 0;
        script_trace_put(&printer->trace, sample, &printer->scratch);
        put_text(out, "trace", buffer_text(&printer->scratch));
    }
    put_key(out, "truncated");
    buffer_put_text(out, stack_end_is_truncated(labels->stack_end) ? "true" : "false");
    put_stack(printer, sample, out);
    buffer_put_text(out, "}\n");
}

static void print_record(void *state, const struct stream_record *item, struct buffer *out)
{
    struct json_printer *printer = state;
    if (!item->event) {
        buffer_put_text(out, "{\"record\": \"FINISHED_ROUND\"}\n");
        return;
    }
    printer->scratch.size = 0;
    record_text_put(&printer->scratch, item->record);
    printer->scratch.size--; /* its newline */

    put_task(out, item->event, item->labels);
    put_text(out, "record", record_type_name(item->record->type));
    put_text(out, "text", buffer_text(&printer->scratch));
    buffer_put_text(out, "}\n");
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
