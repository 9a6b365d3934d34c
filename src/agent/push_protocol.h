/* What differs between the kinds of receiver. */
#pragma once

#include "agent/http.h"
#include "view/export.h"

struct push_answer {
    bool partly_refused;   /* in spite of a status that means success */
    struct buffer message; /* the receiver's own words, if any */
};

struct push_protocol {
    const char *name;
    const char *path;
    const char *content_type; /* as a header */
    const char *token_variable;
    const char *headers_variable;

    size_t max_entries; /* of a request */
    size_t max_size;    /* of a request, before compression */
    uint64_t max_age;   /* of a window, in nanoseconds; 0 for any */
    uint32_t max_depth; /* of a stack; 0 for any */
    bool gzip;
    unsigned labels; /* enum label: what to keep apart */

    /* Samples may share a request if this gives 0. With NULL, all may. */
    int (*compare_series)(const struct labels *left, const struct labels *right);
    void (*encode)(const struct export_part *part, struct buffer *body);
    /* May be NULL. */
    void (*put_query)(const struct http_client *client, const struct export_part *part,
                      struct buffer *query);
    bool (*is_temporary)(long status);
    void (*read_answer)(const struct http_response *response, struct push_answer *answer);
};

extern const struct push_protocol pyroscope_protocol;
extern const struct push_protocol otlp_protocol;
