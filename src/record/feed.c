#include "record/feed.h"

void feed_batch_free(struct feed_batch *batch)
{
    if (!batch)
        return;
    buffer_free(&batch->records);
    vector_free(&batch->removed_cgroups);
    wait_round_free(&batch->waits);
    free(batch);
}

void feed_add(struct feed *feed, const struct record *record, const struct stamp *stamp)
{
    annotators_call(feed->annotators, drained, record, stamp, &feed->batch.records);
    buffer_put(&feed->batch.records, record->bytes, record->size);
    feed->batch.has_descriptions = true;
}

struct record_encoder feed_encoder(struct feed *feed, int32_t pid, int32_t tid)
{
    uint64_t id = feed->tracker->ids.items[0];
    struct stamp stamp = {.pid = pid, .tid = tid, .time = feed->time, .id = id, .stream_id = id};
    return (struct record_encoder){&feed->made, feed->tracker, stamp};
}

void feed_add_made(struct feed *feed)
{
    struct stamp stamp;
    for (struct record record = {0}; buffer_next_record(&feed->made, &record);) {
        if (stamp_decode(feed->tracker, &record, &stamp))
            feed_add(feed, &record, &stamp);
    }
    feed->made.size = 0;
}

struct feed_batch *feed_take_batch(struct feed *feed, struct feed_batch *spent)
{
    struct feed_batch *taken = xmemdup(&feed->batch, sizeof(feed->batch));
    feed->batch = (struct feed_batch){0};
    if (spent) {
        feed->batch.records.data = TAKE(spent->records.data);
        feed->batch.records.capacity = spent->records.capacity;
        feed_batch_free(spent);
    }
    return taken;
}

void feed_free(struct feed *feed)
{
    feed_batch_free(feed_take_batch(feed, NULL));
    buffer_free(&feed->made);
}
