/* For how long a recording watched its target: as it says, or else as its records show. */
#pragma once

#include "engine/select/filter.h"
#include "format/task_event.h"
#include "format/window_folder.h"
#include "profile/profile.h"

/* What the records show. Zeroed, none has been seen. */
struct watch_clues {
    struct time_span times;
    int32_t first_exec; /* its pid */
    bool first_exec_exited;
};

/* For every record, in time order. */
static inline void watch_clues_note_time(struct watch_clues *clues, uint64_t time)
{
    /* perf gives what it makes up the time 0, or one near the end of time. */
    if (unlikely(!time || time > INT64_MAX))
        return;
    time_span_widen(&clues->times, (struct time_span){time, time});
}

/* For those that are not samples, in time order. */
void watch_clues_note_task(struct watch_clues *clues, const struct task_event *event);

struct watch_evidence {
    const struct session *session;
    struct watch_clues clues;
    const struct window_file *window; /* NULL unless it is one of a directory's */
};

/* Adds the selected part of the time that was watched, with `shift` added to its clock. */
void watched_time_add(struct profile_input *input, const struct watch_evidence *evidence,
                      struct filter *filter, uint64_t shift);
