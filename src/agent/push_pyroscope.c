/* Pyroscope's /ingest: one gzipped pprof for each series, whose labels are in the query. */
#include <ctype.h>
#include <inttypes.h>

#include "agent/push_protocol.h"
#include "base/clock.h"
#include "base/escape.h"
#include "base/text.h"
#include "base/utf8.h"

enum {
    MAX_VALUE_SIZE = 512 /* Pyroscope takes 2,048, but proxies limit the whole URL */
};

/* A container is one series, however many cgroups it has. */
static const char *bare_cgroup(const struct labels *labels)
{
    return labels->container ? NULL : labels->cgroup;
}

static int compare_series(const struct labels *left, const struct labels *right)
{
    int order = text_compare(left->container, right->container);
    order = order ?: text_compare(left->pod, right->pod);
    order = order ?: text_compare(left->image, right->image);
    return order ?: text_compare(bare_cgroup(left), bare_cgroup(right));
}

static void put_service(struct buffer *name, const struct labels *labels)
{
    const char *service = labels->container ?: labels->cgroup ?: "";
    service += strspn(service, "/");
    for (const char *at = *service ? service : "host"; *at && name->size < MAX_VALUE_SIZE; at++) {
        bool allowed = isascii(*at) && (isalnum(*at) || strchr("_.-/", *at));
        buffer_put_char(name, allowed ? *at : '_');
    }
}

/* The syntax has no quoting, so its own punctuation has to go. */
static void put_label(struct buffer *name, const char *key, const char *value)
{
    if (!value || !value[strspn(value, " ")])
        return;
    CLEANUP(buffer_free) struct buffer text = {0};
    escape_terminal(&text, value);
    buffer_printf(name, "%s%s=", name->data[name->size - 1] == '{' ? "" : ",", key);
    size_t end = name->size + MAX_VALUE_SIZE;
    for (const char *at = buffer_text(&text); *at;) {
        size_t size = utf8_decode(at).size;
        if (name->size + size > end)
            break;
        buffer_put(name, strchr(",{}", *at) ? "_" : at, size);
        at += size;
    }
}

static void put_series_name(struct buffer *name, const struct labels *labels)
{
    const char *slash = labels->pod ? strchr(labels->pod, '/') : NULL;
    AUTO_FREE char *namespace = slash ? xstrndup(labels->pod, (size_t)(slash - labels->pod)) : NULL;
    put_service(name, labels);
    buffer_put_char(name, '{');
    put_label(name, "container", labels->container);
    put_label(name, "cgroup", bare_cgroup(labels));
    put_label(name, "namespace", namespace);
    put_label(name, "pod", slash ? slash + 1 : labels->pod);
    put_label(name, "image", labels->image);
    put_label(name, "host", labels->host);
    buffer_put_char(name, '}');
}

static void put_query(const struct http_client *client, const struct export_part *part,
                      struct buffer *query)
{
    const struct profile *profile = part->profile;
    CLEANUP(buffer_free) struct buffer name = {0};
    put_series_name(&name, &profile->labels.items[profile->entries.items[part->entries[0]].labels]);
    buffer_put_text(query, "name=");
    http_escape(client, query, buffer_text(&name));
    buffer_printf(query, "&format=pprof&spyName=cgperf&from=%" PRIu64 "&until=%" PRIu64,
                  part->start_time / NS_PER_SECOND,
                  (part->start_time + part->duration + NS_PER_SECOND - 1) / NS_PER_SECOND);
}

/* Each set of labels on samples would become a series of its own. */
static void encode(const struct export_part *part, struct buffer *body)
{
    struct export_part bare = *part;
    bare.without_labels = true;
    pprof_encode(&bare, body);
}

static bool is_temporary(long status)
{
    return status == 408 || status == 429 || (status >= 500 && status != 501);
}

static void read_answer(const struct http_response *response, struct push_answer *answer)
{
    if (response->status >= 300)
        buffer_put(&answer->message, response->body.data, response->body.size);
}

const struct push_protocol pyroscope_protocol = {
    .name = "pyroscope",
    .path = "/ingest",
    .content_type = "Content-Type: application/octet-stream",
    .token_variable = "CGPERF_PYROSCOPE_TOKEN",
    .headers_variable = "CGPERF_PYROSCOPE_HEADERS",
    .max_entries = 16000,
    .max_size = 1 << 20, /* it takes 4 MiB, but by default no burst above 2 MB */
    .max_age = NS_PER_SECOND * 60 * 59,
    .max_depth = 1000,
    .gzip = true,
    .labels = LABEL_HOST | LABEL_CGROUP,
    .compare_series = compare_series,
    .encode = encode,
    .put_query = put_query,
    .is_temporary = is_temporary,
    .read_answer = read_answer,
};
