/* Events as people name them, in perf's syntax. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "base/vector.h"

enum {
    MAX_EVENT_SPECS = 4096
};

struct event_spec {
    char *name; /* as perf would store it */
    /* What to count, the modifiers, and a period or frequency if the text gave one. */
    struct perf_event_attr attr;
    size_t leader;       /* the index of its group's leader; its own if it is in no group */
    bool levels_chosen;  /* by :u, :k or :h */
    bool most_precise;   /* :P asks for the highest precise_ip that opens */
    bool leader_samples; /* :S */
    bool weak_group;     /* :W lets a group that does not fit be counted apart */
    bool uncore;         /* its PMU counts for a whole package, never for a task */
    char *tracepoint;    /* "system:event", or NULL */
    int_vector cpus;     /* to which its PMU is bound; empty for all */
    char *unit;          /* may be NULL */
    double scale;
};

typedef VECTOR(struct event_spec) event_specs;

/* Appends the events of one -e. */
struct error *event_specs_parse(const char *text, event_specs *specs) MUST_CHECK;
struct event_sources;
struct error *event_specs_parse_from(struct event_sources *sources, const char *text,
                                     event_specs *specs) MUST_CHECK;
/* Appends cycles, or cpu-clock where there is no PMU. */
void event_specs_add_default(event_specs *specs);
void event_specs_free(event_specs *specs);

/* Whether it is sampled at every occurrence unless a period or a frequency is asked for. */
static inline bool event_spec_samples_each(const struct event_spec *spec)
{
    return spec->attr.type == PERF_TYPE_TRACEPOINT || spec->attr.type == PERF_TYPE_BREAKPOINT;
}

/* Keeps the event to user space, for a user who may not see the kernel, and names it so. */
void event_spec_restrict_to_user(struct event_spec *spec);

/* Appends perf's tracing data for the tracepoints among `specs`; nothing if there are none. */
struct buffer;
struct error *event_specs_tracing_data(const event_specs *specs, struct buffer *out) MUST_CHECK;
