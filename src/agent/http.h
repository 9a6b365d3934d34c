/*
 * POSTs to one URL, over a connection that is kept. libcurl is loaded only now, since it and its
 * thirty libraries would slow the start of every command. A client is for one thread at a time.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

struct http_client;

struct http_target {
    const char *url;
    const char *last_path; /* appended to the URL's path, unless that ends with it */
    const char *ca_file;   /* NULL for the system's authorities */
};

struct http_request {
    const char *query; /* added to the URL's own; may be NULL */
    const text_vector *headers;
    const struct buffer *body;
    bool (*is_cancelled)(void *context); /* asked ten times a second */
    void *context;
};

struct http_response {
    long status;          /* 0 if there was no answer; `body` then says why */
    uint64_t retry_after; /* in nanoseconds; 0 if none was asked for */
    struct buffer body;   /* its start */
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

/* Appends `text` as one value of a query. */
void http_escape(const struct http_client *client, struct buffer *out, const char *text);

/* It follows no redirect. `response` is zeroed or was used before; the caller frees its body. */
void http_post(struct http_client *client, const struct http_request *request,
               struct http_response *response);
