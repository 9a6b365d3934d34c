#include "format/target_records.h"

enum {
    COMM_SIZE = 16,
    THREAD_ENTRY_SIZE = sizeof(uint64_t) + COMM_SIZE,
    ROOM_FOR_ENTRIES = RECORD_MAX_SIZE - RECORD_HEADER_SIZE - sizeof(uint64_t),
    ANY_CPU = 0xffff,
};

bool thread_map_decode(const struct record *record, thread_map *threads)
{
    struct cursor body = record_body(record);
    uint64_t count = cursor_u64(&body);
    if (body.failed || count > cursor_left(&body) / THREAD_ENTRY_SIZE)
        return false;
    while (count--) {
        struct thread_map_entry entry = {.tid = (int64_t)cursor_u64(&body)};
        memcpy(entry.comm, body.at, COMM_SIZE);
        cursor_take(&body, COMM_SIZE);
        vector_push(threads, entry);
    }
    return true;
}

static void read_cpu_list(struct cursor *map, int_vector *cpus)
{
    for (unsigned count = cursor_u16(map); count && !map->failed; count--) {
        uint16_t cpu = cursor_u16(map);
        vector_push(cpus, cpu == ANY_CPU ? -1 : cpu);
    }
}

static void read_cpu_mask(struct cursor *map, int_vector *cpus)
{
    int count = cursor_u16(map);
    int word_bits = cursor_u16(map) * 8;
    if (word_bits == 64)
        cursor_u32(map);
    else if (word_bits != 32)
        cursor_fail(map);
    for (int index = 0; index < count && !map->failed; index++) {
        uint64_t word = word_bits == 64 ? cursor_u64(map) : cursor_u32(map);
        for (; word; word &= word - 1)
            vector_push(cpus, index * word_bits + __builtin_ctzll(word));
    }
}

static void read_cpu_range(struct cursor *map, int_vector *cpus)
{
    if (cursor_u8(map))
        vector_push(cpus, -1);
    cursor_u8(map);
    int first = cursor_u16(map);
    int last = cursor_u16(map);
    for (int cpu = first; cpu <= last && cpu != ANY_CPU; cpu++)
        vector_push(cpus, cpu);
}

bool cpu_map_read(struct cursor *map, int_vector *cpus)
{
    size_t before = cpus->count;
    switch (cursor_u16(map)) {
    case CPU_MAP_LIST:
        read_cpu_list(map, cpus);
        break;
    case CPU_MAP_MASK:
        read_cpu_mask(map, cpus);
        break;
    case CPU_MAP_RANGE:
        read_cpu_range(map, cpus);
        break;
    default:
        cursor_fail(map);
    }
    if (map->failed)
        cpus->count = before;
    return !map->failed;
}

bool cpu_map_decode(const struct record *record, int_vector *cpus)
{
    struct cursor body = record_body(record);
    return cpu_map_read(&body, cpus);
}

bool id_index_decode(const struct record *record, id_index *ids)
{
    struct cursor body = record_body(record);
    uint64_t count = cursor_u64(&body);
    const uint8_t *entries = cursor_take_array(&body, count, sizeof(struct id_index_entry));
    if (body.failed)
        return false;
    for (size_t index = 0; index < count; index++) {
        struct id_index_entry entry;
        memcpy(&entry, entries + index * sizeof(entry), sizeof(entry));
        vector_push(ids, entry);
    }
    return true;
}

void thread_map_encode(struct buffer *out, const thread_map *threads)
{
    size_t done = 0;
    do {
        size_t count = MIN(threads->count - done, (size_t)ROOM_FOR_ENTRIES / THREAD_ENTRY_SIZE);
        size_t start = record_begin(out, RECORD_THREAD_MAP, 0);
        buffer_put_u64(out, count);
        for (; count; count--, done++) {
            const struct thread_map_entry *entry = &threads->items[done];
            size_t length = strnlen(entry->comm, COMM_SIZE - 1);
            buffer_put_u64(out, (uint64_t)entry->tid);
            buffer_put(out, entry->comm, length);
            buffer_put_repeated(out, '\0', COMM_SIZE - length);
        }
        record_end(out, start);
    } while (done < threads->count);
}

void cpu_map_encode(struct buffer *out, const int_vector *cpus)
{
    size_t done = 0;
    do {
        size_t count = MIN(cpus->count - done, ROOM_FOR_ENTRIES / sizeof(uint16_t));
        size_t start = record_begin(out, RECORD_CPU_MAP, 0);
        buffer_put_u16(out, CPU_MAP_LIST);
        buffer_put_u16(out, (uint16_t)count);
        for (; count; count--, done++)
            buffer_put_u16(out, (uint16_t)cpus->items[done]);
        record_end(out, start);
    } while (done < cpus->count);
}

void id_index_encode(struct buffer *out, const id_index *ids)
{
    for (size_t done = 0, count; done < ids->count; done += count) {
        count = MIN(ids->count - done, ROOM_FOR_ENTRIES / sizeof(struct id_index_entry));
        size_t start = record_begin(out, RECORD_ID_INDEX, 0);
        buffer_put_u64(out, count);
        buffer_put(out, ids->items + done, count * sizeof(struct id_index_entry));
        record_end(out, start);
    }
}
