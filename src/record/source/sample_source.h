/* Where a recorder's records come from. One thread at a time, but any may call `wake`. */
#pragma once

#include "format/target_records.h"
#include "record/source/event_plan.h"
#include "record/source/floods.h"

struct sample_source;

struct source_visitor {
    /* A record of one of the plan's kernel events. Its bytes last until this returns. */
    void (*take)(void *context, const void *record);
    /* What would have followed the last record may have been lost, up to `time`. */
    void (*overflowed)(void *context, uint64_t time);
    /* The same for the tracker's, without which no mapping is certain. `since` may be left 0. */
    void (*missed_tasks)(void *context, struct time_span gap);
    void (*passed_over)(void *context, const struct flood *flood);
    void *context;
};

struct source_hooks {
    /* Task records begin first, so that what exists can be described with no gap. */
    void (*start_tracking)(struct sample_source *source);
    void (*start_sampling)(struct sample_source *source);
    void (*stop_sampling)(struct sample_source *source);

    /* Until it is worth a pull, which gives true, or until a `wake` or the timeout. */
    bool (*wait)(struct sample_source *source, uint64_t timeout);
    void (*wake)(struct sample_source *source);
    /* One pass over what has arrived. Whatever caused a record comes by the next pass. */
    void (*pull)(struct sample_source *source, bool tasks_only,
                 const struct source_visitor *visitor);
    /* Adds, for each stored event, the records that there has been no room for so far. */
    void (*add_losses)(const struct sample_source *source, u64_vector *lost);
    /* No task record, lost or not, is about that id after this time. UINT64_MAX if it is unknown.
     */
    uint64_t (*last_change)(const struct sample_source *source, int32_t id);
    /* Called often, to take up CPUs and cgroups that have returned. True if some went unwatched. */
    bool (*follow_target)(struct sample_source *source);
    void (*close)(struct sample_source *source);

    /* With tasks' own events: a clock's count, and events for a thread of -p that has none. */
    uint64_t (*read_count)(const struct sample_source *source, const struct event *event);
    struct error *(*add_thread)(struct sample_source *source, int tid);
    /* With --off-cpu. */
    void (*pause_off_cpu_stacks)(struct sample_source *source, int cpu, bool paused);
};

/* Each kind embeds this, lays out the plan and gives each of its events an id. */
struct sample_source {
    const struct source_hooks *hooks;
    struct target *target;
    struct event_plan plan;
    id_index ids; /* of the stored events */
    int highest_cpu;
};

/* The kernel's perf events, disabled. The arguments outlive it. Close it even if this fails. */
struct error *perf_source_open(const struct sampling_options *options, struct target *target,
                               struct sample_source **opened) MUST_CHECK;
