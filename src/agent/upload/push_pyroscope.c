/* Pyroscope's Push API: a request holds many series, each as labels and a gzipped pprof. */
#include <ctype.h>
#include <inttypes.h>

#include "agent/upload/push_protocol.h"
#include "base/clock.h"
#include "base/escape.h"
#include "base/gzip.h"
#include "base/hash.h"
#include "base/protobuf.h"
#include "base/text.h"

/* The field numbers of push.v1 and types.v1. */
enum {
    REQUEST_SERIES = 1,
    SERIES_LABELS = 1,
    SERIES_SAMPLES = 2,
    PAIR_NAME = 1,
    PAIR_VALUE = 2,
    SAMPLE_RAW_PROFILE = 1,
};

enum {
    MAX_VALUE_SIZE = 2048,
    CUT_MARK_SIZE = sizeof("..01234567") - 1,
};

/* Values that differ only past the limit have to stay apart, or one's profiles pass for copies. */
static void cut_value(struct buffer *value)
{
    uint32_t hash = (uint32_t)hash_bytes(value->data, value->size);
    value->size = MAX_VALUE_SIZE - CUT_MARK_SIZE;
    while ((value->data[value->size] & 0xc0) == 0x80) /* the middle of a character */
        value->size--;
    buffer_printf(value, "..%08" PRIx32, hash);
}

static void put_label(struct buffer *out, const char *key, const char *value)
{
    if (!value || !*value)
        return;
    CLEANUP(buffer_free) struct buffer text = {0};
    escape_terminal(&text, value);
    if (text.size > MAX_VALUE_SIZE)
        cut_value(&text);
    size_t begun = protobuf_begin(out, SERIES_LABELS);
    protobuf_put_text(out, PAIR_NAME, key);
    protobuf_put_text(out, PAIR_VALUE, buffer_text(&text));
    protobuf_end(out, begun);
}

static char *service_of(const struct labels *labels)
{
    const char *name = labels->container ?: labels->cgroup ?: "";
    name += strspn(name, "/");
    char *service = xstrdup(*name ? name : "host");
    for (char *at = service; *at; at++)
        if (!isascii(*at) || !(isalnum(*at) || strchr("_.-/", *at)))
            *at = '_';
    return service;
}

static void put_labels(struct buffer *out, const struct export_part *part)
{
    const struct profile_event *event = &part->profile->events.items[part->event];
    const struct labels *labels = export_part_first_labels(part);
    const char *slash = labels->pod ? strchr(labels->pod, '/') : NULL;
    AUTO_FREE char *namespace = slash ? xstrndup(labels->pod, (size_t)(slash - labels->pod)) : NULL;
    AUTO_FREE char *service = service_of(labels);
    put_label(out, "__name__", event->is_clock || event->is_off_cpu ? "process_cpu" : "perf_event");
    put_label(out, "service_name", service);
    put_label(out, "container", labels->container);
    put_label(out, "cgroup", labels->container ? NULL : labels->cgroup);
    put_label(out, "namespace", namespace);
    put_label(out, "pod", slash ? slash + 1 : labels->pod);
    put_label(out, "workload", labels_workload_name(labels));
    put_label(out, "runtime", owner_telling_fact(labels->owner, OWNER_RUNTIME));
    put_label(out, "scope", owner_telling_fact(labels->owner, OWNER_SCOPE));
    put_label(out, "image", labels->image);
    put_label(out, "host", labels->host);
    put_label(out, "pyroscope_spy", "cgperf");
}

/* Each set of labels on samples would become a series of its own. */
static void encode_piece(const struct export_part *part, struct buffer *out)
{
    struct export_part bare = *part;
    bare.without_labels = true;
    pprof_encode(&bare, out);
}

static void put_series(struct buffer *out, const struct export_part *part)
{
    CLEANUP(buffer_free) struct buffer plain = {0};
    encode_piece(part, &plain);
    size_t series = protobuf_begin(out, REQUEST_SERIES);
    put_labels(out, part);
    size_t sample = protobuf_begin(out, SERIES_SAMPLES);
    size_t profile = protobuf_begin(out, SAMPLE_RAW_PROFILE);
    gzip_append(out, plain.data, plain.size);
    protobuf_end(out, profile);
    protobuf_end(out, sample);
    protobuf_end(out, series);
}

static void encode_request(const struct export_part *parts, size_t count, struct buffer *body)
{
    for (size_t i = 0; i < count; i++)
        put_series(body, &parts[i]);
}

static void read_answer(const struct http_response *response, struct push_answer *answer)
{
    if (response->status >= 300)
        buffer_put(&answer->message, response->body.data, response->body.size);
}

const struct push_protocol pyroscope_protocol = {
    .name = "pyroscope",
    .path = "/push.v1.PusherService/Push",
    .other_path = "/ingest",
    .content_type = "Content-Type: application/proto",
    .token_variable = "CGPERF_PYROSCOPE_TOKEN",
    .headers_variable = "CGPERF_PYROSCOPE_HEADERS",
    .max_pieces = 500,
    .has_cgroup_series = true,
    .max_age = NS_PER_SECOND * 60 * 59,
    .labels = LABEL_HOST | LABEL_CGROUP,
    .encode_piece = encode_piece,
    .encode_request = encode_request,
    .read_answer = read_answer,
};
