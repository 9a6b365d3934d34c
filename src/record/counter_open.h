/* Opening one of the user's events for counting. */
#pragma once

#include "format/stat_counts.h"
#include "host/event_spec.h"
#include "host/perf_event.h"

/* The spec's attr, without what only sampling uses. */
struct perf_event_attr counter_attr(const struct event_spec *spec);

/* Whether its PMU can count on this CPU, which may be -1. */
bool counter_fits_cpu(const struct event_spec *spec, int cpu);

/*
 * Leaves -1 in `descriptor`, and gives no error, if this machine does not support the event or if
 * the thread has gone. `event` is marked as supported once it has been opened.
 */
struct error *counter_open(const struct perf_event_attr *attr, const struct perf_event_place *place,
                           struct stat_event *event, int *descriptor) MUST_CHECK;

/* An event of our own, whose failure is always an error. It is appended to `descriptors`. */
struct error *counter_open_helper(const struct perf_event_attr *attr,
                                  const struct perf_event_place *place, int_vector *descriptors)
    MUST_CHECK;

/* An attr for a software event, such as PERF_COUNT_SW_DUMMY. */
struct perf_event_attr counter_software_attr(uint64_t config);

void counter_close_all(int_vector *descriptors);
