/* The token and extra headers for one receiver. No error quotes them. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"

/* The file wins over the variable. Either may be NULL. */
struct secret_source {
    const char *path;
    const char *variable;
};

struct header_sources {
    struct secret_source token;
    struct secret_source headers;
};

/* Zeroed is empty. */
struct push_headers {
    text_vector lines;   /* "Name: value" */
    text_vector secrets; /* the values, and their parts */
    struct arena storage;
};

/* Replaces `headers`, unless it fails. */
struct error *push_headers_load(const struct header_sources *sources, struct push_headers *headers)
    MUST_CHECK;
void push_headers_free(struct push_headers *headers);

/* Whether they come from files that can be read again, unlike a pipe. */
bool header_sources_can_change(const struct header_sources *sources);
