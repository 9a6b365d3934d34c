/*
 * An annotator watches a recording being made, and adds what will not be there to look up later:
 * the names of functions, of JIT code and of containers. It appends whole records to `out`. Any
 * hook may be NULL. Annotators see only what concerns the target.
 */
#pragma once

#include "engine/session.h"

/* A sample as it will be stored, so with its stack unwound. */
struct annotated_sample {
    const struct sample *sample;
    const struct task_view *task;
    struct cgroup *cgroup; /* NULL if cgroups are not tracked */
    /* Every address that a reader will look up: the ip, then the callchain's. */
    const struct annotated_frame {
        const struct mapping *mapping; /* NULL if nothing is mapped there */
        uint64_t address;              /* less one if it is a return address */
    } * frames;
    size_t frame_count;
};

struct annotator;

struct annotator_hooks {
    /*
     * On the thread that drains the rings, for each task record, real or synthesized, as soon as it
     * is seen and so out of order. It must not parse files or wait for long. What it appends is
     * applied to the session, and written, ahead of the record.
     */
    void (*drained)(struct annotator *annotator, const struct record *record,
                    const struct stamp *stamp, struct buffer *out);

    /*
     * The rest run on the thread that writes, in time order. What they append is only written,
     * ahead of the round's samples.
     */

    /* A kernel record other than a sample, once the session has applied it. */
    void (*applied)(struct annotator *annotator, const struct record *record, uint64_t time,
                    struct buffer *out);
    void (*sampled)(struct annotator *annotator, const struct annotated_sample *sample,
                    struct buffer *out);
    /* Several times a second, even with no samples, and with `last` before an output ends. */
    void (*round_ended)(struct annotator *annotator, bool last, struct buffer *out);
    /* A new output begins, which must stand alone: nothing counts as written any more. */
    void (*output_restarted)(struct annotator *annotator, struct buffer *out);

    /* After the drain has stopped, and before the session is freed. */
    void (*destroy)(struct annotator *annotator);
};

/* Each kind embeds this, and finds itself with container_of(). */
struct annotator {
    const struct annotator_hooks *hooks;
};

/* It outlives the annotators. Sample times are on CLOCK_MONOTONIC. */
struct annotator_context {
    struct session *session;
    struct features *features;              /* the session's, to add to on the thread that writes */
    const char *host_root;                  /* where the host's files are; NULL to find out */
    const text_vector *runtime_directories; /* moved data roots of container runtimes */
};

struct annotator *name_annotator_new(const struct annotator_context *context) MUST_CHECK;
struct annotator *jit_annotator_new(const struct annotator_context *context) MUST_CHECK;
struct annotator *container_annotator_new(const struct annotator_context *context) MUST_CHECK;
struct annotator *usage_annotator_new(void) MUST_CHECK; /* NULL without cgroups */
