/* The open events of a recording, and their rings. One thread at a time. */
#pragma once

#include "host/perf/ring.h"
#include "record/source/sample_source.h"

enum {
    LARGEST_TASK_RECORD = 4096 + 256 /* a path, and a LOST ahead of it */
};

struct open_event {
    int descriptor;
    int tid; /* -1 if it watches a CPU, and so dies when that goes offline */
    uint64_t id;
    const struct event *event; /* of the plan's kernel list */
};

struct cpu_events {
    int cpu;
    /* One for each role, so that a storm of switches crowds out nothing else. Any may be closed. */
    struct ring rings[ROLE_COUNT];
    VECTOR(struct open_event) events;
    uint64_t time_enabled; /* of an event that watches this CPU, when it was last checked */
    bool refused;          /* it came online, but its events could not be opened */
};

struct event_set {
    struct event_plan *plan;
    const struct target *target;
    VECTOR(struct cpu_events) cpus;
    id_index *ids;
    int poller;      /* an epoll descriptor of all rings */
    int task_poller; /* another, of those of task records; its data is for event_set_ring */
    bool started;    /* from then on, the stored events get no more ids */
    bool samples;    /* the events that sample the target have been enabled */
    u64_vector lost; /* by events that have been closed, for each stored event */
};

/* Lays out the source's plan, and opens its events, disabled. Close the set even if this fails. */
struct error *event_set_open(struct event_set *set, struct sample_source *source) MUST_CHECK;
void event_set_close(struct event_set *set);

/* Rings are numbered by CPU and then by role. Once the set is open, none moves or closes. */
static inline struct ring *event_set_ring(struct event_set *set, uint64_t number)
{
    return &set->cpus.items[number / ROLE_COUNT].rings[number % ROLE_COUNT];
}

/* Enables those that sample the target, or all the others; but not what an exec is to enable. */
void event_set_enable(struct event_set *set, bool sampling);
void event_set_stop(struct event_set *set);

/* Opens the events of CPUs that have come online. True, with a warning, if one ran unwatched. */
bool event_set_follow_hotplug(struct event_set *set);
/* Opens a wide target's events anew, after its cgroups have changed. */
void event_set_reopen(struct event_set *set);

/* As the source's hooks of these names. */
struct error *event_set_add_thread(struct event_set *set, int tid) MUST_CHECK;
void event_set_pause_off_cpu_stacks(struct event_set *set, int cpu, bool paused);
uint64_t event_set_read_count(const struct event_set *set, const struct event *event);
void event_set_add_losses(const struct event_set *set, u64_vector *lost);
