#include "agent/unknown_counter.h"

#include "format/callchain.h"
#include "record/enrich/name_store.h"

enum {
    MAX_UNCOUNTED = 1 << 18
};

static bool is_in_interpreter(const struct runtime_instance *instances,
                              const struct unwound_frame *frame)
{
    if (!frame->mapping)
        return false;
    uint64_t offset = mapping_offset(frame->mapping, frame->address);
    for (const struct runtime_instance *each = instances; each; each = each->next) {
        if (each->runtime->is_interpreter &&
            each->file_number == frame->mapping->module->file_number)
            return !each->interpreter_size ||
                   offset - each->interpreter_offset < each->interpreter_size;
    }
    return false;
}

/* Profiles hide an interpreter's frames, and give their time to the next one outwards. */
static struct unwound_frame visible_leaf(const struct unknown_counter *counter,
                                         const struct unwound_sample *sample)
{
    const struct stamp *stamp = &sample->sample->stamp;
    const struct runtime_instance *instances =
        counter->runtimes && sample->sample->surplus.size
            ? runtime_processes_find(counter->runtimes, stamp->pid, stamp->time)
            : NULL;
    for (size_t at = 0; at < sample->frame_count; at++) {
        if (!is_in_interpreter(instances, &sample->frames[at]))
            return sample->frames[at];
    }
    return (struct unwound_frame){NULL, sample->sample->ip};
}

static void sampled(struct enricher *enricher, const struct unwound_sample *sample,
                    UNUSED struct buffer *out)
{
    struct unknown_counter *counter = container_of(enricher, struct unknown_counter, enricher);
    if (sample->is_wait)
        return;
    struct unwound_frame leaf = visible_leaf(counter, sample);
    const struct mapping *mapping = leaf.mapping;
    if (address_is_of_runtime(leaf.address) ||
        (mapping && mapping->module->facts.kind == MODULE_ANONYMOUS))
        return;
    if (!mapping || counter->uncounted.count == MAX_UNCOUNTED) {
        counter->count++;
        return;
    }
    mapping->module->holds++;
    vector_push(&counter->uncounted,
                (struct sampled_place){mapping->module, mapping_offset(mapping, leaf.address)});
}

/* A place whose symbols have not been loaded by the end of the output has no name in it. */
static void round_ended(struct enricher *enricher, bool last, UNUSED struct buffer *out)
{
    struct unknown_counter *counter = container_of(enricher, struct unknown_counter, enricher);
    size_t kept = 0;
    vector_for_each(place, &counter->uncounted) {
        bool loaded = name_store_has_loaded(place->module);
        if (!loaded && !last) {
            counter->uncounted.items[kept++] = *place;
            continue;
        }
        struct resolution found;
        if (loaded)
            symbolizer_resolve(counter->symbolizer, place->module, place->offset, false, &found);
        counter->count += !loaded || !found.frames[found.frame_count - 1].name;
        place->module->holds--;
    }
    counter->uncounted.count = kept;
}

static void destroy(struct enricher *enricher)
{
    vector_free(&container_of(enricher, struct unknown_counter, enricher)->uncounted);
}

struct enricher *unknown_counter_attach(const struct enricher_context *context, void *counter)
{
    static const struct enricher_hooks hooks = {
        .sampled = sampled, .round_ended = round_ended, .destroy = destroy};
    struct unknown_counter *self = counter;
    self->enricher.hooks = &hooks;
    self->symbolizer = context->session->symbolizer;
    self->runtimes = context->runtimes;
    return &self->enricher;
}
