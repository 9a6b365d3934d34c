/* EXTENSION_CGROUP_USAGE: what the kernel counted of cgroups (docs/file-format.md). */
#pragma once

#include "base/vector.h"
#include "format/extension.h"

enum usage_flag {
    USAGE_ACTIVE = 1 << 0, /* without it, all counts are 0 */
    USAGE_HAS_PRESSURE = 1 << 1,
    USAGE_SHARES_QUOTA = 1 << 2,
};

/* One cgroup, between two readings. Durations are in microseconds. */
struct usage_reading {
    uint64_t cgroup;
    uint64_t end; /* on the samples' clock, in nanoseconds */
    uint32_t length;
    uint32_t flags;
    uint32_t cpu_time;
    uint32_t pressure;
    uint32_t quota; /* in thousandths of a CPU */
    uint32_t periods;
    uint32_t throttled_periods;
    uint32_t throttled_time;
};

typedef VECTOR(struct usage_reading) usage_readings;

/* All have the same end and length. It makes as many records as they need. */
void usage_extension_encode(struct buffer *out, const usage_readings *readings);
/* Appends to `readings`. */
enum extension_outcome usage_extension_decode(struct extension extension, usage_readings *readings);
