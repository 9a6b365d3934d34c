#include "format/kernel_records.h"

#include <sys/mman.h>

enum {
    MMAP2_IDENTITY_SIZE = 24,
    MMAP2_BUILD_ID_OFFSET = 4,
    MAX_TEXT_LENGTH = RECORD_MAX_SIZE - 256, /* leaves room for any record's other fields */
};

static int32_t cursor_s32(struct cursor *body)
{
    return (int32_t)cursor_u32(body);
}

static void read_mmap2_identity(struct cursor *body, struct mmap_record *map)
{
    if (map->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        const uint8_t *identity = cursor_take(body, MMAP2_IDENTITY_SIZE);
        if (identity)
            map->build_id = build_id_from(identity + MMAP2_BUILD_ID_OFFSET,
                                          MIN(identity[0], (uint8_t)BUILD_ID_PERF_SIZE));
        return;
    }
    map->major = cursor_u32(body);
    map->minor = cursor_u32(body);
    map->inode = cursor_u64(body);
    map->generation = cursor_u64(body);
}

bool mmap_record_decode(const struct record *record, struct mmap_record *map)
{
    struct cursor body = record_body(record);
    *map =
        (struct mmap_record){.misc = record->misc, .is_mmap2 = record->type == PERF_RECORD_MMAP2};
    map->pid = cursor_s32(&body);
    map->tid = cursor_s32(&body);
    map->start = cursor_u64(&body);
    map->size = cursor_u64(&body);
    map->file_offset = cursor_u64(&body);
    if (map->is_mmap2) {
        read_mmap2_identity(&body, map);
        map->protection = cursor_u32(&body);
        map->flags = cursor_u32(&body);
    } else {
        map->protection = record->misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : PROT_EXEC;
    }
    map->path = cursor_text(&body);
    return !body.failed;
}

bool comm_record_decode(const struct record *record, struct comm_record *comm)
{
    struct cursor body = record_body(record);
    comm->exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
    comm->pid = cursor_s32(&body);
    comm->tid = cursor_s32(&body);
    comm->comm = cursor_text(&body);
    return !body.failed;
}

bool task_record_decode(const struct record *record, struct task_record *task)
{
    struct cursor body = record_body(record);
    task->exit = record->type == PERF_RECORD_EXIT;
    task->synthesized = !task->exit && record->misc & PERF_RECORD_MISC_FORK_EXEC;
    task->pid = cursor_s32(&body);
    task->parent_pid = cursor_s32(&body);
    task->tid = cursor_s32(&body);
    task->parent_tid = cursor_s32(&body);
    task->time = cursor_u64(&body);
    return !body.failed;
}

bool namespaces_record_decode(const struct record *record, struct namespaces_record *namespaces)
{
    struct cursor body = record_body(record);
    *namespaces = (struct namespaces_record){0};
    namespaces->pid = cursor_s32(&body);
    namespaces->tid = cursor_s32(&body);
    namespaces->count = cursor_u64(&body);
    const uint8_t *ids = cursor_take_array(&body, namespaces->count, sizeof(struct namespace_id));
    if (body.failed)
        return false;
    size_t known = MIN(namespaces->count, (uint64_t)NAMESPACE_TYPE_COUNT);
    memcpy(namespaces->namespaces.of, ids, known * sizeof(struct namespace_id));
    return true;
}

bool cgroup_record_decode(const struct record *record, struct cgroup_record *cgroup)
{
    struct cursor body = record_body(record);
    cgroup->id = cursor_u64(&body);
    cgroup->path = cursor_text(&body);
    return !body.failed;
}

bool lost_record_decode(const struct record *record, struct lost_record *lost)
{
    struct cursor body = record_body(record);
    lost->id = record->type == PERF_RECORD_LOST ? cursor_u64(&body) : 0;
    lost->count = cursor_u64(&body);
    return !body.failed;
}

bool throttle_record_decode(const struct record *record, struct throttle_record *throttle)
{
    struct cursor body = record_body(record);
    throttle->time = cursor_u64(&body);
    throttle->id = cursor_u64(&body);
    throttle->stream_id = cursor_u64(&body);
    return !body.failed;
}

bool ksymbol_record_decode(const struct record *record, struct ksymbol_record *symbol)
{
    struct cursor body = record_body(record);
    symbol->address = cursor_u64(&body);
    symbol->size = cursor_u32(&body);
    symbol->type = cursor_u16(&body);
    symbol->flags = cursor_u16(&body);
    symbol->name = cursor_text(&body);
    return !body.failed;
}

bool switch_record_decode(const struct record *record, struct switch_record *change)
{
    struct cursor body = record_body(record);
    bool names_other = record->type == PERF_RECORD_SWITCH_CPU_WIDE;
    change->out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    change->preempted = change->out && record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    change->other_pid = names_other ? cursor_s32(&body) : -1;
    change->other_tid = names_other ? cursor_s32(&body) : -1;
    return !body.failed;
}

bool deferred_callchain_record_decode(const struct record *record,
                                      struct deferred_callchain_record *deferred)
{
    struct cursor body = record_body(record);
    deferred->cookie = cursor_u64(&body);
    deferred->callchain.count = cursor_u64(&body);
    deferred->callchain.bytes =
        cursor_take_array(&body, deferred->callchain.count, sizeof(uint64_t));
    return !body.failed;
}

