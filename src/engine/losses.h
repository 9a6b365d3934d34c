/* What the kernel dropped or held back, for each event. A zeroed tally is empty. */
#pragma once

#include "format/kernel_records.h"

struct event_losses {
    uint64_t lost;
    uint64_t throttles;
    uint64_t throttled_time;
};

struct losses {
    VECTOR(struct event_tally {
        uint64_t in_ring; /* LOST: records of any event that shares its ring */
        uint64_t own;     /* LOST_SAMPLES */
        uint64_t throttles;
        uint64_t throttled_time;
    }) by_event;
    /* The LOST_SAMPLES are the kernel's final counts, which take in all that LOST reported. */
    bool final_counts;
    struct id_map throttled_since; /* by stream id */
};

/* False if the record is damaged. It passes over records of other types. */
bool losses_note(struct losses *losses, const struct event_list *events, const struct event *event,
                 const struct record *record) MUST_CHECK;

struct event_losses losses_of(const struct losses *losses, const struct event *event);

/* One warning for each event that lost something. */
void losses_warn(const struct losses *losses, const struct event_list *events, const char *input);

void losses_free(struct losses *losses);
