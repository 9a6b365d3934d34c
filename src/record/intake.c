#include "record/intake.h"

#include "format/kernel_records.h"
#include "record/stack_rewriter.h"

/* The pid whose program the record replaces, by an exec or by using the pid again; or 0. */
static int32_t pid_replaced_by(const struct record *record)
{
    struct comm_record comm;
    struct task_record fork;
    if (record->type == PERF_RECORD_COMM && comm_record_decode(record, &comm) && comm.exec)
        return comm.pid;
    if (record->type == PERF_RECORD_FORK && task_record_decode(record, &fork))
        return fork.pid == fork.tid ? fork.pid : 0;
    return 0;
}

static void count_pending_exec(struct intake *intake, const struct record *record, int change)
{
    int32_t pid = pid_replaced_by(record);
    if (!pid)
        return;
    int *count = id_map_get(&intake->pending_execs, (uint32_t)pid);
    if (!count)
        id_map_put(&intake->pending_execs, (uint32_t)pid, count = NEW(int));
    *count += change;
    if (!*count)
        free(id_map_remove(&intake->pending_execs, (uint32_t)pid));
}

/* The output lists neither the helpers nor the events of a CPU that came online later. */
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

static void take_record(void *context, const void *bytes)
{
    struct intake *intake = context;
    const struct event_plan *plan = intake->events->plan;
    struct record record = record_at(bytes, NULL);
    const struct event *event = event_list_find_owner(&plan->kernel, &record);
    struct stamp stamp;
    if (unlikely(!event || !stamp_decode(event, &record, &stamp)))
        return;
    if (unlikely(intake->pressure == PRESSURE_DROP_SAMPLES && record.type == PERF_RECORD_SAMPLE &&
                 event_plan_is_sampled(plan, event))) {
        vector_extend_to(&intake->dropped, plan->specs.count);
        intake->dropped.items[event->index]++;
        return;
    }

    size_t offset = intake->bytes.size;
    stack_sample_append(&intake->bytes, event, &record, intake->pressure != PRESSURE_NONE);
    use_stored_id(plan, event, intake->bytes.data + offset);
    count_pending_exec(intake, &record, 1);
    vector_push(&intake->arrivals, (struct arrival){offset, stamp.time, event});
}

static void read_ring(struct intake *intake, struct ring *ring)
{
    if (ring_is_open(ring))
        ring_read(ring, take_record, intake);
}

struct intake_chunk {
    struct chunk chunk;
    struct intake *intake;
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
    struct intake_chunk *used = container_of(chunk, struct intake_chunk, chunk);
    buffer_recycle(&used->intake->spare, &used->bytes);
    free(used);
}

static void order_arrivals(struct intake *intake)
{
    struct intake_chunk *held = NEW(struct intake_chunk);
    *held = (struct intake_chunk){{.holds = 1, .destroy = recycle_chunk}, intake, intake->bytes};
    intake->bytes = (struct buffer){0};
    vector_for_each(arrival, &intake->arrivals) {
        struct record record = record_at(held->bytes.data + arrival->offset, &held->chunk);
        order_add(&intake->order, &record, arrival->event, arrival->time);
    }
    intake->arrivals.count = 0;
    chunk_release(&held->chunk);
}

static void pull_round(struct intake *intake)
{
    if (!intake->bytes.size)
        buffer_recycle(&intake->bytes, &intake->spare);
    vector_for_each(on, &intake->events->cpus) {
        read_ring(intake, &on->witnessed);
        read_ring(intake, &on->tasks);
        read_ring(intake, &on->samples);
        read_ring(intake, &on->scheduler);
        read_ring(intake, &on->wait_stacks);
    }
    if (intake->arrivals.count)
        order_arrivals(intake);
    order_end_round(&intake->order);
}

/* Whatever caused a record of the first pass was in its ring before the second began. */
void intake_pull(struct intake *intake)
{
    pull_round(intake);
    pull_round(intake);
}

void intake_retire(struct intake *intake, const struct record *record)
{
    count_pending_exec(intake, record, -1);
}

bool intake_exec_is_pending(struct intake *intake, int32_t pid)
{
    vector_for_each(on, &intake->events->cpus)
        read_ring(intake, &on->tasks);
    return id_map_get(&intake->pending_execs, (uint32_t)pid) != NULL;
}

void intake_free(struct intake *intake)
{
    order_free(&intake->order);
    id_map_for_each(slot, &intake->pending_execs)
        free(slot->item);
    id_map_free(&intake->pending_execs);
    vector_free(&intake->arrivals);
    vector_free(&intake->dropped);
    buffer_free(&intake->bytes);
    buffer_free(&intake->spare);
}
