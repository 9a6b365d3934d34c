/* All that is known of the uploads to one receiver. */
#pragma once

#include <stdatomic.h>

#include "agent/upload/upload_round.h"
#include "agent/upload/upload_signal.h"
#include "base/problem_log.h"

struct uploader {
    struct receiver receiver;
    struct upload_signal *signal;
    const char *directory;
    struct upload_ledger ledger;
    bool is_out_of_date; /* a window of the ledger was not there */
    series_records series;
    struct upload_window window; /* the last to be read, while it has more to send */
    upload_requests under_way;
    uint64_t paused_until; /* for the receiver's sake; on the monotonic clock, as the next is */
    uint64_t paced_until;

    size_t max_request_size; /* it shrinks when the receiver says that one is too large */
    uint64_t backoff;        /* 0 unless the receiver turns everything away */
    char *last_warning;      /* that came with a success */
    struct problem outage, failing_series, repeats, deleted, expired;

    /* Any thread may read these: see struct push_counters. */
    _Atomic uint64_t uploads, retries, refused, dropped, repeated;
    _Atomic uint64_t oldest_waiting;
    atomic_bool awaits_answer;
};
