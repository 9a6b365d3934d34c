/* The open events of a recording, and their rings. One thread at a time. */
#pragma once

#include "format/target_records.h"
#include "host/ring.h"
#include "record/event_plan.h"

struct open_event {
    int descriptor;
    int tid; /* -1 if it watches a CPU, and so dies when that goes offline */
    uint64_t id;
    const struct event *event; /* of the plan's kernel list */
};

struct cpu_events {
    int cpu;
    struct ring tasks;
    /* These are closed on a CPU that is not the target's, and the second without a witness. */
    struct ring samples;
    struct ring witnessed;
    /* With --off-cpu. They are apart, so that a storm of switches crowds out nothing else. */
    struct ring scheduler;
    struct ring wait_stacks;
    VECTOR(struct open_event) events;
    uint64_t time_enabled; /* of an event that watches this CPU, when it was last checked */
    bool refused;          /* it came online, but its events could not be opened */
};

struct event_set {
    struct event_plan *plan;
    const struct target *target;
    VECTOR(struct cpu_events) cpus;
    int poller;        /* an epoll descriptor of all rings */
    id_index ids;      /* of the stored events */
    bool started;      /* from then on, the stored events get no more ids */
    bool missed_tasks; /* a CPU ran unwatched; for the caller to clear */
    u64_vector lost;   /* by events that have been closed, for each stored event */
};

/* Lays out the plan, and opens its events, disabled. Close the set even if this fails. */
struct error *event_set_open(struct event_set *set, struct event_plan *plan,
                             const struct target *target) MUST_CHECK;
void event_set_close(struct event_set *set);

/* For a thread of -p that was started before its parent had events to pass on. */
struct error *event_set_add_thread(struct event_set *set, int tid) MUST_CHECK;

/* Both leave alone what an exec is to enable. */
void event_set_start_tracking(struct event_set *set);
void event_set_start_sampling(struct event_set *set);
void event_set_stop(struct event_set *set);
/* Stops or resumes the off-CPU event on one CPU. */
void event_set_pause_wait_stacks(struct event_set *set, int cpu, bool paused);

/* Opens the events of CPUs that have come online, and warns of the gap. */
void event_set_follow_hotplug(struct event_set *set);

/* Opens a wide target's events anew, after its cgroups have changed. */
void event_set_reopen(struct event_set *set);

/* Sets `lost` to the kernel's counts so far, for each stored event, if the plan counts losses. */
void event_set_count_losses(const struct event_set *set, u64_vector *lost);
