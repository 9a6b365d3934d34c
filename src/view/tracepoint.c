#include "view/tracepoint.h"

#include <event-parse.h>
#include <pthread.h>

#include "base/escape.h"
#include "format/tracing_data.h"

enum {
    /* A payload says where its strings are, in 16 bits each for the offset and the length. */
    PAYLOAD_ROOM = 4 << 16,
    MAX_FORMAT_SIZE = 1 << 16,
};

struct tracepoint_printer {
    struct tep_handle *handle;
    struct trace_seq text;
    struct id_map printable; /* struct tep_event by id */
    uint8_t *payload;        /* a copy followed by zeros, as the library trusts what it says */
    kernel_function_fn *find_function;
    void *context;
};

/* The library's parser keeps its state in globals. */
static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;

static bool fields_fit(const struct tep_format_field *field)
{
    for (; field; field = field->next) {
        if ((unsigned)field->offset > UINT16_MAX || (unsigned)field->size > UINT16_MAX)
            return false;
    }
    return true;
}

static void add_format(struct tracepoint_printer *printer, const struct tracepoint_format *format)
{
    size_t size = cursor_left(&format->text);
    if (size > MAX_FORMAT_SIZE)
        return;
    struct tep_event *event = NULL;
    tep_parse_format(printer->handle, &event, (const char *)format->text.at, size, format->system);
    /* If only its "print fmt" was not understood, the library prints the fields by name. */
    if (event && fields_fit(event->format.common_fields) && fields_fit(event->format.fields))
        id_map_put(&printer->printable, (uint64_t)event->id, event);
}

static void load(struct tracepoint_printer *printer, const struct tracing_data *data)
{
    struct tep_handle *handle = printer->handle;
    tep_set_loglevel(TEP_LOG_NONE);
    tep_set_flag(handle, TEP_NSEC_OUTPUT);
    tep_set_file_bigendian(handle, data->big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_local_bigendian(handle, tep_is_bigendian() ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_long_size(handle, data->long_size == 4 ? 4 : 8);
    vector_for_each(format, &data->formats)
        add_format(printer, format);
    AUTO_FREE char *strings =
        xstrndup((const char *)data->printk_formats.at, cursor_left(&data->printk_formats));
    tep_parse_printk_formats(handle, strings);
}

struct tracepoint_printer *tracepoint_printer_new(const struct features *features)
{
    CLEANUP(tracing_data_free) struct tracing_data data;
    tracing_data_parse(features->tracing_data.data, features->tracing_data.size, &data);
    struct tep_handle *handle = data.formats.count ? tep_alloc() : NULL;
    if (!handle)
        return NULL;
    struct tracepoint_printer *printer = NEW(struct tracepoint_printer);
    printer->handle = handle;
    printer->payload = xcalloc(1, PAYLOAD_ROOM);
    trace_seq_init(&printer->text);
    pthread_mutex_lock(&parser_lock);
    load(printer, &data);
    pthread_mutex_unlock(&parser_lock);
    return printer;
}

void tracepoint_printer_free(struct tracepoint_printer *printer)
{
    if (!printer)
        return;
    trace_seq_destroy(&printer->text);
    tep_free(printer->handle);
    id_map_free(&printer->printable);
    free(printer->payload);
    free(printer);
}

static char *resolve_function(void *context, unsigned long long *address, char **module)
{
    struct tracepoint_printer *printer = context;
    uint64_t start = *address;
    const char *name = printer->find_function(printer->context, &start);
    *address = start;
    *module = NULL;
    return (char *)name;
}

void tracepoint_printer_name_functions(struct tracepoint_printer *printer, kernel_function_fn *find,
                                       void *context)
{
    if (!printer)
        return;
    printer->find_function = find;
    printer->context = context;
    tep_set_function_resolver(printer->handle, resolve_function, printer);
}

/* The library chooses the format by the type at the start of the payload. */
static bool is_printable(struct tracepoint_printer *printer, const struct event *event,
                         struct tep_record *record)
{
    const struct tep_event *format = id_map_get(&printer->printable, event->attr.config);
    return format && format == tep_find_event_by_record(printer->handle, record);
}

void tracepoint_print(struct tracepoint_printer *printer, const struct event *event,
                      const struct sample *sample, struct buffer *out)
{
    if (!printer || event->attr.type != PERF_TYPE_TRACEPOINT || !sample->raw.size)
        return;
    struct tep_record record = {
        .data = memcpy(printer->payload, sample->raw.bytes, sample->raw.size),
        .size = (int)sample->raw.size,
        .cpu = sample->stamp.cpu,
    };
    if (is_printable(printer, event, &record)) {
        trace_seq_reset(&printer->text);
        tep_print_event(printer->handle, &printer->text, &record, "%s", TEP_PRINT_INFO);
        trace_seq_terminate(&printer->text);
        if (printer->text.state == TRACE_SEQ__GOOD)
            escape_terminal(out, printer->text.buffer);
    }
    memset(printer->payload, 0, sample->raw.size);
}
