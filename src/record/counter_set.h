/* Counting as perf does it: the kernel keeps a counter for each event, in each place. */
#pragma once

#include "format/stat_counts.h"
#include "host/event_spec.h"
#include "record/target.h"

/* A zeroed one may be closed. */
struct counter_set {
    VECTOR(struct counter) counters;
    bool starts_at_exec;
};

/* Whether the limit on open files leaves room for it. */
bool counter_set_fits(const event_specs *specs, const struct target *target);

/* `counts` has an event for each spec, and gets a source for each place. It outlives the set. */
struct error *counter_set_open(struct counter_set *set, const event_specs *specs,
                               const struct target *target, struct stat_counts *counts) MUST_CHECK;
void counter_set_close(struct counter_set *set);

void counter_set_start(const struct counter_set *set);
void counter_set_stop(const struct counter_set *set);
/* Moves the running counters of the target's renewed cgroups to the new ones. Counts carry on. */
struct error *counter_set_renew(struct counter_set *set, const event_specs *specs,
                                const struct target *target, struct stat_counts *counts) MUST_CHECK;
/* Brings the sources' counts up to date. */
void counter_set_read(const struct counter_set *set);
