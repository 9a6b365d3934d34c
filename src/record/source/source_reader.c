#include "record/source/source_reader.h"

#include <sys/mman.h>

#include "engine/session/user_stack.h"
#include "format/callchain.h"
#include "format/ext/off_cpu_extension.h"

void stack_sample_append(struct buffer *out, const struct event *event, const struct record *record,
                         struct sample_parts parts, bool behind)
{
    struct sample sample;
    if (record->type != PERF_RECORD_SAMPLE || !event_has_raw_stacks(event) ||
        !sample_decode(event, record, &sample) || !sample.user_stack.bytes) {
        buffer_put(out, record->bytes, record->size);
        return;
    }

    /* The field is the size of the copy, the copy, and how much of it is valid. */
    const uint8_t *field = sample.user_stack.bytes - sizeof(uint64_t);
    uint64_t copy_size = load_u64(field);
    const uint8_t *rest = sample.user_stack.bytes + (copy_size ? copy_size + sizeof(uint64_t) : 0);
    struct sample_bytes stack = parts.stack.size ? parts.stack : sample.user_stack;
    struct sample_bytes payload = behind ? (struct sample_bytes){0} : parts.payload;
    uint64_t others = record->size - copy_size + sizeof(uint64_t) + payload.size;
    uint64_t room = RECORD_MAX_SIZE - MIN(others, RECORD_MAX_SIZE);
    uint64_t kept = behind ? 0 : MIN(stack.size, room) & ~(sizeof(uint64_t) - 1);

    uint16_t misc =
        behind ? misc_with_stack_end(record->misc, STACK_UNWINDER_BEHIND) : record->misc;
    size_t start = record_begin(out, record->type, misc);
    const uint8_t *body = record->bytes + RECORD_HEADER_SIZE;
    buffer_put(out, body, (size_t)(field - body));
    buffer_put_u64(out, kept);
    if (kept) {
        buffer_put(out, stack.bytes, kept);
        buffer_put_u64(out, kept);
    }
    buffer_put(out, rest, (size_t)(record->bytes + record->size - rest));
    buffer_put(out, payload.bytes, payload.size);
    record_end(out, start);
}

/* A pid gets another program by an exec, or by being used again. */
static void count_pending_exec(struct source_reader *reader, const struct task_event *event,
                               int change)
{
    int32_t pid = event->pid;
    if (event->kind != TASK_EXEC && !(event->kind == TASK_FORK && task_event_is_of_process(event)))
        return;
    int *count = id_map_get(&reader->pending_execs, (uint32_t)pid);
    if (!count)
        id_map_put(&reader->pending_execs, (uint32_t)pid, count = NEW(int));
    *count += change;
    if (!*count)
        free(id_map_remove(&reader->pending_execs, (uint32_t)pid));
}

static void note_pending(struct source_reader *reader, const struct event *event,
                         const struct task_event *task)
{
    count_pending_exec(reader, task, 1);
    if (task->kind == TASK_MAP && task->map.protection & PROT_EXEC &&
        event_plan_role(&reader->source->plan, event) == ROLE_TRACKER)
        vector_push(&reader->pending_maps,
                    (struct pending_map){task->stamp.time, task->map.start,
                                         task->map.start + task->map.size, task->pid});
}

/* The output lists neither the other trackers nor the events of a CPU that came online later. */
static void use_stored_id(const struct event_plan *plan, const struct event *event, char *bytes)
{
    struct record record = record_at(bytes, NULL);
    char *id = record.type == PERF_RECORD_SAMPLE ? bytes + RECORD_HEADER_SIZE
                                                 : bytes + record.size - sizeof(uint64_t);
    if (likely(event_list_find_id(&plan->stored, load_u64(id))))
        return;
    const uint64_t *stored_id = event_plan_stored(plan, event)->ids.items;
    memcpy(id, stored_id, sizeof(*stored_id));
    if (record.type == PERF_RECORD_LOST)
        memcpy(bytes + RECORD_HEADER_SIZE, stored_id, sizeof(*stored_id));
    if (record.type == PERF_RECORD_THROTTLE || record.type == PERF_RECORD_UNTHROTTLE)
        memcpy(bytes + RECORD_HEADER_SIZE + sizeof(uint64_t), stored_id, sizeof(*stored_id));
}

static void note_overflow(struct source_reader *reader, uint64_t since, uint64_t until)
{
    time_span_widen(&reader->overflow, (struct time_span){since, MAX(since, until)});
}

static struct forerunners *forerunners_in(struct source_reader *reader, const struct event *event,
                                          int cpu)
{
    bool switches = event_plan_ring(&reader->source->plan, event) == ROLE_OFF_CPU_STACKS;
    size_t index = (size_t)cpu * PAYLOAD_RING_COUNT + switches;
    vector_extend_to(&reader->forerunners, index + 1);
    return &reader->forerunners.items[index];
}

static uint32_t *socket_wait_on(struct source_reader *reader, int cpu)
{
    vector_extend_to(&reader->socket_waits, (size_t)cpu + 1);
    return &reader->socket_waits.items[cpu];
}

