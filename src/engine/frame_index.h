/* One worker's numbers for the places in code that it has met in one recording. */
#pragma once

#include "base/interner.h"
#include "engine/session.h"

/* How an address was found. The low bits are its PERF_RECORD_MISC_ mode. */
enum address_flags {
    ADDRESS_MODE_MASK = PERF_RECORD_MISC_CPUMODE_MASK,
    ADDRESS_RETURN = 1 << 3,  /* so the call is the instruction before it */
    ADDRESS_UNWOUND = 1 << 4, /* from a raw stack */
    ADDRESS_FLAG_BITS = 5,
};

struct code_place {
    struct module *module; /* NULL if nothing was mapped */
    uint64_t offset;       /* of the instruction, so less one for a return address */
    uint32_t flags;
    /* For anonymous memory: the function, or else who asked for it. */
    int32_t pid;
    const struct jit_function *jit;
    const char *comm;
};

/* When unnamed JIT code was seen. In a pipe, its name may yet come. */
struct jit_sighting {
    struct jit_query first;
    uint64_t last_time;
};

enum {
    ADDRESS_CACHE_SIZE = 1 << 17
};

struct frame_index {
    struct session *session;
    struct interner places;
    struct interner comms;
    struct id_map sightings; /* by frame */
    struct id_map callees;   /* by kernel frame: the place that it was first seen to have called */
    struct arena storage;
    /* With it a known address costs one comparison, whatever is mapped there. */
    struct cached_address {
        uint64_t address;
        uint32_t key; /* the address space and the flags; never 0 */
        uint32_t frame;
    } * cache;
};

void frame_index_init(struct frame_index *index, struct session *session);
void frame_index_free(struct frame_index *index);

uint32_t frame_index_add(struct frame_index *index, const struct task_view *task, uint64_t time,
                         uint64_t address, uint32_t flags, struct cached_address *slot);

/* Takes a callchain whose frames from the number `first_new` on have just been added. */
void frame_index_note_callees(struct frame_index *index, const uint32_t *frames, size_t count,
                              uint32_t first_new);

static inline uint64_t address_cache_key(const struct task_view *task, uint32_t flags)
{
    bool kernel = (flags & ADDRESS_MODE_MASK) == PERF_RECORD_MISC_KERNEL;
    return ((kernel ? task->kernel : task->user)->id + 1) << ADDRESS_FLAG_BITS | flags;
}

static inline struct cached_address *frame_index_slot(const struct frame_index *index,
                                                      uint64_t address, uint64_t key)
{
    uint64_t hash = (address + (key << 20)) * 0x9e3779b97f4a7c15;
    return &index->cache[hash / (UINT64_MAX / ADDRESS_CACHE_SIZE + 1)];
}

/* `key` is address_cache_key()'s. Flags other than the mode may be added to it afterwards. */
static inline uint32_t frame_index_locate_keyed(struct frame_index *index,
                                                const struct task_view *task, uint64_t time,
                                                uint64_t address, uint64_t key)
{
    struct cached_address *slot = frame_index_slot(index, address, key);
    if (likely(slot->address == address && slot->key == key))
        return slot->frame;
    return frame_index_add(index, task, time, address, key % (1 << ADDRESS_FLAG_BITS), slot);
}

static inline uint32_t frame_index_locate(struct frame_index *index, const struct task_view *task,
                                          uint64_t time, uint64_t address, uint32_t flags)
{
    return frame_index_locate_keyed(index, task, time, address, address_cache_key(task, flags));
}

static inline const struct code_place *frame_index_place(const struct frame_index *index,
                                                         uint32_t frame)
{
    return interner_key(&index->places, frame);
}
