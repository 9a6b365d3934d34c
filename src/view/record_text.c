#include "view/record_text.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/escape.h"
#include "format/kernel_records.h"

static void put_comm(struct buffer *out, const struct record *record)
{
    struct comm_record comm;
    if (!comm_record_decode(record, &comm))
        return;
    buffer_put_text(out, comm.exec ? " exec: " : ": ");
    escape_terminal(out, comm.comm);
    buffer_printf(out, ":%d/%d", comm.pid, comm.tid);
}

static void put_task(struct buffer *out, const struct record *record)
{
    struct task_record task;
    if (task_record_decode(record, &task))
        buffer_printf(out, "(%d:%d):(%d:%d)", task.pid, task.tid, task.parent_pid, task.parent_tid);
}

static void put_file_identity(struct buffer *out, const struct mmap_record *map)
{
    if (map->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        buffer_put_text(out, " <");
        buffer_put_hex_bytes(out, map->build_id.bytes, map->build_id.size);
        buffer_put_char(out, '>');
    } else {
        buffer_printf(out, " %02x:%02x %" PRIu64 " %" PRIu64, map->major, map->minor, map->inode,
                      map->generation);
    }
}

static void put_mmap(struct buffer *out, const struct record *record)
{
    struct mmap_record map;
    if (!mmap_record_decode(record, &map))
        return;
    buffer_printf(out, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, map.pid, map.tid,
                  map.start, map.size, map.file_offset);
    if (map.is_mmap2) {
        put_file_identity(out, &map);
        buffer_printf(out, "]: %c%c%c%c ", map.protection & PROT_READ ? 'r' : '-',
                      map.protection & PROT_WRITE ? 'w' : '-',
                      map.protection & PROT_EXEC ? 'x' : '-', map.flags & MAP_SHARED ? 's' : 'p');
    } else {
        buffer_printf(out, "]: %c ", map.protection & PROT_EXEC ? 'x' : 'r');
    }
    escape_terminal(out, map.path);
}

static void put_cgroup(struct buffer *out, const struct record *record)
{
    struct cgroup_record cgroup;
    if (!cgroup_record_decode(record, &cgroup))
        return;
    buffer_printf(out, " cgroup: %" PRIu64 " ", cgroup.id);
    escape_terminal(out, cgroup.path);
}

static void put_namespaces(struct buffer *out, const struct record *record)
{
    struct namespaces_record held;
    if (!namespaces_record_decode(record, &held))
        return;
    buffer_printf(out, " %d/%d - nr_namespaces: %" PRIu64 "\n\t\t[", held.pid, held.tid,
                  held.count);
    for (enum namespace_type type = 0; type < MIN(held.count, NAMESPACE_TYPE_COUNT); type++) {
        struct namespace_id id = held.namespaces.of[type];
        buffer_printf(out, "%s%s%u/%s: %" PRIu64 "/%#" PRIx64, type ? ", " : "",
                      type == 4 ? "\n\t\t " : "", type, namespace_type_name(type), id.device,
                      id.inode);
    }
    buffer_put_char(out, ']');
}

static void put_lost(struct buffer *out, const struct record *record)
{
    struct lost_record lost;
    if (lost_record_decode(record, &lost))
        buffer_printf(out, " lost %" PRIu64, lost.count);
}

static void put_switch(struct buffer *out, const struct record *record)
{
    struct switch_record change;
    if (!switch_record_decode(record, &change))
        return;
    buffer_printf(out, " %-11s", !change.out ? "IN" : change.preempted ? "OUT preempt" : "OUT");
    if (record->type == PERF_RECORD_SWITCH_CPU_WIDE)
        buffer_printf(out, "  %s pid/tid: %5d/%-5d", change.out ? "next" : "prev", change.other_pid,
                      change.other_tid);
}

void record_text_put(struct buffer *out, const struct record *record)
{
    static void (*const writers[])(struct buffer *, const struct record *) = {
        [PERF_RECORD_COMM] = put_comm,
        [PERF_RECORD_FORK] = put_task,
        [PERF_RECORD_EXIT] = put_task,
        [PERF_RECORD_MMAP] = put_mmap,
        [PERF_RECORD_MMAP2] = put_mmap,
        [PERF_RECORD_CGROUP] = put_cgroup,
        [PERF_RECORD_NAMESPACES] = put_namespaces,
        [PERF_RECORD_LOST] = put_lost,
        [PERF_RECORD_LOST_SAMPLES] = put_lost,
        [PERF_RECORD_SWITCH] = put_switch,
        [PERF_RECORD_SWITCH_CPU_WIDE] = put_switch,
    };
    const char *name = record_type_name(record->type);
    buffer_printf(out, "PERF_RECORD_%s", name ? name : "UNKNOWN");
    if (record->type < ARRAY_SIZE(writers) && writers[record->type])
        writers[record->type](out, record);
    buffer_put_char(out, '\n');
}
