/*
 * Samples, added up by labels and stack. Everything is numbered in order of first appearance, which
 * does not depend on the number of threads. Within a profile, equal texts are equal pointers.
 */
#pragma once

#include "base/interner.h"
#include "profile/frame.h"
#include "profile/labels.h"
#include "profile/usage.h"

/* Events of one name are one event, in however many recordings. Dummy events are left out. */
struct profile_event {
    const char *name;
    bool is_clock;   /* its periods are nanoseconds */
    bool is_off_cpu; /* its periods are nanoseconds of waiting; `is_clock` is false */
    bool has_stacks;
    uint64_t frequency; /* 0 if it was sampled by period */
    /* Of the selected samples. */
    uint64_t samples;
    uint64_t period;
    /* Of the whole recording. */
    uint64_t unselected_samples;
    uint64_t lost;
    uint64_t throttles;
    uint64_t throttled_time;
};

struct profile_dso {
    enum code_kind kind;
    const char *path;     /* NULL for code outside all mappings */
    const char *name;     /* the last part of the path, or "[unknown]" */
    const char *build_id; /* in hex, or NULL */
};

struct profile_function {
    uint32_t dso;
    const char *name; /* NULL if it is unknown */
    /* The name, else "libc.so.6+0x1230" for a known start, else the likes of "[libc.so.6]". */
    const char *label;
    const char *linkage_name;
    const char *why_unknown;
    const char *cure;
};

/* One level of a stack. An inlined function has one of its own, before that of its caller. */
struct profile_location {
    uint32_t function;
    uint32_t line;           /* 0 unless lines were asked for and are known */
    const char *source_file; /* likewise NULL */
    uint64_t offset;         /* 0 unless offsets were asked for */
    bool inlined;
};

struct profile_stack {
    const uint32_t *locations; /* leaf first */
    uint32_t depth;            /* at least 1 */
};

/* No two have the same labels and stack. */
struct profile_entry {
    uint32_t labels;
    uint32_t stack;
    uint64_t samples;
    uint64_t period;
};

/* Time on the CPU, from the context switches of a recording that has an off-CPU event. */
struct profile_run {
    uint32_t labels; /* whose event is the off-CPU one */
    uint64_t time;
};

#define PROFILE_NOT_RECORDED UINT32_MAX

/* Time that `labels` spent in the run queue while `holder` had the CPU. */
struct profile_contention {
    uint32_t labels;
    uint32_t holder; /* labels with only what a cgroup gives, or PROFILE_NOT_RECORDED */
    uint64_t time;
};

/* A recording that was read, or all of an agent's directory. Times are on its samples' clock. */
struct profile_input {
    const char *path;
    const char *host; /* may be NULL */
    bool has_cgroups;
    bool has_namespaces;
    bool has_cpus;
    uint64_t first_time; /* of its selected samples; 0 if they have no times */
    uint64_t last_time;
    uint64_t unrecorded;        /* between those two, when an agent was not running */
    uint64_t wall_clock_offset; /* added to a time, it gives the Unix time; 0 if it is not known */
};

struct profile {
    VECTOR(struct profile_input) inputs;
    VECTOR(struct profile_event) events;
    VECTOR(struct labels) labels;
    VECTOR(struct profile_dso) dsos;
    VECTOR(struct profile_function) functions;
    VECTOR(struct profile_location) locations;
    VECTOR(struct profile_entry) entries;
    VECTOR(struct profile_run) runs; /* labels may repeat in these two */
    VECTOR(struct profile_contention) contentions;
    usage_series_list usage; /* of the selected cgroups, in the selected time */
    struct interner stacks;
    struct interner texts;
    uint64_t lost_task_records; /* after which some names may be missing */
};

/* What to keep apart. The less, the quicker and smaller. */
struct profile_detail {
    unsigned labels; /* enum label */
    bool stacks;     /* if not, a stack ends with the real function that was running */
    bool inlines;
    bool lines;
    bool offsets;
    uint64_t time_step; /* in nanoseconds; 0 for none */
    /* If it is set, the step doubles whenever the samples so far have lasted this many steps. */
    uint32_t max_time_steps;
};

void profile_free(struct profile *profile);
DEFINE_AUTO(profile, profile_free)

static inline struct profile_stack profile_stack_of(const struct profile *profile,
                                                    const struct profile_entry *entry)
{
    return (struct profile_stack){
        interner_key(&profile->stacks, entry->stack),
        (uint32_t)(interner_key_size(&profile->stacks, entry->stack) / sizeof(uint32_t)),
    };
}

static inline const struct profile_function *profile_function_at(const struct profile *profile,
                                                                 uint32_t location)
{
    return &profile->functions.items[profile->locations.items[location].function];
}

static inline uint64_t profile_input_duration(const struct profile_input *input)
{
    return input->last_time - input->first_time - input->unrecorded;
}

static inline bool profile_event_measures_cpu(const struct profile_event *event)
{
    return event->is_clock || (event->frequency && strstr(event->name, "cycles"));
}

/* The first event that has samples and measures the CPU, or else the first that has samples. */
uint32_t profile_main_event(const struct profile *profile);

/* The time from the first selected sample to the last, summed over the recordings. */
uint64_t profile_duration(const struct profile *profile);
