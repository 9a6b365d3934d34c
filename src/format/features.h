/* What a recording says about itself and its machine. Text that it lacks is NULL. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/build_id.h"
#include "base/vector.h"
#include "format/abi.h"

struct build_id_entry {
    const char *path;
    struct build_id id;
    int32_t pid; /* of a guest's machine, or -1 */
    uint16_t cpu_mode;
};

struct pmu_mapping {
    const char *name;
    uint32_t type;
};

struct features {
    const char *hostname;
    const char *os_release;
    const char *version;
    const char *arch;
    const char *cpu_description;
    const char *cpu_id;
    uint32_t cpus_available;
    uint32_t cpus_online;
    uint64_t total_memory_kb;
    text_vector command_line;
    VECTOR(struct build_id_entry) build_ids;
    uint64_t first_sample_time;
    uint64_t last_sample_time;
    /* One instant on the wall clock and on the samples' clock; 0 if it is not known. */
    uint64_t wall_clock_time;
    uint64_t sample_clock_time;
    int32_t clock_id;
    struct buffer tracing_data;
    VECTOR(struct pmu_mapping) pmus;
    bool is_stat;
    bool other_byte_order; /* raw payloads and user stacks are left in it */

    /* The reader alone sets these. */
    uint64_t present[FEATURE_ID_COUNT / 64]; /* also those that it passed over */
    uint32_t compression_level;
    uint64_t written_at; /* the file's time of change, in nanoseconds since 1970; 0 for a pipe */

    struct arena storage;
};

void features_free(struct features *features);

/* "HOSTNAME" and so on, or NULL for one that is newer than this program. */
const char *feature_name(uint64_t id);

/* Added to a sample's time, it gives the Unix time. 0 if it is not known. */
static inline uint64_t features_wall_clock_offset(const struct features *features)
{
    return features->wall_clock_time - features->sample_clock_time;
}

static inline bool features_have(const struct features *features, unsigned id)
{
    return features->present[id / 64] >> (id % 64) & 1;
}
