/*
 * The serial stage, for one recording from any source. It orders the records, applies those that
 * change the session, and sends each selected sample to the workers with a view of its task.
 */
#pragma once

#include <stdatomic.h>

#include "engine/consumer.h"
#include "engine/deferred.h"
#include "engine/losses.h"
#include "engine/read_request.h"
#include "engine/select/filter.h"
#include "engine/session/perf_gaps.h"
#include "engine/watched_time.h"
#include "engine/window_turns.h"
#include "format/read/reader.h"

/* All of it outlives the replay. */
struct replay_options {
    const char *name;      /* for messages */
    struct reader *reader; /* to look ahead in; NULL for a live source */
    const struct event_list *events;
    const struct features *features;
    const struct read_request *request;
    struct filter *filter;
    struct consumer *consumer;
    struct loss_totals *loss_totals;  /* added to at the end; NULL for a live source */
    struct thinning *thinning;        /* likewise */
    const struct history *history;    /* NULL unless it is one of a directory's windows */
    const struct window_file *window; /* likewise */
    struct window_turn *turn;         /* likewise */
};

struct replay {
    struct replay_options options;
    struct session *session; /* NULL until the first record that needs one */
    struct losses losses;
    struct perf_gaps gaps;
    u64_vector unselected; /* samples, by event */
    struct watch_clues clues;
    bool has_namespaces;
    bool stopped; /* nothing more needs to be fed */

    struct order order;
    struct deferred deferred;
    struct pipeline *pipeline;
    struct interner counter_keys; /* of counters that are read with samples */
    u64_vector counter_values;
    const struct cgroup *last_cgroup;
    const struct event *off_cpu; /* once one of the events searched has been that */
    size_t events_searched;
    bool previewed;
    bool is_merged; /* so all its names come first */
    bool kernel_sampled;
    uint64_t orphans; /* records of no known event */
    atomic_size_t damaged;
    struct error *error;
};

struct replay *replay_new(const struct replay_options *options) NEVER_NULL;

/* In file order. */
void replay_feed(struct replay *replay, const struct record *record);

/* Lets the consumer catch up with all that is certain to be in order. */
void replay_catch_up(struct replay *replay);

/* For a source whose rounds do not overlap in time: delivers all that has been fed. */
void replay_settle(struct replay *replay);

/* Counts losses and unselected samples from zero again. */
void replay_reset_totals(struct replay *replay);

/* Delivers the rest, warns of what was left out, and frees the replay. */
struct error *replay_finish(struct replay *replay) MUST_CHECK;
