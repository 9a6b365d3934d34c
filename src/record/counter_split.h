/*
 * Counting for any number of cgroups with one group of counters on each CPU. The kernel reports the
 * group's values whenever a cgroup leaves the CPU, and what they grew by is that cgroup's. A task
 * can change its cgroup without leaving, so a timer reports them in between.
 */
#pragma once

#include "base/clock.h"
#include "host/event_spec.h"
#include "record/counter_ledger.h"

/* How often counter_split_drain() wants to be called. */
#define COUNTER_SPLIT_DRAIN_INTERVAL (10 * NS_PER_MS)

struct counter_split;

/* `counts` has an event for each spec. All arguments outlive the result. */
struct error *counter_split_open(const event_specs *specs, const struct target *target,
                                 struct stat_counts *counts, struct counter_ledger *ledger,
                                 struct counter_split **split) MUST_CHECK;
void counter_split_close(struct counter_split *split);

void counter_split_start(struct counter_split *split);
/* Enters what has been reported into the ledger. */
void counter_split_drain(struct counter_split *split);
/* Whether the cgroup that the counters watch has been removed and made again. */
bool counter_split_is_stale(const struct counter_split *split);
/* Moves the running counters to the new one. After a failure nothing is counted. */
struct error *counter_split_renew(struct counter_split *split) MUST_CHECK;
/* Drains for the last time, and warns of anything that was lost. */
struct error *counter_split_stop(struct counter_split *split) MUST_CHECK;
