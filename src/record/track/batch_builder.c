#include "record/track/batch_builder.h"

void batch_begin_work(struct batch_builder *builder, struct share *owner)
{
    builder->owner = share_hold(owner);
    drain_costs_begin(&builder->costs, builder->time ? owner : NULL);
}

void batch_end_work(struct batch_builder *builder)
{
    drain_costs_end(&builder->costs);
    share_release(TAKE(builder->owner));
}

void batch_add(struct batch_builder *builder, const struct task_event *event)
{
    size_t size = builder->records.size;
    struct task_event owned = *event;
    owned.share = builder->owner;
    builder->describing(builder->context, &owned, &builder->records);
    buffer_put(&builder->records, event->record->bytes, event->record->size);
    builder->has_descriptions = true;
    drain_costs_add_records(&builder->costs, builder->records.size - size);
}

struct record_encoder batch_encoder(struct batch_builder *builder, int32_t pid, int32_t tid)
{
    uint64_t id = builder->tracker->ids.items[0];
    struct stamp stamp = {.pid = pid, .tid = tid, .time = builder->time, .id = id, .stream_id = id};
    return (struct record_encoder){&builder->made, builder->tracker, stamp};
}

void batch_add_made(struct batch_builder *builder)
{
    struct task_event event;
    for (struct record record = {0}; buffer_next_record(&builder->made, &record);) {
        if (task_event_decode(builder->tracker, &record, &event))
            batch_add(builder, &event);
    }
    builder->made.size = 0;
}

void batch_builder_free(struct batch_builder *builder)
{
    buffer_free(&builder->records);
    vector_free(&builder->removed_cgroups);
    buffer_free(&builder->made);
    foresight_free(&builder->costs.foresight);
    backlog_debts_settle(&builder->costs.debts);
}
