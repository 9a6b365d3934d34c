/*
 * An aggregator's state. Workers count stacks of their own frame numbers, and know no names. At the
 * end each names its frames, and their tables are merged in order of first appearance, so that the
 * profile is the same however the batches were shared out.
 */
#pragma once

#include "engine/frames/frame_merge.h"
#include "engine/frames/stack_tally.h"
#include "engine/label_table.h"
#include "engine/replay.h"
#include "engine/stored_off_cpu.h"
#include "profile/builder.h"

struct counting_worker {
    struct stack_tally tally;

    /* While it is being merged. */
    struct worker_frames *frames;
    size_t merged;
    uint32_t *stacks; /* the profile's number for each, plus one; or UNSELECTED */
};

/* What an aggregator shares with its forks. */
struct whole_profile {
    struct profile_builder builder;
    struct interner usage_keys;
    struct id_uses id_uses;
};

struct aggregator {
    struct consumer consumer;
    struct profile_detail detail;
    struct whole_profile *whole;
    struct profile_builder *builder; /* that of the whole */
    bool is_fork;

    /* While a recording is being read. */
    struct replay *replay;
    bool has_settled_detail;
    bool has_joined;
    struct label_table labels;
    struct off_cpu_tally waits;
    u64_vector unsampled;                     /* nanoseconds, by label */
    VECTOR(struct counting_worker *) workers; /* NULL for those that have had no batch */
    u32_vector merged_labels;                 /* the profile's number for each, plus one */
    text_vector event_titles;
    struct arena title_storage;
    struct frame_merge *frames;
    struct stack_group group;
};

/* Before a recording first touches the whole. For a window, it waits for the turn. */
void aggregation_join_whole(struct aggregator *aggregator);
/* Moves all that the workers have counted into the profile. */
void aggregation_merge(struct aggregator *aggregator);
