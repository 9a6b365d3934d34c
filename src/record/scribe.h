/* The thread that turns batches into rounds of the output: it unwinds, annotates and writes. */
#pragma once

#include "record/event_set.h"
#include "record/feed.h"
#include "record/handover.h"
#include "record/sampled_tasks.h"
#include "record/sink.h"
#include "record/stack_rewriter.h"
#include "record/wait_writer.h"

/* Set the fields of the first group, and leave the rest zero. */
struct scribe {
    struct handover *handover;
    const struct event_set *events; /* only the parts that no longer change */
    struct features *features;
    struct session *session;
    const annotator_list *annotators;
    struct sink *sink; /* may be NULL */
    struct stack_rewriter *rewriter;
    bool describes_sampled_tasks_only;
    struct wait_writer waits; /* its event may be NULL */

    bool writing; /* an output has begun, and not ended */
    struct error *failure;
    /* A round is written in this order, so that names precede the samples that need them. */
    struct buffer changes, notes, samples;
    VECTOR(struct annotated_frame) frames;
    struct sampled_tasks told;

    const struct feed_batch *batch; /* the one in hand, or NULL */
    size_t sites_filled;            /* of its new ones */
    uint64_t marked_at;             /* the time of the last batch whose round was marked as ended */
};

struct error *scribe_begin_output(struct scribe *scribe) MUST_CHECK;
/* The thread's body, given the scribe. It returns once the queue is closed. */
void *scribe_run(void *context);
/* Ends an output that is still open, and returns what went wrong. */
struct error *scribe_close(struct scribe *scribe) MUST_CHECK;
