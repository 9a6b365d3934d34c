/* Which samples to read. Values of one selector widen the choice, and selectors narrow it. */
#pragma once

#include "base/error.h"
#include "base/namespace.h"
#include "base/vector.h"

struct namespace_selector {
    enum namespace_type type;
    struct namespace_id id; /* with device 0, any device */
};

enum {
    TIME_RANGE_WHOLE = 1000000000
};

/* Both ends count. */
struct time_range {
    uint64_t from;
    uint64_t to;
    bool relative; /* the ends are parts of TIME_RANGE_WHOLE, the whole recording */
};

typedef VECTOR(struct namespace_selector) namespace_selectors;
typedef VECTOR(struct time_range) time_ranges;

/* What the values of --container have turned out to be. */
struct container_values {
    text_vector names;
    text_vector prefixes; /* of ids */
};

/* Zeroed, it selects everything. */
struct selection {
    text_vector cgroups; /* each with a slash first, and none last */
    text_vector containers;
    text_vector pods;
    text_vector workloads;
    namespace_selectors namespaces;
    int_vector pids;
    int_vector tids;
    text_vector comms;
    int_vector cpus;
    text_vector dsos;
    text_vector symbols;
    time_ranges times;
    text_vector since, until; /* as typed, and the last counts; a read request has their meaning */
};

/* "TYPE:[DEVICE/]INODE", also as "net:[4026531840]". */
struct error *namespace_selector_parse(const char *text, struct namespace_selector *selector)
    MUST_CHECK;
/* perf's "A,B", "10%/2" and "0%-10%"; several may follow one another. */
struct error *time_ranges_parse(const char *text, time_ranges *ranges) MUST_CHECK;
void container_values_free(struct container_values *values);
