#include "engine/deferred.h"

#include "format/kernel_records.h"

enum {
    ATTR_FLAGS_OFFSET = 40,
    ATTR_DEFER_CALLCHAIN_BIT = 38,
};

struct held_sample {
    struct record record; /* a copy, so that a long wait pins no input */
    const struct event *event;
};

struct held_samples {
    int32_t tid;
    VECTOR(struct held_sample) samples;
};

bool event_defers_callchains(const struct event *event)
{
    return load_u64((const char *)&event->attr + ATTR_FLAGS_OFFSET) >> ATTR_DEFER_CALLCHAIN_BIT & 1;
}

bool deferred_hold(struct deferred *deferred, const struct record *record,
                   const struct event *event)
{
    struct sample sample;
    if (!sample_decode(event, record, &sample) || sample.callchain.count < 2 ||
        sample_word(&sample.callchain, sample.callchain.count - 2) != CONTEXT_USER_DEFERRED)
        return false;
    struct held_samples *held = id_map_get(&deferred->by_thread, (uint32_t)sample.stamp.tid);
    if (!held) {
        held = NEW(struct held_samples);
        held->tid = sample.stamp.tid;
        id_map_put(&deferred->by_thread, (uint32_t)held->tid, held);
    }
    void *copy = xmemdup(record->bytes, record->size);
    vector_push(&held->samples, (struct held_sample){record_at(copy, chunk_adopt(copy)), event});
    return true;
}

static void deliver_joined(struct deferred *deferred, const struct held_sample *held,
                           const struct deferred_callchain_record *user_part)
{
    struct sample sample;
    if (!sample_decode(held->event, &held->record, &sample))
        return;
    CLEANUP(buffer_free) struct buffer chain = {0};
    buffer_put(&chain, sample.callchain.bytes, (sample.callchain.count - 2) * sizeof(uint64_t));
    uint64_t cookie = sample_word(&sample.callchain, sample.callchain.count - 1);
    if (user_part && user_part->cookie == cookie && held->record.size <= RECORD_MAX_SIZE) {
        uint64_t room = (RECORD_MAX_SIZE - held->record.size) / sizeof(uint64_t);
        buffer_put_u64(&chain, PERF_CONTEXT_USER);
        buffer_put(&chain, user_part->callchain.bytes,
                   MIN(user_part->callchain.count, room) * sizeof(uint64_t));
    }
    sample.callchain = (struct sample_words){(uint8_t *)chain.data, chain.size / sizeof(uint64_t)};

    struct buffer bytes = {0};
    sample_encode(&bytes, held->event, &sample);
    struct record joined = record_at(bytes.data, chunk_adopt(bytes.data));
    deferred->deliver(deferred->context, &joined, held->event, sample.stamp.time);
    chunk_release(joined.chunk);
}

void deferred_release(struct deferred *deferred, int32_t tid,
                      const struct deferred_callchain_record *user_part)
{
    AUTO_FREE struct held_samples *held = id_map_remove(&deferred->by_thread, (uint32_t)tid);
    if (!held)
        return;
    vector_for_each(sample, &held->samples) {
        deliver_joined(deferred, sample, user_part);
        chunk_release(sample->record.chunk);
    }
    vector_free(&held->samples);
}

void deferred_finish(struct deferred *deferred)
{
    CLEANUP(vector_free) int_vector tids = {0};
    id_map_for_each(slot, &deferred->by_thread)
        vector_push(&tids, ((struct held_samples *)slot->item)->tid);
    vector_for_each(tid, &tids)
        deferred_release(deferred, *tid, NULL);
    id_map_free(&deferred->by_thread);
}
