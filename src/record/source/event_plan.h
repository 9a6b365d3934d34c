/* The events of a recording: as the kernel is asked for them, and as they are stored. */
#pragma once

#include "format/event.h"
#include "host/perf/event_fit.h"
#include "host/perf/sampler.h"
#include "live/target.h"
#include "record/source/off_cpu_plan.h"
#include "record/source/sampling.h"

/* How the task records of the target are told from all that the tracker reports. */
enum task_scope {
    SCOPE_EVERYTHING,   /* the tracker sees the target alone */
    SCOPE_LISTED,       /* it also sees the siblings and children of the target's threads */
    SCOPE_TWO_TRACKERS, /* it sees the whole machine, and the inner tracker sees the target */
    SCOPE_DESCENDED, /* it sees the whole machine; the target is some processes and their forks */
};

/* In the order in which their rings are read. */
enum event_role {
    ROLE_INNER_TRACKER,  /* a copy of each task record from inside the target. It wakes the drain */
    ROLE_TRACKER,        /* brings the task records */
    ROLE_CGROUP_TRACKER, /* the cgroups and BPF programs that any task makes, if the tracker cannot
                          */
    ROLE_SAMPLED,        /* one that the user asked for */
    ROLE_SCHEDULER,      /* a tracepoint, for --off-cpu without a tap */
    ROLE_OFF_CPU_STACKS, /* the target's, as it leaves the CPU; and then as it wakes a thread */
    ROLE_TAPPED_WAKERS,  /* takes over the latter, in the same ring, where there is a tap */
    ROLE_MESSAGES,       /* brings what the runtimes' programs send, in the ring of their sample */
    ROLE_COUNT,
};

struct planned_event {
    enum event_role role;
    enum event_role ring;   /* the role whose ring it writes to */
    struct event *stored;   /* that stands for it in the output */
    enum scheduler_act act; /* with ROLE_SCHEDULER */
};

/* Once the recording has begun, only the drain's map from ids to `kernel` events changes. */
struct event_plan {
    const struct sampling_options *options;
    struct perf_rights rights;
    event_specs specs;
    struct stack_plan stacks;
    struct off_cpu_plan off_cpu_plan;
    uint64_t task_ring_size;
    uint64_t most_samples; /* a second, on all CPUs; a guess if the events have periods */
    enum task_scope scope;
    struct sampler *sampler;       /* may be NULL */
    struct sampler *filter;        /* the same with SCOPE_DESCENDED; else NULL */
    bool reads_runtimes;           /* through the sampler */
    bool sends_stacks;             /* likewise; the sampled events then copy none themselves */
    struct error *why_no_runtimes; /* NULL unless the sampler cannot read tasks' memory */
    bool watches_cpus;             /* the sampled events and the tracker are not tasks' own */
    bool watches_whole_cpus;       /* the kernel has no event for just the target's cgroups */
    bool sees_neighbours;          /* of a target of cgroups, whose samples have to be left out */
    bool tracks_cgroups;
    bool tracks_namespaces;
    bool samples_kernel;
    bool maps_data; /* mappings that hold no code are recorded too */

    /* A stored event has the index of the kernel's. The first are the specs, and the tracker's is
     * last. */
    struct event_list kernel;
    struct event_list stored;
    VECTOR(struct planned_event) planned; /* for each of the kernel's */
    const struct event
        *with_role[ROLE_COUNT]; /* the first of the kernel's; NULL if there is none */
};

/* What events are fitted to. A script can make it up. */
struct event_host {
    struct perf_rights rights;
    const struct event_trials *trials;
    const char *pmu_folder; /* NULL for this machine's */
};

/* `plan` starts zeroed, and is freed even if this fails. It warns of what has to be left out. */
struct error *event_plan_make(struct event_plan *plan, const struct sampling_options *options,
                              const struct target *target, struct event_host host) MUST_CHECK;
/* Where the options and the kernel allow, has BPF read each sample's stack and runtime frames. */
void event_plan_read_in_kernel(struct event_plan *plan);
void event_plan_free(struct event_plan *plan);

/*
 * Sizes the rings of so many CPUs to fit `lock_limit` bytes in all, and makes the two lists, with
 * no ids yet. It may be called again with a lower limit.
 */
struct error *event_plan_lay_out(struct event_plan *plan, const struct target *target,
                                 size_t cpu_count, uint64_t lock_limit) MUST_CHECK;
void event_plan_forget_layout(struct event_plan *plan);
/* The spec's attr, with its frequency or period settled. */
struct perf_event_attr event_plan_paced_attr(const struct event_plan *plan,
                                             const struct target *target,
                                             const struct event_spec *spec);

/* Whether the tracker also tells of processes that are not the target's. */
static inline bool event_plan_tracks_strangers(const struct event_plan *plan)
{
    return plan->scope == SCOPE_TWO_TRACKERS || plan->scope == SCOPE_DESCENDED;
}

/* These take one of the kernel's events. */
static inline enum event_role event_plan_role(const struct event_plan *plan,
                                              const struct event *event)
{
    return plan->planned.items[event->index].role;
}

static inline enum event_role event_plan_ring(const struct event_plan *plan,
                                              const struct event *event)
{
    return plan->planned.items[event->index].ring;
}

static inline struct event *event_plan_stored(const struct event_plan *plan,
                                              const struct event *event)
{
    return plan->planned.items[event->index].stored;
}

/* Whether its records are for the off-CPU watch, and never stored as they are. */
static inline bool event_role_is_off_cpu(enum event_role role)
{
    return role == ROLE_SCHEDULER || role == ROLE_OFF_CPU_STACKS || role == ROLE_TAPPED_WAKERS;
}
