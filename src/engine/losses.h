/* What the kernel dropped or held back, for each event. A zeroed tally is empty. */
#pragma once

#include "base/interner.h"
#include "format/kernel_records.h"

struct event_losses {
    uint64_t samples; /* that arrived */
    uint64_t lost;
    uint64_t throttles;
    uint64_t throttled_time;
};

struct losses {
    VECTOR(struct event_tally {
        uint64_t samples; /* that arrived */
        uint64_t in_ring; /* LOST: records of any event that shares its ring */
        uint64_t own;     /* LOST_SAMPLES */
        uint64_t throttles;
        uint64_t throttled_time;
    }) by_event;
    /* The LOST_SAMPLES are the kernel's final counts, which take in all that LOST reported. */
    bool final_counts;
    struct id_map throttled_since; /* by stream id */
};

static inline struct event_tally *losses_tally(struct losses *losses, const struct event *event)
{
    vector_extend_to(&losses->by_event, (size_t)event->index + 1);
    return &losses->by_event.items[event->index];
}

/* False if the record is damaged. It passes over records of other types. */
bool losses_note(struct losses *losses, const struct event_list *events, const struct event *event,
                 const struct record *record) MUST_CHECK;

struct event_losses losses_of(const struct losses *losses, const struct event *event);

void losses_free(struct losses *losses);

/* What one input lost, which may be many windows. Zeroed is empty. */
struct loss_totals {
    struct interner event_names;
    VECTOR(struct event_losses) by_name;
    uint64_t task_records;
};

void loss_totals_add(struct loss_totals *totals, const struct losses *losses,
                     const struct event_list *events);
/* One warning for each event that lost something. */
void loss_totals_warn(const struct loss_totals *totals, const char *input);
void loss_totals_free(struct loss_totals *totals);
