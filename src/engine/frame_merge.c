#include "engine/frame_merge.h"

#include "base/parallel.h"

/* What a frame became. Inlined functions make it several locations. */
struct location_run {
    uint32_t count; /* 0 until the frame is merged */
    union {
        uint32_t only;
        uint32_t start; /* in the merge's `locations` */
    };
};

/* A frame that several workers met is named by the first of them. */
struct namer {
    uint32_t worker;
    uint32_t frame;
};

struct worker_frames {
    struct frame_names names;
    struct namer *namers;      /* by frame */
    struct location_run *runs; /* by frame */
};

struct merged_function {
    const struct frame *frame;
    struct location_run run;
};

struct frame_merge {
    struct profile_builder *builder;
    struct naming_options naming;
    VECTOR(struct worker_frames *) workers;
    u32_vector locations;
    struct id_map functions; /* by the address of the name */
    struct arena storage;
};

struct frame_merge *frame_merge_new(struct profile_builder *builder, bool demangle)
{
    struct frame_merge *merge = NEW(struct frame_merge);
    merge->builder = builder;
    merge->naming = (struct naming_options){
        .demangle = demangle,
        .source = builder->detail.inlines || builder->detail.lines,
    };
    return merge;
}

void frame_merge_free(struct frame_merge *merge)
{
    vector_for_each(worker, &merge->workers) {
        frame_names_free(&(*worker)->names);
        free((*worker)->namers);
        free((*worker)->runs);
    }
    vector_free(&merge->workers);
    vector_free(&merge->locations);
    id_map_free(&merge->functions);
    arena_free(&merge->storage);
    free(merge);
}

struct worker_frames *frame_merge_add_worker(struct frame_merge *merge,
                                             const struct frame_index *index)
{
    struct worker_frames *worker = arena_new(&merge->storage, struct worker_frames);
    worker->names = (struct frame_names){.index = index, .options = merge->naming};
    vector_push(&merge->workers, worker);
    return worker;
}

static struct namer find_namer(const struct frame_merge *merge, uint32_t worker, uint32_t frame)
{
    const struct code_place *place =
        frame_index_place(merge->workers.items[worker]->names.index, frame);
    for (uint32_t other = 0; other < worker; other++) {
        const struct interner *places = &merge->workers.items[other]->names.index->places;
        uint32_t known = interner_find(places, place, sizeof(*place));
        if (known != INTERNER_ABSENT)
            return (struct namer){other, known};
    }
    return (struct namer){worker, frame};
}

static void name_frames(void *context, size_t number)
{
    const struct frame_merge *merge = context;
    struct worker_frames *worker = merge->workers.items[number];
    const struct frame_index *index = worker->names.index;
    uint32_t count = interner_count(&index->places);
    worker->runs = xcalloc_dense(count, sizeof(*worker->runs));
    worker->namers = xcalloc(count, sizeof(*worker->namers));
    for (uint32_t frame = 0; frame < count; frame++)
        worker->namers[frame] = find_namer(merge, (uint32_t)number, frame);

    /* The kernel's come last, since its names may still be loading. */
    for (int kernel = 0; kernel <= 1; kernel++)
        for (uint32_t frame = 0; frame < count; frame++) {
            uint32_t mode = frame_index_place(index, frame)->flags & ADDRESS_MODE_MASK;
            if (kernel == (mode == PERF_RECORD_MISC_KERNEL) &&
                worker->namers[frame].worker == number)
                frame_names_add(&worker->names, frame);
        }
}

void frame_merge_name_all(struct frame_merge *merge)
{
    parallel_for(merge->workers.count, (unsigned)merge->workers.count, name_frames, merge);
}

const struct frame *worker_frames_name(struct worker_frames *worker, uint32_t frame)
{
    return frame_names_get(&worker->names, frame);
}

static struct location_run add_to_profile(struct frame_merge *merge, const struct frame *frame)
{
    uint32_t start = (uint32_t)merge->locations.count;
    profile_builder_add_frame(merge->builder, frame, &merge->locations);
    uint32_t count = (uint32_t)merge->locations.count - start;
    if (count == 1)
        return (struct location_run){1, .only = merge->locations.items[--merge->locations.count]};
    return (struct location_run){count, .start = start};
}

/* In most profiles all the addresses of a function are one location, which is then found once. */
static struct location_run locate(struct frame_merge *merge, const struct frame *frame)
{
    const char *name = frame_real_function(frame)->name;
    const struct profile_detail *detail = &merge->builder->detail;
    if (!name || detail->offsets || detail->lines || frame->function_count > 1)
        return add_to_profile(merge, frame);

    struct merged_function *known = id_map_get(&merge->functions, (uintptr_t)name);
    if (!known) {
        known = arena_new(&merge->storage, struct merged_function);
        id_map_put(&merge->functions, (uintptr_t)name, known);
    } else if (known->frame->dso == frame->dso && known->frame->build_id == frame->build_id &&
               known->frame->kind == frame->kind) {
        return known->run;
    }
    *known = (struct merged_function){frame, add_to_profile(merge, frame)};
    return known->run;
}

static struct location_run merge_frame(struct frame_merge *merge, struct worker_frames *worker,
                                       uint32_t frame)
{
    struct namer namer = worker->namers[frame];
    struct worker_frames *first = merge->workers.items[namer.worker];
    if (!first->runs[namer.frame].count)
        first->runs[namer.frame] = locate(merge, worker_frames_name(first, namer.frame));
    return worker->runs[frame] = first->runs[namer.frame];
}

void frame_merge_translate(struct frame_merge *merge, struct worker_frames *worker,
                           const uint32_t *frames, size_t count, u32_vector *locations)
{
    size_t end = locations->count;
    vector_reserve(locations, end + count);
    for (size_t level = 0; level < count; level++) {
        struct location_run run = worker->runs[frames[level]];
        if (unlikely(!run.count))
            run = merge_frame(merge, worker, frames[level]);
        if (likely(run.count == 1)) {
            locations->items[end++] = run.only;
            continue;
        }
        vector_reserve(locations, end + run.count + count - level);
        for (uint32_t i = 0; i < run.count; i++)
            locations->items[end++] = merge->locations.items[run.start + i];
    }
    locations->count = end;
}
