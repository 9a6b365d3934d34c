#include "engine/frame_names.h"

#include "base/text.h"
#include "symbol/demangle.h"

static enum code_kind kind_of(const struct code_place *place)
{
    unsigned mode = place->flags & ADDRESS_MODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL || mode == PERF_RECORD_MISC_GUEST_KERNEL)
        return CODE_KERNEL;
    return place->module && place->module->facts.kind == MODULE_ANONYMOUS ? CODE_JIT : CODE_NATIVE;
}

static struct unknown_advice resolve_jit(const struct frame_index *index, uint32_t frame,
                                         struct resolution *resolution)
{
    struct jit_table *table = index->session->jit;
    const struct jit_function *function = frame_index_place(index, frame)->jit;
    resolution_set_unknown(resolution, UNKNOWN_NONE);
    if (!function) {
        const struct jit_sighting *sighting = id_map_get(&index->sightings, frame);
        struct jit_query last = sighting->first;
        last.time = sighting->last_time;
        function = jit_table_find(table, &sighting->first);
        if (!function || function != jit_table_find(table, &last))
            return jit_table_advice(table, &sighting->first);
    }
    resolution->frames[0].name = function->name;
    resolution->function_start = function->start;
    resolution->function_size = function->size;
    return (struct unknown_advice){0};
}

/* Start-up code has no sizes, so these take in the padding after them. None is left by a call. */
static bool is_padded_to_the_next(const char *name)
{
    static const char *const names[] = {
        "_start",      "deregister_tm_clones", "register_tm_clones", "__do_global_dtors_aux",
        "frame_dummy",
    };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (!strcmp(name, names[i]))
            return true;
    return text_starts_with(name, "__pfx_") || text_starts_with(name, "__cfi_");
}

/*
 * A callchain can also hold the first instruction of a function, where an interrupt struck or a
 * signal handler will return. The byte before it is then padding, or the stub's own lead-in.
 */
static bool may_follow_padding(const struct resolution *before, uint64_t offset)
{
    const char *name = before->frames[before->frame_count - 1].name;
    if (name)
        return is_padded_to_the_next(name);
    return !before->function_size || offset + 1 - before->function_start < before->function_size;
}

/* kallsyms hides the padding, so there it takes the frame before: an interrupt's entry code. */
static bool was_interrupted(const struct frame_index *index, uint32_t frame)
{
    const struct code_place *callee = id_map_get(&index->callees, frame);
    if (!callee || !callee->module)
        return false;
    struct resolution entry;
    symbolizer_resolve(index->session->symbolizer, callee->module, callee->offset, false, &entry);
    const char *name = entry.frames[0].name;
    return name && (text_starts_with(name, "asm_") || text_starts_with(name, "el1h_64_"));
}

static void resolve_in_module(const struct frame_names *names, uint32_t frame,
                              struct resolution *resolution)
{
    const struct code_place *place = frame_index_place(names->index, frame);
    struct symbolizer *symbolizer = names->index->session->symbolizer;
    bool source =
        names->options.source || (names->options.unwound_source && place->flags & ADDRESS_UNWOUND);
    symbolizer_resolve(symbolizer, place->module, place->offset, source, resolution);
    if (!(place->flags & ADDRESS_RETURN))
        return;
    bool at_end = place->offset + 1 == resolution->function_start + resolution->function_size;
    if (!may_follow_padding(resolution, place->offset) &&
        !(at_end && was_interrupted(names->index, frame)))
        return;
    struct resolution next;
    symbolizer_resolve(symbolizer, place->module, place->offset + 1, source, &next);
    if (next.frames[0].name && next.function_start == place->offset + 1)
        *resolution = next;
}

static struct unknown_advice resolve(const struct frame_names *names, uint32_t frame,
                                     struct resolution *resolution)
{
    const struct code_place *place = frame_index_place(names->index, frame);
    unsigned mode = place->flags & ADDRESS_MODE_MASK;
    bool guest = mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
    if (!place->module)
        resolution_set_unknown(resolution, guest ? UNKNOWN_GUEST : UNKNOWN_NOT_MAPPED);
    else if (place->module->facts.kind == MODULE_ANONYMOUS)
        return resolve_jit(names->index, frame, resolution);
    else
        resolve_in_module(names, frame, resolution);
    if (resolution->frames[resolution->frame_count - 1].name)
        return (struct unknown_advice){0};
    return symbolizer_advice(names->index->session->symbolizer, resolution->why_unknown);
}

static const char *name_to_show(struct frame_names *names, const char *linkage_name)
{
    if (!linkage_name || !names->options.demangle || linkage_name[0] != '_')
        return linkage_name;
    char *name = id_map_get(&names->demangled, (uintptr_t)linkage_name);
    if (!name) {
        names->scratch.size = 0;
        demangle(&names->scratch, linkage_name);
        name = arena_copy_text(&names->storage, buffer_text(&names->scratch));
        id_map_put(&names->demangled, (uintptr_t)linkage_name, name);
    }
    return name;
}

const struct frame *frame_names_add(struct frame_names *names, uint32_t id)
{
    const struct code_place *place = frame_index_place(names->index, id);
    struct resolution resolution;
    struct unknown_advice advice = resolve(names, id, &resolution);
    const struct build_id *build_id = place->module ? module_build_id(place->module) : NULL;
    /* perf shows a return address as it was recorded, but the call itself if it unwound it. */
    bool past_call = (place->flags & (ADDRESS_RETURN | ADDRESS_UNWOUND)) == ADDRESS_RETURN;

    struct frame *frame = arena_allocate(
        &names->storage, sizeof(*frame) + resolution.frame_count * sizeof(frame->functions[0]));
    *frame = (struct frame){
        .kind = kind_of(place),
        .dso = place->module ? place->module->path : NULL,
        .build_id = build_id && build_id->size ? build_id : NULL,
        .offset = place->offset + past_call,
        .function_start = resolution.function_start,
        .has_function_start = resolution.function_size > 0,
        .unwound = place->flags & ADDRESS_UNWOUND,
        .why_unknown = advice.why,
        .cure = advice.cure,
        .function_count = (uint32_t)resolution.frame_count,
    };
    for (size_t i = 0; i < resolution.frame_count; i++) {
        const struct source_frame *source = &resolution.frames[i];
        frame->functions[i] = (struct frame_function){
            name_to_show(names, source->name), source->name, source->source_file, source->line};
    }
    vector_extend_to(&names->frames, (size_t)id + 1);
    return names->frames.items[id] = frame;
}

void frame_names_free(struct frame_names *names)
{
    vector_free(&names->frames);
    id_map_free(&names->demangled);
    buffer_free(&names->scratch);
    arena_free(&names->storage);
}
