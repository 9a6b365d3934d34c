/*
 * What the kernel has counted of a cgroup's use of the CPU, with the cpu controller on v1 or v2.
 * Paths are those of the perf_event hierarchy. Times are in nanoseconds, and counts run from the
 * cgroup's creation. Each call reads a few small files and holds nothing. Any thread may call.
 */
#pragma once

#include "host/cgroupfs.h"

enum {
    CGROUP_QUOTA_LIMIT = 4
};

struct cgroup_quota {
    uint64_t id;    /* of the cgroup that has it, in the cpu controller's hierarchy */
    bool inherited; /* that is not the cgroup asked about, so others may share the quota */
    uint64_t time;  /* that it allows in each period */
    uint64_t period;
    uint64_t periods; /* in which something wanted to run */
    uint64_t throttled_periods;
    uint64_t throttled_time; /* summed over the CPUs */
};

/* All that bind one cgroup, the nearest first. */
struct cgroup_quotas {
    struct cgroup_quota items[CGROUP_QUOTA_LIMIT];
    size_t count;
};

/* The time in which some, or all, of the cgroup's runnable tasks waited for a CPU. */
struct cgroup_pressure {
    uint64_t some;
    uint64_t full;
};

struct cgroup_usage;

/* `cgroupfs` outlives it. A controller that is not mounted gives no readings. */
struct cgroup_usage *cgroup_usage_open(const struct cgroupfs *cgroupfs) NEVER_NULL;
void cgroup_usage_close(struct cgroup_usage *usage);
DEFINE_AUTO(cgroup_usage, cgroup_usage_close)

/*
 * Where the cpu controller has a hierarchy of its own, one of the cgroup's threads tells its place
 * there; without threads, the same path is tried. False if that place is not known.
 */
bool cgroup_usage_quotas(const struct cgroup_usage *usage, const char *path,
                         struct cgroup_quotas *quotas) MUST_CHECK;

/*
 * The quota that throttled in the largest share of its periods between two readings, or else the
 * tightest, with its counts less those of `before`. Zeroed if there is no quota.
 */
struct cgroup_quota cgroup_quotas_binding(const struct cgroup_quotas *before,
                                          const struct cgroup_quotas *after);

/* A thread's path in the cpu controller's hierarchy, for the caller to free; NULL if not known. */
char *cgroup_usage_place_of_task(const struct cgroup_usage *usage, int tid) MUST_CHECK;
/* The quota of that place itself, zeroed if it has none. False if the place is not there. */
bool cgroup_usage_own_quota(const struct cgroup_usage *usage, const char *place,
                            struct cgroup_quota *quota) MUST_CHECK;

/* Holds one cgroup's files open, for whoever reads many cgroups often. One thread at a time. */
struct cgroup_meter;

/* NULL if the cgroup has gone, or the kernel keeps no count of its CPU time. */
struct cgroup_meter *cgroup_meter_open(const struct cgroup_usage *usage, const char *path)
    MUST_CHECK;
void cgroup_meter_close(struct cgroup_meter *meter);

/* Both take in the cgroups below. False once the cgroup has gone, even if another has its path. */
bool cgroup_meter_cpu_time(const struct cgroup_meter *meter, uint64_t *time) MUST_CHECK;
bool cgroup_meter_pressure(const struct cgroup_meter *meter, struct cgroup_pressure *pressure)
    MUST_CHECK;
/* Unless it is told to `search`, it reads only the counts of the quotas that it last found. */
const struct cgroup_quotas *cgroup_meter_quotas(struct cgroup_meter *meter, bool search);
