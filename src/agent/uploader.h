/* Sends a directory's windows to one receiver, oldest first. Each runs on a thread of its own. */
#pragma once

#include <stdatomic.h>

#include "agent/push_receiver.h"
#include "agent/upload_position.h"
#include "agent/upload_signal.h"

struct uploader {
    struct receiver receiver;
    struct upload_signal *signal;
    const char *directory;
    struct position_file position_file;
    struct upload_position position;

    size_t max_size;    /* the protocol's, until the receiver says that this is too large */
    uint64_t backoff;   /* 0 while the receiver answers */
    uint64_t expired;   /* windows that were too old, and have not been logged yet */
    char *last_warning; /* that came with a success */

    /* Any thread may read these: see struct push_counters. */
    _Atomic uint64_t uploads, retries, refused, dropped;
};

/* Finds out where to go on from. The caller has opened the receiver. */
struct error *uploader_prepare(struct uploader *uploader, const char *directory) MUST_CHECK;
/* Returns once the signal has said to stop. */
void uploader_run(struct uploader *uploader);
void uploader_free(struct uploader *uploader);
