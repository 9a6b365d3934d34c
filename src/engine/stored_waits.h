/* Reads what a recording made with --off-cpu has besides samples: running time, and contention. */
#pragma once

#include "engine/pipeline.h"
#include "format/waits_extension.h"
#include "profile/builder.h"

struct replay;

/* Running, unless the sample is one of the off-CPU event. */
static inline enum thread_state stored_state(const struct event *event, const struct record *record)
{
    if (!event_is_off_cpu(event))
        return THREAD_RUNNING;
    unsigned state = (record->misc & MISC_STATE_MASK) >> MISC_STATE_SHIFT;
    return state > THREAD_RUNNING && state < THREAD_STATE_COUNT ? state : THREAD_UNKNOWN;
}

/* Gives an EXTENSION_WAITS record its place among the samples. */
void stored_waits_queue(struct replay *replay, const struct record *record,
                        struct extension extension);
/* At its turn, hands it to the consumer if the selectors admit it. */
void stored_waits_deliver(struct replay *replay, const struct record *record,
                          const struct event *event);

/* Their sums, by a consumer's label. A zeroed tally is empty. */
struct waits_tally {
    struct interner keys;
    u64_vector times;
};

/* `holder` may be NULL. */
void waits_tally_add(struct waits_tally *tally, uint32_t label, const struct waits_extension *waits,
                     const struct cgroup *holder);
/* Empties it into the profile. `merge_label` gives the profile's number for a consumer's label. */
void waits_tally_move(struct waits_tally *tally, struct profile_builder *builder,
                      uint32_t (*merge_label)(void *context, uint32_t label), void *context);
