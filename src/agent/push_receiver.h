/* One receiver: sends it a request, and tells what its answer means. For one thread at a time. */
#pragma once

#include "agent/push_headers.h"
#include "agent/push_protocol.h"

enum verdict {
    VERDICT_ACCEPTED,
    VERDICT_PARTLY_REFUSED,
    VERDICT_REFUSED,
    VERDICT_TOO_LARGE,
    VERDICT_TRY_AGAIN,
};

struct receiver {
    const struct push_protocol *protocol;
    struct header_sources sources;
    bool (*is_cancelled)(void *context);
    void *context;

    char *name; /* safe to print */
    struct http_client *client;
    struct push_headers headers;
    bool headers_are_stale;

    /* Of the last request. */
    struct http_response response;
    struct buffer reason; /* short, and with no secret in it; empty after a plain success */
};

/* The caller has set the first four fields, and closes it even if this fails. */
struct error *receiver_open(struct receiver *receiver, const char *url, const char *ca_file)
    MUST_CHECK;
void receiver_close(struct receiver *receiver);

/* Reads the files of secrets again, since tokens get replaced. */
void receiver_refresh(struct receiver *receiver);

/* `body` is `part`, encoded. */
enum verdict receiver_send(struct receiver *receiver, const struct export_part *part,
                           const struct buffer *body);
