/*
 * Numbers the distinct labels of one recording's samples, on the serial thread. They become text
 * only at the end, since a container's name can come after its samples.
 */
#pragma once

#include "engine/session/pipeline.h"
#include "profile/profile.h"
#include "task/id_uses.h"

enum {
    TASK_LABEL_CACHE_SIZE = 1024
};

struct sample_label {
    const struct event *event;
    const struct cgroup *cgroup;
    uint64_t time;
    /* Wide, since a key has no padding, and comparing two halves at once stalls on their stores. */
    uint64_t task;
    int64_t cpu;
    uint64_t state; /* and the hint, above its lowest byte */
    uint64_t wait_site;
};

/* Set the first two fields, and leave the rest zero but to carry on from another recording. */
struct label_table {
    const struct profile_detail *detail;
    struct id_uses *id_uses;
    uint64_t elapsed; /* from the first sample to the latest, summed over the recordings */

    uint64_t time_shift;    /* added to each sample's time */
    uint64_t thinned_until; /* the end of a thinned window, over which its samples are spread */
    uint32_t phase;
    uint64_t latest_time;
    unsigned step_doublings;
    struct interner tasks, samples;
    struct cached_task_label {
        uint64_t view;
        uint32_t task;
        bool merged;
        struct sample_label last; /* of its samples */
        uint32_t last_id;
    } task_cache[TASK_LABEL_CACHE_SIZE];
    struct buffer scratch;
};

uint32_t label_table_add(struct label_table *table, const struct work_item *item,
                         const struct stamp *stamp);

/*
 * Sets all but the event, host, input and stack end, and returns the event. The text lasts until
 * the next call.
 */
const struct event *label_table_get(struct label_table *table, uint32_t id, struct labels *labels);

void label_table_free(struct label_table *table);
