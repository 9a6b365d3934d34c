/* The events of a recording: as the kernel is asked for them, and as they are stored. */
#pragma once

#include "format/event.h"
#include "host/event_spec.h"
#include "record/off_cpu_plan.h"
#include "record/sampling.h"
#include "record/target.h"

/* How the task records of the target are told from all that the tracker reports. */
enum task_scope {
    SCOPE_EVERYTHING, /* the tracker sees the target alone */
    SCOPE_LISTED,     /* it also sees the siblings and children of the target's threads */
    SCOPE_WITNESSED,  /* it sees the whole machine, and the witness sees the target */
};

/* Once the recording has begun, only the drain's map from ids to `kernel` events changes. */
struct event_plan {
    const struct sampling_options *options;
    struct perf_rights rights;
    event_specs specs;
    struct stack_plan stacks;
    struct off_cpu_plan waits;
    uint64_t task_ring_size;
    enum task_scope scope;
    bool tracks_cgroups;
    bool tracks_namespaces;
    bool samples_kernel;
    bool maps_data;     /* mappings that hold no code are recorded too */
    bool counts_losses; /* the kernel has PERF_FORMAT_LOST */

    /* Both lists start with one event for each spec, then any off-CPU event, and the tracker. */
    struct event_list kernel;
    struct event_list stored;

    /* These count nothing. They are in `kernel`, and the last two may be NULL. */
    const struct event *tracker; /* brings the task records */
    const struct event *witness; /* a copy of those that were made inside the target */
    const struct event *lookout; /* the cgroups and BPF programs that any task makes */

    /* With --off-cpu, and else NULL. These are in `kernel` too. */
    const struct event *off_cpu;   /* the target's stacks as it leaves the CPU */
    const struct event *scheduler; /* the first of the last events, one for each scheduler_act */
};

/* `plan` starts zeroed, and is freed even if this fails. It warns of what has to be left out. */
struct error *event_plan_make(struct event_plan *plan, const struct sampling_options *options,
                              const struct target *target) MUST_CHECK;
void event_plan_free(struct event_plan *plan);

/*
 * Sizes the rings of so many CPUs to fit `lock_limit` bytes in all, and makes the two lists, with
 * no ids yet. It may be called again with a lower limit.
 */
struct error *event_plan_lay_out(struct event_plan *plan, const struct target *target,
                                 size_t cpu_count, uint64_t lock_limit) MUST_CHECK;

static inline bool event_plan_is_sampled(const struct event_plan *plan, const struct event *event)
{
    return event->index < plan->specs.count;
}

/* Whether it is opened wherever the target is sampled. */
static inline bool event_plan_samples_target(const struct event_plan *plan,
                                             const struct event *event)
{
    return event->index < plan->tracker->index;
}

/* Whether its records are for the off-CPU watch, and never stored as they are. */
static inline bool event_plan_is_for_waits(const struct event_plan *plan, const struct event *event)
{
    return plan->off_cpu && (event == plan->off_cpu || event->index >= plan->scheduler->index);
}

/* The stored event that stands for one of the kernel's. */
static inline struct event *event_plan_stored(const struct event_plan *plan,
                                              const struct event *event)
{
    return plan->stored.events.items[MIN(event->index, plan->tracker->index)];
}
