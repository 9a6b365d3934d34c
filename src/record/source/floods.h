/*
 * When task records pile up, the processes that make most of them have their further mappings and
 * renames passed over. That leaves room for everyone else's, which a full ring would not.
 */
#pragma once

#include "base/id_map.h"
#include "base/time_parse.h"
#include "format/task_event.h"

struct flood {
    int32_t pid;
    struct time_span span; /* from the first record that was passed over to the last */
    bool has_renames;
};

/* Zero it to begin. */
struct floods {
    size_t kept;              /* mappings and renames of this round */
    struct id_map kept_of;    /* how many of the later ones each pid made */
    struct id_map by_process; /* until the flood has had its turn */
};

/* It leaves them as good as new. */
void floods_free(struct floods *floods);

/* True if the record is to be passed over. */
bool floods_absorb(struct floods *floods, const struct task_event *event);
void floods_add(struct floods *floods, const struct flood *more);
void floods_end_round(struct floods *floods);

/* The records up to that time have been acted on. */
void floods_forget(struct floods *floods, uint64_t time);

/* The process's flood, if it began by that time; else NULL. */
static inline const struct flood *floods_find(const struct floods *floods, int32_t pid,
                                              uint64_t time)
{
    if (likely(!id_map_count(&floods->by_process)))
        return NULL;
    const struct flood *flood = id_map_get(&floods->by_process, (uint32_t)pid);
    return flood && flood->span.since <= time ? flood : NULL;
}
