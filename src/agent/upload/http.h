/*
 * POSTs to one URL, over connections that are kept, and with no redirects. libcurl is loaded only
 * now, since it and its thirty libraries would slow the start of every command. A client is for one
 * thread at a time.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

struct http_client;

struct http_target {
    const char *url;
    const char *last_path;  /* appended to the URL's path, unless that ends with it */
    const char *other_path; /* an end of the URL's path that gives way to it; or NULL */
    const char *ca_file;    /* NULL for the system's authorities */
};

struct http_response {
    long status;          /* 0 if there was no answer; `body` then says why */
    bool was_sent;        /* in full, so that it may have arrived even with no answer */
    uint64_t retry_after; /* in nanoseconds; 0 if none was asked for */
    struct buffer body;   /* its start */
};

struct http_post {
    const struct buffer *body;
    bool has_ended;
    struct http_response response;
};

/* Call it before other threads start. No error quotes the URL, which may hold a password. */
struct error *http_client_open(const struct http_target *target, struct http_client **client)
    MUST_CHECK;
void http_client_close(struct http_client *client);

/* Scheme, host and port: what is safe to print. */
const char *http_client_origin(const struct http_client *client);
/* The parts of the URL that are not: its user, password, path and query. */
const text_vector *http_client_secrets(const struct http_client *client);
/* Adds a header's value or a query, and each word and value in it that may be quoted by itself. */
void http_add_secrets(text_vector *secrets, struct arena *storage, const char *text);

/* The caller sets the body, keeps the post until it has ended, and frees the response's body. */
void http_begin(struct http_client *client, struct http_post *post, const text_vector *headers);
/* Waits up to 0.1 s for one to end. Returns whether any that is unanswered has been sent. */
bool http_advance(struct http_client *client);
/* Ends all that are under way. */
void http_abandon(struct http_client *client);
