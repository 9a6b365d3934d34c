/* What the drain hands to the thread that writes: the target's records, in time order. */
#pragma once

#include "format/kernel_records.h"
#include "record/annotator.h"
#include "record/wait_round.h"

typedef VECTOR(struct annotator *) annotator_list;

/* Calls the hook of each annotator that has it. */
#define annotators_call(list, hook, ...)                              \
    do {                                                              \
        vector_for_each(annotator_, list) {                           \
            if ((*annotator_)->hooks->hook)                           \
                (*annotator_)->hooks->hook(*annotator_, __VA_ARGS__); \
        }                                                             \
    } while (0)

/* Each becomes one round of the output. */
struct feed_batch {
    struct buffer records;
    u64_vector removed_cgroups;
    struct wait_round waits;
    uint64_t time;            /* when it was handed over */
    uint64_t wall_clock_time; /* the same moment */
    bool has_descriptions;    /* something came in through feed_add() */
    bool ends_output;
    bool ends_recording;
};

void feed_batch_free(struct feed_batch *batch);

/* For the thread that drains the rings. */
struct feed {
    const annotator_list *annotators;
    const struct event *tracker; /* the stored one, which owns the records that we make up */
    struct feed_batch batch;
    struct buffer made;
    uint64_t time; /* of the record in hand; 0 while what came before the recording is described */
};

/* A record that describes a task, a cgroup or the kernel, which the annotators see first. */
void feed_add(struct feed *feed, const struct record *record, const struct stamp *stamp);

/* Records that are made with this encoder go in with the next feed_add_made(). */
struct record_encoder feed_encoder(struct feed *feed, int32_t pid, int32_t tid);
void feed_add_made(struct feed *feed);

/* Leaves an empty batch in its place, with the memory of `spent`, which may be NULL. */
struct feed_batch *feed_take_batch(struct feed *feed, struct feed_batch *spent) NEVER_NULL;
void feed_free(struct feed *feed);

/* Steps through a buffer of whole records. Start with a zeroed `record`. */
static inline bool buffer_next_record(const struct buffer *records, struct record *record)
{
    size_t at = record->bytes ? (size_t)((const char *)record->bytes - records->data) : 0;
    at += record->size;
    if (at >= records->size)
        return false;
    *record = record_at(records->data + at, NULL);
    return true;
}
