/* What differs between the kinds of receiver. */
#pragma once

#include "agent/upload/http.h"
#include "view/export/export.h"

struct push_answer {
    bool partly_refused;   /* in spite of a status that means success */
    struct buffer message; /* the receiver's own words, if any */
};

struct push_protocol {
    const char *name;
    const char *path;
    const char *other_path;   /* at which a URL may end instead; or NULL */
    const char *content_type; /* as a header */
    const char *token_variable;
    const char *headers_variable;

    size_t max_pieces;         /* of a request */
    bool takes_pieces_in_turn; /* so that many requests are quicker than a long one */
    bool has_cgroup_series;    /* if not, all that is outside containers is one series */
    uint64_t max_age;          /* of a window, in nanoseconds; 0 for any */
    unsigned labels;           /* enum label: what to keep apart */

    /* Uncompressed, as the receiver measures it. */
    void (*encode_piece)(const struct export_part *part, struct buffer *out);
    /* The parts are of one profile. */
    void (*encode_request)(const struct export_part *parts, size_t count, struct buffer *body);
    void (*read_answer)(const struct http_response *response, struct push_answer *answer);
};

extern const struct push_protocol pyroscope_protocol;
extern const struct push_protocol otlp_protocol;
