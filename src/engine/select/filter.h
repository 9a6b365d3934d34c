/* Applies a selection, and remembers enough to say which selector matched nothing. */
#pragma once

#include "base/time_spans.h"
#include "engine/session/session.h"
#include "profile/frame.h"
#include "profile/selection.h"

struct filter;

/* `selection` outlives it. */
struct filter *filter_new(const struct selection *selection) NEVER_NULL;
/* Before the first recording: these values of --container are names, and choose by no id. */
void filter_set_names(struct filter *filter, const text_vector *names);
/* Adds what it has found. False if a value chose by an id, and only later was seen to be a name. */
bool filter_add_container_values(const struct filter *filter, struct container_values *values);
/* Before the first recording: also cuts by the wall clock. */
void filter_set_span(struct filter *filter, struct time_span span);
void filter_free(struct filter *filter);
DEFINE_AUTO(filter, filter_free)

/* Whether what it admits and says is the same in whatever order recordings come. */
bool filter_can_fork(const struct filter *filter);
/* For one recording, whose names all come first, on any thread. */
struct filter *filter_fork(struct filter *whole) NEVER_NULL;
/* Frees a fork. One thread at a time. */
void filter_join(struct filter *fork);

/* Before each file, and each directory of windows. */
void filter_begin_input(struct filter *filter);
/* Before the first sample of each recording. Percentages of time are of `whole`. */
struct error *filter_begin(struct filter *filter, const struct session *session,
                           struct time_span whole) MUST_CHECK;

/* By the span alone. A sample outside it counts for nothing, as if it had not been recorded. */
bool filter_admits_moment(struct filter *filter, uint64_t time);
/* By all but the dso and the symbol. One thread calls it. `cgroup` may be NULL. */
bool filter_admits_sample(struct filter *filter, const struct stamp *stamp,
                          const struct task_view *task, const struct cgroup *cgroup);
/* For other records, which have no cgroup, and never count as a match. */
bool filter_admits_record(const struct filter *filter, const struct stamp *stamp);

/* For a cgroup's usage, after the recording's samples: by --time and the span, and by the rest. */
bool filter_admits_time(struct filter *filter, uint64_t time);
bool filter_admits_usage(struct filter *filter, const struct cgroup *cgroup);

/* Gives the parts of the recording's time `watched` that --time and the span leave, in order. */
void filter_select_time(const struct filter *filter, struct time_span watched, time_spans *parts);

/* How many of `count` things, spread evenly over `span`, are in those parts of it. */
uint64_t filter_select_count(struct filter *filter, struct time_span span, uint64_t count);
/* An input lost every sample of the selected time. That is an answer, and no mismatch. */
void filter_note_total_loss(struct filter *filter);

/* By the dso and the symbol. Any thread may call it, but it takes a lock: keep the answer. */
bool filter_admits_frame(struct filter *filter, const struct frame *frame);
bool filter_looks_at_frames(const struct filter *filter);

/* After the last recording: warns of values that matched nothing, and fails if nothing is left. */
struct error *filter_conclude(struct filter *filter) MUST_CHECK;
