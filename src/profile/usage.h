/* What the kernel counted of each cgroup, second by second. An agent's windows have it. */
#pragma once

#include "base/vector.h"

/* About a second of one cgroup and all below it. Durations are in microseconds. */
struct usage_second {
    uint64_t time; /* of its start, in nanoseconds since 1970 */
    uint32_t length;
    uint32_t cpu_time;
    uint32_t quota;   /* in thousandths of a CPU; 0 if there is none */
    uint32_t periods; /* of the quota, in which something wanted to run */
    uint32_t throttled_periods;
    uint32_t throttled_time; /* summed over the CPUs */
    uint32_t pressure;       /* in which some task waited for a CPU */
};

/* A cgroup that was removed and made again under the same path and name is still one. */
struct usage_series {
    /* The profile's texts, as in its labels. All but the cgroup may be NULL. */
    const char *host;
    const char *cgroup;
    const char *container;
    const char *pod;
    bool is_parent;    /* no container, and there are series below it, which its counts take in */
    bool shares_quota; /* the quota and the throttling are those of a cgroup above it */
    bool has_pressure;
    uint64_t watched;                    /* microseconds, idle ones included */
    VECTOR(struct usage_second) seconds; /* by time; the idle ones are left out */
};

typedef VECTOR(struct usage_series) usage_series_list;

static inline double usage_second_cpus(const struct usage_second *second)
{
    return second->length ? (double)second->cpu_time / second->length : 0;
}

/* The share of the quota's periods in which it ran out, from 0 to 1. */
static inline double usage_second_throttled(const struct usage_second *second)
{
    return second->periods ? (double)second->throttled_periods / second->periods : 0;
}

/* From 0 to 1. */
static inline double usage_second_pressure(const struct usage_second *second)
{
    return second->pressure < second->length ? (double)second->pressure / second->length : 1;
}

/* Shares are from 0 to 1, and times in seconds. */
struct usage_summary {
    double cpus; /* on average */
    double cpu_time;
    double quota; /* in CPUs, as it last was; 0 if there is none */
    double throttled;
    double throttled_time;
    double pressure;
    /* The worst second by each measure; NULL if that measure is 0 throughout. */
    const struct usage_second *busiest, *most_throttled, *most_pressed;
};

struct usage_summary usage_summarize(const struct usage_series *series);

/* Sorts the seconds, marks the parents, and puts the series that used the most CPU first. */
void usage_finish(usage_series_list *list);
void usage_free(usage_series_list *list);
