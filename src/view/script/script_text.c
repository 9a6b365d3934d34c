/* perf script's text, byte for byte, with our own fields after the time. */
#include <time.h>

#include "base/clock.h"
#include "base/escape.h"
#include "format/features.h"
#include "view/script/header.h"
#include "view/script/record_text.h"
#include "view/script/script_hardware.h"
#include "view/script/script_location.h"
#include "view/script/script_trace.h"

#define OUR_FIELDS                                                                \
    (FIELD(HOST) | FIELD(CGROUP) | FIELD(CONTAINER) | FIELD(POD) | FIELD(IMAGE) | \
     FIELD(NAMESPACES) | FIELD(ID) | FIELD(STREAM_ID))
#define BRANCH_FIELDS (FIELD(BRSTACK) | FIELD(BRSTACKSYM) | FIELD(BRSTACKOFF))

struct event_format {
    field_set fields;
    bool callchain;
    struct buffer name; /* padded, with its colon */
    struct location_writer *locations;
};

struct text_printer {
    struct script_options *options;
    const struct features *features;
    bool software_sampled; /* besides the dummy event */
    int name_width;
    struct script_trace trace;
    VECTOR(struct event_format) formats; /* by event */
    struct id_map location_writers;      /* by set of fields */
};

static struct error *check_fields(void *settings, const struct event_list *events)
{
    return field_choice_check(&((struct script_options *)settings)->fields, events);
}

static void *printer_new(void *settings, const struct event_list *events,
                         const struct features *features)
{
    struct text_printer *printer = NEW(struct text_printer);
    *printer = (struct text_printer){
        .options = settings,
        .features = features,
    };
    script_trace_init(&printer->trace, features);
    vector_for_each(event, &events->events) {
        printer->name_width = MAX(printer->name_width, (int)strlen((*event)->name));
        printer->software_sampled |=
            (*event)->attr.type == PERF_TYPE_SOFTWARE && !event_is_dummy(*event);
    }
    return printer;
}

static void printer_free(void *state)
{
    struct text_printer *printer = state;
    script_trace_free(&printer->trace);
    vector_for_each(format, &printer->formats)
        buffer_free(&format->name);
    vector_free(&printer->formats);
    id_map_for_each(slot, &printer->location_writers) {
        location_writer_free(slot->item);
        free(slot->item);
    }
    id_map_free(&printer->location_writers);
    free(printer);
}

static struct event_format make_format(struct text_printer *printer, const struct event *event)
{
    bool shown = !printer->options->hide_callchains;
    struct event_format format = {
        .fields = field_choice_for_event(&printer->options->fields, event, shown),
    };
    /* perf keeps this column for a lone dummy event, and fills it with -01. */
    if (event_is_dummy(event) && !printer->software_sampled &&
        !printer->options->fields.of[EVENT_CLASS_SOFTWARE].replaces_defaults)
        format.fields |= FIELD(CPU) & ~printer->options->fields.of[EVENT_CLASS_SOFTWARE].removed;
    format.callchain =
        shown && format.fields & FIELD(IP) && event->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
    escape_terminal(&format.name, event->name);
    buffer_pad_since(&format.name, 0, printer->name_width);
    buffer_put_text(&format.name, ": ");

    format.locations = id_map_get(&printer->location_writers, format.fields);
    if (!format.locations) {
        format.locations = NEW(struct location_writer);
        *format.locations = (struct location_writer){printer->options, format.fields};
        id_map_put(&printer->location_writers, format.fields, format.locations);
    }
    return format;
}

static const struct event_format *format_of(struct text_printer *printer, const struct event *event)
{
    vector_extend_to(&printer->formats, (size_t)event->index + 1);
    struct event_format *format = &printer->formats.items[event->index];
    if (unlikely(!format->locations))
        *format = make_format(printer, event);
    return format;
}

static void put_misc(uint32_t type, uint16_t misc, struct buffer *out)
{
    static const char *const modes[] = {"", "K", "U", "H", "G", "g", "", ""};
    size_t start = out->size;
    buffer_put_text(out, modes[misc & PERF_RECORD_MISC_CPUMODE_MASK]);
    bool is_switch = type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE;
    if ((type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) &&
        misc & PERF_RECORD_MISC_MMAP_DATA)
        buffer_put_char(out, 'M');
    else if (type == PERF_RECORD_COMM && misc & PERF_RECORD_MISC_COMM_EXEC)
        buffer_put_char(out, 'E');
    else if (is_switch && misc & PERF_RECORD_MISC_SWITCH_OUT)
        buffer_put_text(out, misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "Sp" : "S");
    buffer_pad_since(out, start, -6);
}

static void put_fraction(const struct text_printer *printer, uint64_t time, struct buffer *out)
{
    buffer_put_char(out, '.');
    if (printer->options->nanoseconds)
        buffer_put_zero_padded(out, time % NS_PER_SECOND, 9);
    else
        buffer_put_zero_padded(out, time % NS_PER_SECOND / NS_PER_US, 6);
}

