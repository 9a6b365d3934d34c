/* One receiver: sends it requests, and tells what its answers mean. For one thread at a time. */
#pragma once

#include "agent/upload/push_headers.h"
#include "agent/upload/push_protocol.h"

enum verdict {
    VERDICT_ACCEPTED,
    VERDICT_PARTLY_REFUSED,
    VERDICT_TOO_LARGE,
    VERDICT_UNAVAILABLE, /* nothing was taken, and any other request would fare the same */
    /* With these, some of a request's series may have been taken. */
    VERDICT_INVALID, /* the only one that a later try cannot change */
    VERDICT_LIMITED,
    VERDICT_FAILED,
    VERDICT_UNANSWERED, /* even all of them may have been */
};

struct push_exchange {
    struct http_post post;
    text_vector secrets; /* of its headers, which may have been replaced when the answer comes */
    struct arena storage;
    /* Once it is judged. */
    enum verdict verdict;
    struct buffer reason; /* short, and with no secret in it; empty after a plain success */
    uint64_t retry_after; /* in nanoseconds; 0 if none was asked for */
};

struct receiver {
    const struct push_protocol *protocol;
    struct header_sources sources;
    /* `was_sent` is true if any request that is unanswered has been sent. */
    bool (*is_cancelled)(void *context, bool was_sent);
    void *context;

    char *name; /* safe to print */
    struct http_client *client;
    struct push_headers headers;
    bool headers_are_stale;
};

/* The caller has set the first four fields, and closes it even if this fails. */
struct error *receiver_open(struct receiver *receiver, const char *url, const char *ca_file)
    MUST_CHECK;
void receiver_close(struct receiver *receiver);

/* Reads the files of secrets again, since tokens get replaced. */
void receiver_refresh(struct receiver *receiver);

/* The exchange is zeroed. It and the body stay where they are until its post has ended. */
void receiver_begin(struct receiver *receiver, struct push_exchange *exchange,
                    const struct buffer *body);
/* Moves all posts on, for a moment. It ends them if they are cancelled. */
void receiver_advance(struct receiver *receiver);
/* For one whose post has ended. */
void receiver_judge(const struct receiver *receiver, struct push_exchange *exchange);
void push_exchange_free(struct push_exchange *exchange);
