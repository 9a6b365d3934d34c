#include "engine/frame_index.h"

void frame_index_init(struct frame_index *index, struct session *session)
{
    *index = (struct frame_index){
        .session = session,
        .cache = xcalloc_dense(ADDRESS_CACHE_SIZE, sizeof(*index->cache)),
    };
}

void frame_index_free(struct frame_index *index)
{
    interner_free(&index->places);
    interner_free(&index->comms);
    id_map_free(&index->sightings);
    id_map_free(&index->callees);
    arena_free(&index->storage);
    free(index->cache);
}

static const struct mapping *find_mapping(const struct task_view *task, uint64_t address,
                                          uint32_t flags)
{
    switch (flags & ADDRESS_MODE_MASK) {
    case PERF_RECORD_MISC_KERNEL:
        return address_space_find(task->kernel, address);
    case PERF_RECORD_MISC_USER:
        return address_space_find(task->user, address);
    default:
        return NULL;
    }
}

static uint32_t add_jit_place(struct frame_index *index, const struct task_view *task,
                              uint64_t time, struct code_place place)
{
    struct jit_query query = {
        .pid = task->pid,
        .address = place.offset,
        .time = time,
        .comm = task->comm,
        .mount_namespace = task->namespaces.of[NAMESPACE_MNT],
    };
    place.jit = jit_table_find(index->session->jit, &query);
    if (place.jit)
        return interner_add(&index->places, &place, sizeof(place));

    place.pid = task->pid;
    place.comm = query.comm = interner_text(&index->comms, task->comm);
    uint32_t frame = interner_add(&index->places, &place, sizeof(place));
    struct jit_sighting *sighting = id_map_get(&index->sightings, frame);
    if (!sighting) {
        sighting = arena_new(&index->storage, struct jit_sighting);
        sighting->first = query;
        id_map_put(&index->sightings, frame, sighting);
    }
    sighting->last_time = time;
    return frame;
}

uint32_t frame_index_add(struct frame_index *index, const struct task_view *task, uint64_t time,
                         uint64_t address, uint32_t flags, struct cached_address *slot)
{
    uint64_t instruction = address - !!(flags & ADDRESS_RETURN);
    struct code_place place = {.offset = instruction, .flags = flags};
    const struct mapping *mapping = find_mapping(task, instruction, flags);
    if (mapping) {
        place.module = mapping->module;
        place.offset = mapping_offset(mapping, instruction);
        /* What is at such an address changes with time, so it is not cached. */
        if (mapping->module->facts.kind == MODULE_ANONYMOUS)
            return add_jit_place(index, task, time, place);
    }
    uint32_t frame = interner_add(&index->places, &place, sizeof(place));
    uint64_t key = address_cache_key(task, flags);
    if (key <= UINT32_MAX)
        *slot = (struct cached_address){address, (uint32_t)key, frame};
    return frame;
}

void frame_index_note_callees(struct frame_index *index, const uint32_t *frames, size_t count,
                              uint32_t first_new)
{
    for (size_t i = 1; i < count; i++)
        if (frames[i] >= first_new && frame_index_place(index, frames[i])->flags ==
                                          (PERF_RECORD_MISC_KERNEL | ADDRESS_RETURN))
            id_map_put(&index->callees, frames[i], (void *)frame_index_place(index, frames[i - 1]));
}