static void put_time_of_day(const struct text_printer *printer, uint64_t time, struct buffer *out)
{
    const struct features *features = printer->features;
    time += features->wall_clock_time - features->sample_clock_time;
    struct tm local;
    char text[64];
    if (features->wall_clock_time &&
        localtime_r(&(time_t){(time_t)(time / NS_PER_SECOND)}, &local) &&
        strftime(text, sizeof(text), "%F %T", &local)) {
        buffer_put_text(out, text);
        put_fraction(printer, time, out);
    } else {
        buffer_put_char(out, '-');
    }
    buffer_put_char(out, ' ');
}

static void put_time(const struct text_printer *printer, uint64_t time, struct buffer *out)
{
    struct script_clock *clock = &printer->options->clock;
    uint64_t origin = 0;
    if (unlikely(clock->from_first || clock->from_previous) && time) {
        origin = clock->origin ?: time;
        clock->origin = clock->from_previous ? time : origin;
    }
    uint64_t distance = MAX(time, origin) - MIN(time, origin);
    size_t start = out->size;
    if (unlikely(time < origin))
        buffer_put_char(out, '-');
    buffer_put_decimal(out, distance / NS_PER_SECOND, 0);
    buffer_pad_since(out, start, 5);
    put_fraction(printer, distance, out);
    buffer_put_text(out, ": ");
}

static void put_ids(field_set fields, const struct stamp *stamp, struct buffer *out)
{
    if (fields & FIELD(PID))
        buffer_put_signed(out, stamp->pid, 5);
    if (fields & FIELD(PID) && fields & FIELD(TID))
        buffer_put_char(out, '/');
    if (fields & FIELD(TID))
        buffer_put_signed(out, stamp->tid, fields & FIELD(PID) ? -5 : 5);
    if (fields & (FIELD(PID) | FIELD(TID)))
        buffer_put_char(out, ' ');
    if (fields & FIELD(CPU)) {
        buffer_put_char(out, '[');
        if (stamp->cpu < 0)
            buffer_printf(out, "%03d", stamp->cpu);
        else
            buffer_put_zero_padded(out, (uint32_t)stamp->cpu, 3);
        buffer_put_text(out, "] ");
    }
}

/* What samples and other records share: from the comm to the time. */
static void put_start(const struct text_printer *printer, const struct event_format *format,
                      const char *comm, const struct stamp *stamp, struct perf_event_header header,
                      struct buffer *out)
{
    if (format->fields & FIELD(COMM)) {
        size_t start = out->size;
        escape_terminal(out, comm);
        buffer_pad_since(out, start, format->callchain ? 0 : 16);
        buffer_put_char(out, ' ');
    }
    put_ids(format->fields, stamp, out);
    if (format->fields & FIELD(MISC))
        put_misc(header.type, header.misc, out);
    if (format->fields & FIELD(TOD))
        put_time_of_day(printer, stamp->time, out);
    if (format->fields & FIELD(TIME))
        put_time(printer, stamp->time, out);
}

static void put_label(field_set wanted, const char *text, struct buffer *out)
{
    if (!wanted)
        return;
    escape_terminal(out, text ? text : "-");
    buffer_put_char(out, ' ');
}

static void put_namespaces(const struct namespaces *namespaces, struct buffer *out)
{
    size_t start = out->size;
    for (enum namespace_type type = 0; type < NAMESPACE_TYPE_COUNT; type++) {
        if (!namespaces->of[type].inode)
            continue;
        buffer_printf(out, "%s%s:", out->size > start ? "," : "", namespace_type_name(type));
        namespace_id_format(out, namespaces->of[type]);
    }
    buffer_put_text(out, out->size > start ? " " : "- ");
}

static void put_number(field_set wanted, uint64_t value, int width, struct buffer *out)
{
    if (!wanted)
        return;
    buffer_put_decimal(out, value, width);
    buffer_put_char(out, ' ');
}

static void put_our_fields(field_set fields, const struct stream_sample *sample, struct buffer *out)
{
    const struct labels *labels = sample->labels;
    put_label(fields & FIELD(HOST), labels->host, out);
    put_label(fields & FIELD(CGROUP), labels->cgroup, out);
    put_label(fields & FIELD(CONTAINER), labels->container, out);
    put_label(fields & FIELD(POD), labels->pod, out);
    put_label(fields & FIELD(IMAGE), labels->image, out);
    if (fields & FIELD(NAMESPACES))
        put_namespaces(&labels->namespaces, out);
    put_number(fields & FIELD(ID), sample->sample->stamp.id, 5, out);
    put_number(fields & FIELD(STREAM_ID), sample->sample->stamp.stream_id, 5, out);
}

