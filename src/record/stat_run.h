/* A live `stat`: it opens the counters that suit the request, and reports rounds of counts. */
#pragma once

#include "format/stat_counts.h"
#include "record/live_run.h"

struct stat_options {
    struct target_options target;
    text_vector events;   /* each as for -e */
    text_vector subtrees; /* of --for-each-cgroup */
    enum stat_grouping grouping;
    bool per_cpu;
    uint64_t interval; /* in nanoseconds, or 0 */
    uint64_t duration; /* the same */
};

struct stat_listener {
    /* Once the counters are open, and before the command runs. */
    struct error *(*begin)(void *context, const struct stat_counts *counts);
    /* After each interval, and at the end. */
    struct error *(*round)(void *context, const struct stat_counts *counts);
    void *context;
    bool needs_standard_output; /* so the command's goes to standard error */
};

/*
 * It completes `options` with what they imply. `counts` starts empty and is the caller's to free.
 * `exit_status` is the command's, if there is one.
 */
struct error *stat_run(struct stat_options *options, char **command,
                       const struct stat_listener *listener, struct stat_counts *counts,
                       int *exit_status) MUST_CHECK;
