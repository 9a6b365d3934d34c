/*
 * A file is laid out as header, ids, attrs, tracing data, records, feature table, feature bodies.
 * Its header always describes whole records, and shows no feature until all have been written.
 */
#include "format/write/writer.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "format/write/compressor.h"
#include "format/write/header_records.h"

struct writer {
    void (*make_room)(void *context, uint64_t size, uint64_t more);
    void *context;
    int descriptor;
    char *name;
    bool pipe_format;
    bool failed;
    struct feature_source source;
    struct compressor *compressor;
    struct buffer scratch;
    uint64_t size;

    struct file_header header;
    struct file_section tracing_data;
};

static struct error *fail(struct writer *writer, int errnum)
{
    writer->failed = true;
    return error_errno(errnum, "cannot write to %s", writer->name);
}

static struct error *store_header(struct writer *writer)
{
    ssize_t written = pwrite(writer->descriptor, &writer->header, sizeof(writer->header), 0);
    return written == sizeof(writer->header) ? NULL : fail(writer, written < 0 ? errno : EIO);
}

static struct error *append(struct writer *writer, const void *bytes, size_t size)
{
    if (writer->make_room)
        writer->make_room(writer->context, writer->size, size);
    int failure = write_fully(writer->descriptor, bytes, size);
    if (failure)
        return fail(writer, failure);
    writer->size += size;
    return NULL;
}

/* The disk filled up in the middle of `records`. Those that are on it in full stay. */
static void keep_whole_records(struct writer *writer, const char *records, size_t size)
{
    off_t end = lseek(writer->descriptor, 0, SEEK_CUR);
    for (size_t at = 0; end >= 0 && at < size;) {
        size_t record_size = record_at(records + at, NULL).size;
        if (writer->size + record_size > (uint64_t)end)
            break;
        writer->size += record_size;
        at += record_size;
    }
    /* A torn record that cannot be removed does no harm, since the header leaves it out. */
    UNUSED int ignored = ftruncate(writer->descriptor, (off_t)writer->size);
}

static struct error *append_records(struct writer *writer, const void *records, size_t size)
{
    struct error *error = append(writer, records, size);
    if (writer->pipe_format)
        return error;
    if (error)
        keep_whole_records(writer, records, size);
    writer->header.data.size = writer->size - writer->header.data.offset;
    return error_first(error, store_header(writer));
}

static void put_attr_table(struct writer *writer, struct buffer *out)
{
    const struct event_list *list = writer->source.events;
    struct file_section ids = {.offset = out->size};
    vector_for_each(event, &list->events)
        buffer_put(out, (*event)->ids.items, (*event)->ids.count * sizeof(uint64_t));

    writer->header.attrs.offset = out->size;
    writer->header.attrs.size = list->events.count * writer->header.attr_entry_size;
    vector_for_each(event, &list->events) {
        ids.size = (*event)->ids.count * sizeof(uint64_t);
        attr_encode(out, &(*event)->attr);
        buffer_put(out, &ids, sizeof(ids));
        ids.offset += ids.size;
    }
}

static void put_feature_records(const struct writer *writer, struct buffer *out)
{
    for (unsigned id = FEATURE_HOSTNAME; id < FEATURE_END_MARK; id++) {
        /* perf would apply these to a finished file twice. */
        bool only_once = id == FEATURE_EVENT_DESC || id == FEATURE_GROUP_DESC;
        if (writer->pipe_format || !only_once)
            feature_record_encode(out, &writer->source, id);
    }
}

static struct error *start_pipe(struct writer *writer, struct buffer *out)
{
    const struct buffer *tracing_data = &writer->source.features->tracing_data;
    buffer_put_u64(out, FILE_MAGIC);
    buffer_put_u64(out, PIPE_HEADER_SIZE);
    vector_for_each(event, &writer->source.events->events)
        attr_records_encode(out, *event);
    put_feature_records(writer, out);
    feature_record_encode(out, &writer->source, FEATURE_END_MARK);
    if (tracing_data->size)
        tracing_data_record_encode(out, tracing_data);
    return append(writer, out->data, out->size);
}