static void put_ids(struct buffer *out, int32_t first, int32_t second)
{
    buffer_put_u32(out, (uint32_t)first);
    buffer_put_u32(out, (uint32_t)second);
}

/* The kernel has the same name for a path that it cannot fit. */
static void put_name(struct buffer *out, const char *name)
{
    record_put_text(out, strlen(name) > MAX_TEXT_LENGTH ? "//toolong" : name, 8);
}

static void finish(const struct record_encoder *encoder, size_t start)
{
    stamp_encode(encoder->out, encoder->event, &encoder->stamp);
    record_end(encoder->out, start);
}

static void put_mmap2_identity(struct buffer *out, const struct mmap_record *map)
{
    if (map->build_id.size) {
        uint8_t identity[MMAP2_IDENTITY_SIZE] = {MIN(map->build_id.size, BUILD_ID_PERF_SIZE)};
        memcpy(identity + MMAP2_BUILD_ID_OFFSET, map->build_id.bytes, identity[0]);
        buffer_put(out, identity, sizeof(identity));
        return;
    }
    buffer_put_u32(out, map->major);
    buffer_put_u32(out, map->minor);
    buffer_put_u64(out, map->inode);
    buffer_put_u64(out, map->generation);
}

void mmap_record_encode(const struct record_encoder *encoder, const struct mmap_record *map)
{
    struct buffer *out = encoder->out;
    uint16_t misc = map->misc & ~PERF_RECORD_MISC_MMAP_BUILD_ID;
    if (map->is_mmap2 && map->build_id.size)
        misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
    size_t start = record_begin(out, map->is_mmap2 ? PERF_RECORD_MMAP2 : PERF_RECORD_MMAP, misc);
    put_ids(out, map->pid, map->tid);
    buffer_put_u64(out, map->start);
    buffer_put_u64(out, map->size);
    buffer_put_u64(out, map->file_offset);
    if (map->is_mmap2) {
        put_mmap2_identity(out, map);
        buffer_put_u32(out, map->protection);
        buffer_put_u32(out, map->flags);
    }
    put_name(out, map->path);
    finish(encoder, start);
}

void comm_record_encode(const struct record_encoder *encoder, const struct comm_record *comm)
{
    uint16_t misc = comm->exec ? PERF_RECORD_MISC_COMM_EXEC : 0;
    size_t start = record_begin(encoder->out, PERF_RECORD_COMM, misc);
    put_ids(encoder->out, comm->pid, comm->tid);
    put_name(encoder->out, comm->comm);
    finish(encoder, start);
}

void task_record_encode(const struct record_encoder *encoder, const struct task_record *task)
{
    size_t start = record_begin(encoder->out, task->exit ? PERF_RECORD_EXIT : PERF_RECORD_FORK,
                                task->synthesized ? PERF_RECORD_MISC_FORK_EXEC : 0);
    put_ids(encoder->out, task->pid, task->parent_pid);
    put_ids(encoder->out, task->tid, task->parent_tid);
    buffer_put_u64(encoder->out, task->time);
    finish(encoder, start);
}

void namespaces_record_encode(const struct record_encoder *encoder,
                              const struct namespaces_record *namespaces)
{
    size_t start = record_begin(encoder->out, PERF_RECORD_NAMESPACES, 0);
    put_ids(encoder->out, namespaces->pid, namespaces->tid);
    buffer_put_u64(encoder->out, NAMESPACE_TYPE_COUNT);
    buffer_put(encoder->out, namespaces->namespaces.of, sizeof(namespaces->namespaces.of));
    finish(encoder, start);
}

void cgroup_record_encode(const struct record_encoder *encoder, const struct cgroup_record *cgroup)
{
    size_t start = record_begin(encoder->out, PERF_RECORD_CGROUP, 0);
    buffer_put_u64(encoder->out, cgroup->id);
    put_name(encoder->out, cgroup->path);
    finish(encoder, start);
}

void lost_record_encode(const struct record_encoder *encoder, const struct lost_record *lost)
{
    size_t start = record_begin(encoder->out, PERF_RECORD_LOST, 0);
    buffer_put_u64(encoder->out, lost->id);
    buffer_put_u64(encoder->out, lost->count);
    finish(encoder, start);
}

void lost_samples_record_encode(const struct record_encoder *encoder, uint64_t count)
{
    size_t start = record_begin(encoder->out, PERF_RECORD_LOST_SAMPLES, 0);
    buffer_put_u64(encoder->out, count);
    finish(encoder, start);
}

void ksymbol_record_encode(const struct record_encoder *encoder,
                           const struct ksymbol_record *symbol)
{
    size_t start = record_begin(encoder->out, PERF_RECORD_KSYMBOL, 0);
    buffer_put_u64(encoder->out, symbol->address);
    buffer_put_u32(encoder->out, symbol->size);
    buffer_put_u16(encoder->out, symbol->type);
    buffer_put_u16(encoder->out, symbol->flags);
    put_name(encoder->out, symbol->name);
    finish(encoder, start);
}