static void put_data_address(field_set fields, const struct stream_sample *sample,
                             struct buffer *out)
{
    const struct perf_event_attr *attr = &sample->event->attr;
    buffer_put_hex(out, sample->sample->address, 16);
    bool is_fault =
        attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
                                             attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
                                             attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
    if (!is_fault)
        return;
    const struct frame *frame = sample->locate(sample, sample->sample->address).frame;
    if (fields & FIELD(SYM)) {
        buffer_put_char(out, ' ');
        location_put_symbol(frame, frame_real_function(frame), fields & FIELD(SYMOFF), out);
    }
    if (fields & FIELD(DSO)) {
        buffer_put_char(out, ' ');
        location_put_dso(frame, out);
    }
}

static void put_before_location(struct text_printer *printer, field_set fields,
                                const struct stream_sample *sample, struct buffer *out)
{
    const struct sample *raw = sample->sample;
    bool weight_has_parts = sample->event->attr.sample_type & PERF_SAMPLE_WEIGHT_STRUCT;
    if (fields & FIELD(TRACE))
        script_trace_put(&printer->trace, sample, out);
    if (fields & FIELD(ADDR))
        put_data_address(fields, sample, out);
    if (fields & FIELD(DATA_SRC))
        script_put_data_source(raw->data_source, out);
    uint64_t weight = weight_has_parts ? (uint32_t)raw->weight : raw->weight;
    if (fields & FIELD(WEIGHT))
        buffer_put_decimal(
            out, sample->event->attr.sample_type & PERF_SAMPLE_WEIGHT_TYPE ? weight : sample->count,
            16);
    if (fields & FIELD(INS_LAT))
        buffer_put_decimal(out, (uint16_t)(raw->weight >> 32), 16);
}

static void put_after_location(const struct text_printer *printer, field_set fields,
                               const struct stream_sample *sample, struct buffer *out)
{
    const struct sample *raw = sample->sample;
    const struct perf_event_attr *attr = &sample->event->attr;
    const char *arch = printer->features->arch;
    if (fields & FIELD(IREGS))
        script_put_registers(&raw->interrupt_registers, attr->sample_regs_intr, arch, out);
    if (fields & FIELD(UREGS))
        script_put_registers(&raw->user_registers, attr->sample_regs_user, arch, out);
    if (fields & BRANCH_FIELDS)
        script_put_branches(sample, fields, out);
    if (fields & FIELD(PHYS_ADDR))
        buffer_put_hex(out, raw->physical_address, 16);
    if (fields & FIELD(DATA_PAGE_SIZE))
        script_put_page_size(raw->data_page_size, out);
    if (fields & FIELD(CODE_PAGE_SIZE))
        script_put_page_size(raw->code_page_size, out);
}

static void print_sample(void *state, const struct stream_sample *sample, struct buffer *out)
{
    struct text_printer *printer = state;
    const struct event_format *format = format_of(printer, sample->event);
    const struct sample *raw = sample->sample;
    field_set fields = format->fields;
    if (!fields)
        return;

    put_start(printer, format, sample->labels->comm, &raw->stamp,
              (struct perf_event_header){PERF_RECORD_SAMPLE, raw->misc}, out);
    if (fields & OUR_FIELDS)
        put_our_fields(fields, sample, out);
    put_number(fields & FIELD(PERIOD), raw->period, 10, out);
    if (fields & FIELD(EVENT))
        buffer_put(out, format->name.data, format->name.size);
    put_before_location(printer, fields, sample, out);
    if (format->callchain) {
        buffer_put_char(out, '\n');
        location_put_callchain(format->locations, sample, out);
    } else if (fields & FIELD(IP)) {
        buffer_put_char(out, ' ');
        location_put(format->locations, sample->at, out);
    }
    put_after_location(printer, fields, sample, out);
    buffer_put_char(out, '\n');
}

static void print_record(void *state, const struct stream_record *item, struct buffer *out)
{
    struct text_printer *printer = state;
    if (!item->event) {
        record_text_put(out, item->record);
        return;
    }
    struct stamp stamp = *item->stamp;
    if (!item->event->attr.sample_id_all)
        stamp = (struct stamp){.pid = item->labels->pid, .tid = item->labels->tid};
    put_start(printer, format_of(printer, item->event), item->labels->comm, &stamp,
              (struct perf_event_header){item->record->type, item->record->misc}, out);
    record_text_put(out, item->record);
}

struct stream_printer script_text_printer(struct script_options *options)
{
    return (struct stream_printer){
        .settings = options,
        .stacks = !options->hide_callchains,
        .lines = field_choice_names(&options->fields, FIELD(SRCLINE)),
        .inlines = options->inlines,
        .record_types = options->record_types,
        .print_header = options->header ? header_print : NULL,
        .check = check_fields,
        .begin = printer_new,
        .print_sample = print_sample,
        .print_record = print_record,
        .end = printer_free,
    };
}