static struct error *start_file(struct writer *writer, struct buffer *out)
{
    struct file_header *header = &writer->header;
    header->magic = FILE_MAGIC;
    header->size = sizeof(*header);
    header->attr_entry_size = STORED_ATTR_SIZE + sizeof(struct file_section);
    buffer_put_repeated(out, '\0', sizeof(*header));
    put_attr_table(writer, out);

    /* Here our reader finds it even if the feature table is never written. */
    const struct buffer *tracing_data = &writer->source.features->tracing_data;
    writer->tracing_data = (struct file_section){out->size, tracing_data->size};
    buffer_put(out, tracing_data->data, tracing_data->size);
    buffer_put_repeated(out, '\0', align_up(out->size, 8) - out->size);

    header->data.offset = out->size;
    put_feature_records(writer, out);
    vector_for_each(event, &writer->source.events->events)
        event_name_record_encode(out, *event);
    header->data.size = out->size - header->data.offset;
    memcpy(out->data, header, sizeof(*header));
    return append(writer, out->data, out->size);
}

static void writer_free(struct writer *writer)
{
    compressor_free(writer->compressor);
    buffer_free(&writer->scratch);
    free(writer->name);
    free(writer);
}
DEFINE_AUTO(writer, writer_free)

struct error *writer_open(const struct writer_options *options, const struct event_list *events,
                          const struct features *features, struct writer **opened)
{
    AUTO(writer) *writer = NEW(struct writer);
    writer->descriptor = options->descriptor;
    writer->name = xstrdup(options->name ? options->name : "the output");
    writer->make_room = options->make_room;
    writer->context = options->context;
    writer->pipe_format = options->pipe_format;
    writer->source = (struct feature_source){events, features, options->compression_level};
    if (options->compression_level)
        TRY(compressor_new(options->compression_level, &writer->compressor));
    TRY((writer->pipe_format ? start_pipe : start_file)(writer, &writer->scratch));
    *opened = TAKE(writer);
    return NULL;
}

struct error *writer_write(struct writer *writer, const void *records, size_t size)
{
    if (writer->failed)
        return error_new("cannot write to %s after an earlier failure", writer->name);
    struct buffer *out = &writer->scratch;
    out->size = 0;
    if (!writer->compressor)
        return size ? append_records(writer, records, size) : NULL;
    TRY(compressor_pack(writer->compressor, records, size, out));
    return out->size ? append_records(writer, out->data, out->size) : NULL;
}

uint64_t writer_size(const struct writer *writer)
{
    return writer->size;
}

static struct error *finish_pipe(struct writer *writer, struct buffer *out)
{
    vector_for_each(entry, &writer->source.features->build_ids)
        build_id_entry_encode(out, RECORD_HEADER_BUILD_ID, entry);
    feature_record_encode(out, &writer->source, FEATURE_SAMPLE_TIME);
    return append(writer, out->data, out->size);
}

static struct error *finish_file(struct writer *writer, struct buffer *out)
{
    struct file_section table[FEATURE_END_MARK];
    size_t count = 0;
    if (writer->tracing_data.size) {
        table[count++] = writer->tracing_data;
        writer->header.features[0] |= 1 << FEATURE_TRACING_DATA;
    }
    size_t first_new = count;
    CLEANUP(buffer_free) struct buffer bodies = {0};
    for (unsigned id = FEATURE_BUILD_ID; id < FEATURE_END_MARK; id++) {
        size_t start = bodies.size;
        if (!feature_encode(&bodies, &writer->source, id))
            continue;
        table[count++] = (struct file_section){start, bodies.size - start};
        writer->header.features[0] |= UINT64_C(1) << id;
    }
    for (size_t index = first_new; index < count; index++)
        table[index].offset += writer->size + count * sizeof(table[0]);
    buffer_put(out, table, count * sizeof(table[0]));
    buffer_put(out, bodies.data, bodies.size);

    TRY(append(writer, out->data, out->size));
    return store_header(writer);
}

struct error *writer_close(struct writer *writer)
{
    struct error *error = NULL;
    writer->scratch.size = 0;
    if (!writer->failed)
        error = (writer->pipe_format ? finish_pipe : finish_file)(writer, &writer->scratch);
    writer_free(writer);
    return error;
}
