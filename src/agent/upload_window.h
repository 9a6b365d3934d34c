/*
 * A window, read back and cut into requests. Its entries are in an order that depends on the file
 * alone, so that a count of them says how far an upload got, also to the next agent.
 */
#pragma once

#include "agent/push_protocol.h"
#include "agent/upload_position.h"
#include "format/window_folder.h"

struct upload_window {
    const struct push_protocol *protocol;
    struct window_file file;
    struct profile *profile;
    u32_vector order; /* the profile's entries, by event and series */
    size_t fitting;   /* entries in the last request that was cut to size; or 0 */
};

struct upload_request {
    struct export_part part;
    struct buffer body;
    size_t plain_size; /* before compression */
    uint64_t samples;
};

/* The caller has set the first two fields. It opens no file but the window. */
struct error *upload_window_read(struct upload_window *window, const char *directory) MUST_CHECK;
void upload_window_free(struct upload_window *window);

/* The request that comes next. It is larger than `max_size` only if it has a single entry. */
void upload_window_encode(struct upload_window *window, const struct upload_position *from,
                          size_t max_size, struct upload_request *request);
void upload_request_free(struct upload_request *request);