/* Into the bits that will hold the state. As with a payload, any record uses it up. */
static void add_hint(struct source_reader *reader, int cpu, struct perf_event_header *header)
{
    uint32_t *hint = socket_wait_on(reader, cpu);
    if (header->type == PERF_RECORD_SAMPLE)
        header->misc |= *hint << MISC_STATE_SHIFT & MISC_STATE_MASK;
    *hint = SOCKET_UNKNOWN;
}

static void take_message(struct source_reader *reader, const struct event *event,
                         const struct record *record)
{
    struct sample message;
    if (!sample_decode(event, record, &message) || message.raw.size < sizeof(uint32_t))
        return;
    struct forerunners *ahead = forerunners_in(reader, event, message.stamp.cpu);
    ahead->payload.size = 0;
    if (load_u32(message.raw.bytes) == MESSAGE_STACK)
        ahead->stack = stack_relay_take(&ahead->stacks, message.raw);
    else if (load_u32(message.raw.bytes) == MESSAGE_PAYLOAD)
        buffer_put(&ahead->payload, message.raw.bytes, message.raw.size & ~(sizeof(uint64_t) - 1));
    else if (load_u32(message.raw.bytes) == MESSAGE_SOCKET_WAIT)
        *socket_wait_on(reader, message.stamp.cpu) = load_u32(message.raw.bytes + sizeof(uint32_t));
    else if (reader->described)
        reader->described(reader->described_context, message.raw);
}

/* Any record that follows them uses them up, so a loss parts them from the next sample. */
static struct sample_parts take_forerunners(struct source_reader *reader, const struct event *event,
                                            int cpu)
{
    enum event_role ring = event_plan_ring(&reader->source->plan, event);
    if (!reader->forerunners.count || (ring != ROLE_SAMPLED && ring != ROLE_OFF_CPU_STACKS))
        return (struct sample_parts){0};
    struct forerunners *ahead = forerunners_in(reader, event, cpu);
    struct sample_parts parts = {ahead->stack,
                                 {(const uint8_t *)ahead->payload.data, ahead->payload.size}};
    ahead->stack.size = ahead->payload.size = 0;
    return parts;
}

static void take_record(void *context, const void *bytes)
{
    struct source_reader *reader = context;
    const struct event_plan *plan = &reader->source->plan;
    struct record record = record_at(bytes, NULL);
    const struct event *event = event_list_find_owner(&plan->kernel, &record);
    struct stamp stamp;
    if (unlikely(!event || !stamp_decode(event, &record, &stamp)))
        return;
    if (event_plan_role(plan, event) == ROLE_MESSAGES) {
        if (record.type == PERF_RECORD_SAMPLE) {
            take_message(reader, event, &record);
            return;
        }
        /* Whichever event writes next tells of a ring's losses. */
        event = plan->with_role[event_plan_ring(plan, event)];
    }
    reader->last_read_time = stamp.time;
    struct sample_parts parts = take_forerunners(reader, event, stamp.cpu);
    if (unlikely(reader->pressure == PRESSURE_DROP_SAMPLES && record.type == PERF_RECORD_SAMPLE &&
                 event_plan_role(plan, event) == ROLE_SAMPLED)) {
        vector_extend_to(&reader->dropped, plan->specs.count);
        reader->dropped.items[event->index]++;
        note_overflow(reader, stamp.time, stamp.time);
        return;
    }

    struct task_event task;
    if (record.type != PERF_RECORD_SAMPLE && task_event_decode(event, &record, &task)) {
        if (floods_absorb(&reader->floods, &task))
            return;
        note_pending(reader, event, &task);
    }

    size_t offset = reader->bytes.size;
    stack_sample_append(&reader->bytes, event, &record, parts, reader->pressure != PRESSURE_NONE);
    use_stored_id(plan, event, reader->bytes.data + offset);
    if (event_plan_ring(plan, event) == ROLE_OFF_CPU_STACKS)
        add_hint(reader, stamp.cpu, (void *)(reader->bytes.data + offset));
    vector_push(&reader->arrivals, (struct arrival){offset, stamp.time, event});
}

static void take_overflow(void *context, uint64_t time)
{
    struct source_reader *reader = context;
    note_overflow(reader, reader->last_read_time, time);
}

static void take_gap(void *context, struct time_span gap)
{
    struct source_reader *reader = context;
    gap.since = gap.since ?: MIN(reader->last_read_time, gap.until);
    vector_push(&reader->gaps, gap);
    note_overflow(reader, gap.since, gap.until);
}

static void take_flood(void *context, const struct flood *flood)
{
    floods_add(&((struct source_reader *)context)->floods, flood);
}

static void read_source(struct source_reader *reader, bool tasks_only)
{
    reader->source->hooks->pull(
        reader->source, tasks_only,
        &(struct source_visitor){take_record, take_overflow, take_gap, take_flood, reader});
}

struct source_reader_chunk {
    struct chunk chunk;
    struct source_reader *reader;
    struct buffer bytes;
};

