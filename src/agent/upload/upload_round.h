/* The requests that are sent at one time. They may be of several windows. */
#pragma once

#include "agent/upload/push_receiver.h"
#include "agent/upload/upload_series.h"
#include "agent/upload/upload_window.h"
#include "base/id_map.h"

enum {
    MAX_ROUND_REQUESTS = 64,
    /* These two are before compression. Their sum is below Pyroscope's burst of 2 MB. */
    MAX_REQUEST_SIZE = 512 << 10,
    FULL_ROUND_SIZE = 1 << 20,
};

struct upload_request {
    uint64_t window;
    enum standing standing;
    VECTOR(struct upload_piece) pieces; /* in the state that they had before; without their parts */
    size_t size;                        /* before compression */
    char *title;                        /* of the owner of the first piece */
    struct buffer body;
    struct push_exchange exchange;
    uint64_t oldest_passed; /* window in which its series has waited for its answer */
};

typedef VECTOR(struct upload_request *) upload_requests;

void upload_request_free(struct upload_request *request);

struct upload_round {
    size_t max_requests, max_request_size;
    upload_requests requests;
    size_t size;
    struct id_map overdue; /* by series: a request of an earlier round that has no answer yet */
};

/* Its series will go alone, since any of them may be why it hangs. If it has only one, that waits.
 */
void upload_round_note_overdue(struct upload_round *round, struct upload_request *request);

/* Adds what may be sent of a window, as under way. False if the round is full, and more is left. */
bool upload_round_add(struct upload_round *round, const struct upload_window *window,
                      struct upload_ledger *ledger, series_records *records);
/* The requests themselves are the caller's. */
void upload_round_free(struct upload_round *round);
