/* The thread that turns batches into rounds of the output: it has them unwound, and enriches them.
 */
#pragma once

#include "record/output/handover.h"
#include "record/output/lane_set.h"
#include "record/output/off_cpu_writer.h"
#include "record/output/sampled_tasks.h"
#include "record/output/sink.h"
#include "record/source/sample_source.h"

/* A record of the batch in hand. */
struct round_step {
    const uint8_t *bytes;
    const struct event *event; /* NULL for an extension */
    struct lane *lane;         /* for a sample, which is its next job */
};

/* Set the fields of the first group, and leave the rest zero. */
struct round_builder {
    struct handover *handover;
    const struct sample_source *source; /* only the parts that no longer change */
    struct features *features;
    struct session *session;
    const enricher_list *enrichers;
    struct sink *sink; /* may be NULL */
    struct lane_set lanes;
    bool describes_sampled_tasks_only;
    struct off_cpu_writer waits; /* its event may be NULL */

    bool writing; /* an output has begun, and not ended */
    uint64_t output_number;
    struct error *failure;
    /* A round is written in this order, so that names precede the samples that need them. */
    struct buffer changes, notes, samples;
    struct frame_lister wait_lister;
    struct sampled_tasks told;

    struct record_batch *batch; /* the one in hand, or NULL */
    VECTOR(struct round_step) steps;
    bool is_dealt;       /* all of its samples are with the lanes */
    size_t sites_filled; /* of its new ones */
    uint64_t marked_at;  /* the time of the last batch whose round was marked as ended */
    uint64_t written_at;
    uint64_t watch_told_at; /* the time of the last batch that said how long was watched */
};

struct error *round_builder_begin_output(struct round_builder *rounds) MUST_CHECK;
/* The thread's body, given the rounds. It returns once the queue is closed. */
void *round_builder_run(void *context);
/* Ends an output that is still open, and returns what went wrong. */
struct error *round_builder_close(struct round_builder *rounds) MUST_CHECK;
