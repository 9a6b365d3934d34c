/* perf's records that say what was watched: THREAD_MAP, CPU_MAP and ID_INDEX. */
#pragma once

#include "base/vector.h"
#include "format/record.h"

struct thread_map_entry {
    int64_t tid; /* -1 for any */
    char comm[17];
};

struct id_index_entry {
    uint64_t id;
    uint64_t index; /* of the ring */
    int64_t cpu;
    int64_t tid;
};

typedef VECTOR(struct thread_map_entry) thread_map;
typedef VECTOR(struct id_index_entry) id_index;

/* These append to the vector. A CPU of -1 means any. */
bool thread_map_decode(const struct record *record, thread_map *threads) MUST_CHECK;
bool cpu_map_decode(const struct record *record, int_vector *cpus) MUST_CHECK;
bool id_index_decode(const struct record *record, id_index *ids) MUST_CHECK;

/* The same for a map that is part of another record. */
bool cpu_map_read(struct cursor *map, int_vector *cpus) MUST_CHECK;

/* What does not fit in one record goes into further ones. */
void thread_map_encode(struct buffer *out, const thread_map *threads);
void cpu_map_encode(struct buffer *out, const int_vector *cpus);
void id_index_encode(struct buffer *out, const id_index *ids);