/* Keeps the larger of two emptied buffers, since a fresh one costs a page fault for each page. */
static void buffer_recycle(struct buffer *kept, struct buffer *offered)
{
    if (offered->capacity > kept->capacity) {
        buffer_free(kept);
        *kept = (struct buffer){.data = offered->data, .capacity = offered->capacity};
        *offered = (struct buffer){0};
    }
    buffer_free(offered);
}

static void recycle_chunk(struct chunk *chunk)
{
    struct source_reader_chunk *used = container_of(chunk, struct source_reader_chunk, chunk);
    buffer_recycle(&used->reader->spare, &used->bytes);
    free(used);
}

static void order_arrivals(struct source_reader *reader)
{
    struct source_reader_chunk *held = NEW(struct source_reader_chunk);
    *held =
        (struct source_reader_chunk){{.holds = 1, .destroy = recycle_chunk}, reader, reader->bytes};
    reader->bytes = (struct buffer){0};
    vector_for_each(arrival, &reader->arrivals) {
        struct record record = record_at(held->bytes.data + arrival->offset, &held->chunk);
        order_add(&reader->order, &record, arrival->event, arrival->time);
    }
    reader->arrivals.count = 0;
    chunk_release(&held->chunk);
}

static void pull_round(struct source_reader *reader)
{
    if (!reader->bytes.size)
        buffer_recycle(&reader->bytes, &reader->spare);
    read_source(reader, false);
    if (reader->arrivals.count)
        order_arrivals(reader);
    reader->rounds++;
    floods_end_round(&reader->floods);
    order_end_round(&reader->order);
}

/* Whatever caused a record of the first pass was in its ring before the second began. */
void source_reader_pull(struct source_reader *reader)
{
    pull_round(reader);
    pull_round(reader);
}

void source_reader_read_ahead(struct source_reader *reader, bool tasks_only)
{
    /* Forks and exits cannot be passed over, so a flood of those has to be lost in the end. */
    enum {
        MOST_ARRIVALS = 1 << 17,
        MOST_BYTES = 16 << 20,
    };
    if (reader->arrivals.count < MOST_ARRIVALS && reader->bytes.size < MOST_BYTES)
        read_source(reader, tasks_only);
}

void source_reader_retire(struct source_reader *reader, const struct task_event *event)
{
    count_pending_exec(reader, event, -1);
}

bool source_reader_will_replace(struct source_reader *reader, int32_t pid)
{
    read_source(reader, true);
    return id_map_get(&reader->pending_execs, (uint32_t)pid) ||
           floods_find(&reader->floods, pid, UINT64_MAX);
}

uint64_t source_reader_next_change(const struct source_reader *reader,
                                   const struct pending_map *map)
{
    const struct flood *flood = floods_find(&reader->floods, map->pid, UINT64_MAX);
    uint64_t time = flood ? flood->span.since : UINT64_MAX;
    vector_for_each(gap, &reader->gaps)
        time = MIN(time, gap->since);
    vector_for_each(later, &reader->pending_maps) {
        if (pending_map_replaces(later, map))
            time = MIN(time, later->time);
    }
    return time;
}

bool source_reader_has_sample_in(const struct source_reader *reader, const struct pending_map *map,
                                 uint64_t until)
{
    vector_for_each(entry, &reader->order.waiting) {
        if (entry->time <= map->time || entry->time >= until)
            continue;
        struct record record = record_at(entry->bytes, NULL);
        struct sample sample;
        if (record.type == PERF_RECORD_SAMPLE && sample_decode(entry->event, &record, &sample) &&
            sample.stamp.pid == map->pid && sample.ip >= map->start && sample.ip < map->end)
            return true;
    }
    return false;
}

void source_reader_forget(struct source_reader *reader, uint64_t time)
{
    size_t kept = 0;
    vector_for_each(map, &reader->pending_maps) {
        if (map->time > time)
            reader->pending_maps.items[kept++] = *map;
    }
    reader->pending_maps.count = kept;
    floods_forget(&reader->floods, time);
}

void source_reader_count_losses(const struct source_reader *reader, u64_vector *lost)
{
    lost->count = 0;
    vector_for_each(count, &reader->dropped)
        vector_push(lost, *count);
    vector_extend_to(lost, reader->source->plan.stored.events.count);
    reader->source->hooks->add_losses(reader->source, lost);
}

void source_reader_free(struct source_reader *reader)
{
    order_free(&reader->order);
    id_map_for_each(slot, &reader->pending_execs)
        free(slot->item);
    id_map_free(&reader->pending_execs);
    floods_free(&reader->floods);
    vector_for_each(ahead, &reader->forerunners) {
        stack_relay_free(&ahead->stacks);
        buffer_free(&ahead->payload);
    }
    vector_free(&reader->forerunners);
    vector_free(&reader->pending_maps);
    vector_free(&reader->gaps);
    vector_free(&reader->socket_waits);
    vector_free(&reader->arrivals);
    vector_free(&reader->dropped);
    buffer_free(&reader->bytes);
    buffer_free(&reader->spare);
}
