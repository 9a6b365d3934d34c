/*
 * An enricher watches a recording being made, and adds what will not be there to look up later:
 * the names of functions, of JIT code and of containers. It appends whole records to `out`. Any
 * hook may be NULL. Enrichers see only what concerns the target.
 */
#pragma once

#include "engine/session/session.h"
#include "runtime/payload_reader.h"

/* A sample as it will be stored, with its frames in place of its callchain. */
struct unwound_sample {
    const struct sample *sample;
    const struct task_view *task;
    struct cgroup *cgroup; /* NULL if cgroups are not tracked */
    /*
     * The addresses that a reader will look up: the ip, then the callchain's. A place in a file may
     * be left out if this output has been shown it, and the frame before is in the same mapping.
     */
    const struct unwound_frame {
        const struct mapping *mapping; /* NULL if nothing is mapped there */
        uint64_t address;              /* less one if it is a return address */
    } * frames;
    size_t frame_count;
    bool is_wait; /* of --off-cpu. It may have no stack, and may be shown again */
};

struct enricher;

struct enricher_hooks {
    /*
     * On the thread that drains the rings, for each task record, real or synthesized, as soon as it
     * is seen and so out of order. It must not parse files or wait for long. What it appends is
     * applied to the session, and written, ahead of the record.
     */
    void (*drained)(struct enricher *enricher, const struct task_event *event, struct buffer *out);
    /* On that thread, if it is held up: an exec or a mapping to come. It may be within `drained`.
     */
    void (*foreseen)(struct enricher *enricher, const struct task_event *event);
    /* On that thread too: a description that a runtime's BPF program has sent. */
    void (*described)(struct enricher *enricher, struct sample_bytes message);
    /* Once, on that thread, when all that existed has been drained. It may wait a little. */
    void (*sampling_starts)(struct enricher *enricher, struct buffer *out);

    /*
     * The rest run on the thread that unwinds, in time order. What they append is only written,
     * ahead of the round's samples.
     */

    /* It may read processes, so it may be cut short, and called again within a round. */
    void (*round_begins)(struct enricher *enricher);
    /* Once the session has applied it, which is ahead of all of the round's samples. */
    void (*applied)(struct enricher *enricher, const struct task_event *event, struct buffer *out);
    /* Again, in its turn among the samples. The session is by then at the end of the round. */
    void (*reached)(struct enricher *enricher, const struct task_event *event, struct buffer *out);
    void (*sampled)(struct enricher *enricher, const struct unwound_sample *sample,
                    struct buffer *out);
    /* Several times a second, even with no samples, and with `last` before an output ends. */
    void (*round_ended)(struct enricher *enricher, bool last, struct buffer *out);
    /* Once, ahead of the end of the last output's last round. */
    void (*recording_ended)(struct enricher *enricher, struct buffer *out);
    /* A new output begins, which must stand alone: nothing counts as written any more. */
    void (*output_restarted)(struct enricher *enricher, struct buffer *out);

    /* After the drain has stopped, and before the session is freed. */
    void (*destroy)(struct enricher *enricher);
};

/* Each kind embeds this, and finds itself with container_of(). */
struct enricher {
    const struct enricher_hooks *hooks;
};

typedef VECTOR(struct enricher *) enricher_list;

/* Calls the hook of each enricher that has it. */
#define enrichers_call(list, hook, ...)                               \
    do {                                                              \
        vector_for_each(enricher_, list) {                            \
            if ((*enricher_)->hooks->hook)                            \
                (*enricher_)->hooks->hook(*enricher_, ##__VA_ARGS__); \
        }                                                             \
    } while (0)

/* It outlives the enrichers. Sample times are on CLOCK_MONOTONIC. */
struct enricher_context {
    struct session *session;
    struct shares *shares;
    struct held_files *files;      /* the module table's */
    const struct sampler *sampler; /* NULL unless it may run the runtimes' programs */
    const struct error *why_no_sampler;
    const struct scheduler_tap *tap; /* may be NULL; it runs them for wakers */
    char *const *command;            /* that is about to be run; may be NULL */
    /* The runtimes' enricher sets these two, if there is one. */
    struct runtime_processes *runtimes;
    struct descriptions *descriptions;
    struct features *features; /* the session's, to add to on the thread that unwinds */
    /* For `drained`: whether what was mapped at `since` is known to have stayed so until then. */
    bool (*mapping_lasted)(void *drain, const struct mmap_record *map, uint64_t since,
                           uint64_t until);
    void *drain;
    const char *host_root;                  /* where the host's files are; NULL to find out */
    const text_vector *runtime_directories; /* moved data roots of container runtimes */
    const uint64_t *newest_old_cgroup;      /* by the first record, the highest id from before it */
    bool reads_memory;                      /* of the target's processes */
    bool writes_stream;
    bool without_source;
    bool stores_code;
};

struct enricher *name_enricher_new(const struct enricher_context *context) MUST_CHECK;
struct enricher *runtime_enricher_new(struct enricher_context *context) MUST_CHECK;
struct enricher *jit_enricher_new(const struct enricher_context *context) MUST_CHECK;
struct enricher *container_enricher_new(const struct enricher_context *context) MUST_CHECK;
/* NULL without cgroups. */
struct enricher *usage_enricher_new(const struct enricher_context *context) MUST_CHECK;
