#include "record/name_store.h"

#include "base/id_map.h"
#include "base/interner.h"
#include "format/names_extension.h"

enum {
    /* Past this many in one module, they are forgotten, and some are written a second time. */
    MAX_REMEMBERED_OFFSETS = 1 << 17
};

/* What the current output has of one module. */
struct written_names {
    uint64_t output;
    bool described;
    bool unreadable; /* the description gives the reason for all its addresses */
    bool in_round;
    uint64_t last_sample_time;
    struct id_map offsets;
    struct interner functions;
    struct interner texts;
    struct names_list_encoder function_list;
    struct names_list_encoder line_list;
};

static void *written_names_new(UNUSED struct module *module, UNUSED void *context)
{
    return NEW(struct written_names);
}

static void written_names_clear(struct written_names *written)
{
    id_map_free(&written->offsets);
    interner_free(&written->functions);
    interner_free(&written->texts);
    buffer_free(&written->function_list.records);
    buffer_free(&written->line_list.records);
    *written = (struct written_names){0};
}

static void written_names_free(void *written)
{
    written_names_clear(written);
    free(written);
}

static struct written_names *written_names_of(struct module *module)
{
    static const struct module_slot_maker maker = {written_names_new, written_names_free};
    return module_slot_get(module, MODULE_SLOT_STORING, &maker, NULL);
}

/* Returns the reason that it gave, which is the file's own unless `reason` is one. */
static enum unknown_reason put_description(struct name_store *store, struct module *module,
                                           enum unknown_reason reason, struct buffer *out)
{
    struct file_description description;
    module_describe(module, &description);
    name_build_ids_add(&store->build_ids, module, &description.build_id);
    if (!module->file_number)
        return description.why_unread ? description.why_unread : UNKNOWN_NOT_STORED;
    struct names_file file = {
        .number = module->file_number,
        .reason = (uint8_t)(reason ? reason : description.why_unread),
        .path = module->facts.path,
        .build_id = description.build_id,
        .size = description.size,
        .modified = description.modified,
        .fingerprint = description.fingerprint,
    };
    for (size_t i = 0; i < description.segment_count; i++) {
        const struct elf_segment *segment = &description.segments[i];
        if (segment->executable && file.segment_count < NAMES_MAX_SEGMENTS)
            file.segments[file.segment_count++] =
                (struct names_segment){segment->offset, segment->address, segment->file_size};
    }
    names_file_encode(out, &file);
    return file.reason;
}

static struct written_names *describe_once(struct name_store *store, struct module *module,
                                           struct buffer *out)
{
    struct written_names *written = written_names_of(module);
    if (likely(written->described && written->output == store->output))
        return written;
    written_names_clear(written);
    written->output = store->output;
    written->described = true;
    written->unreadable = put_description(store, module, UNKNOWN_NONE, out) != UNKNOWN_NONE;
    written->function_list = (struct names_list_encoder){EXTENSION_NAMES, module->file_number};
    written->line_list = (struct names_list_encoder){EXTENSION_LINES, module->file_number};
    return written;
}

void name_store_describe(struct name_store *store, struct module *module, struct buffer *out)
{
    describe_once(store, module, out);
}

static void put_function(struct written_names *written, uint64_t offset,
                         const struct resolution *resolution)
{
    struct names_function function = {
        .start = resolution->function_start,
        .size = resolution->function_size,
        .reason = (uint8_t)resolution->why_unknown,
        .name = resolution->frames[resolution->frame_count - 1].name,
    };
    if (!function.name && !function.reason)
        function.reason = UNKNOWN_NO_SYMBOL;
    /* A symbol with no size reaches at least as far as the addresses that it named. */
    if (!function.reason && function.start <= offset)
        function.size = MAX(function.size, offset - function.start + 1);
    else if (!function.size)
        function.start = offset;

    uint32_t known = interner_count(&written->functions);
    const uint64_t extent[] = {function.start, function.size};
    if (interner_add(&written->functions, extent, sizeof(extent)) == known)
        names_list_put_function(&written->function_list, &function);
}

static uint64_t text_number(struct written_names *written, const char *text)
{
    if (!text)
        return 0;
    uint32_t known = interner_count(&written->texts);
    uint32_t index = interner_add(&written->texts, text, strlen(text));
    if (index == known)
        names_list_put_line(&written->line_list, &(struct names_line){.text = text});
    return index + 1;
}

static void put_source(struct written_names *written, uint64_t offset,
                       const struct resolution *resolution)
{
    size_t count = resolution->frame_count;
    if (count == 1 && !resolution->frames[0].source_file)
        return;
    struct names_line line = {.offset = offset, .frame_count = count};
    for (size_t i = 0; i < count; i++) {
        const struct source_frame *frame = &resolution->frames[i];
        line.frames[i].name = i + 1 < count ? text_number(written, frame->name) : 0;
        line.frames[i].source_file = text_number(written, frame->source_file);
        line.frames[i].line = frame->line;
    }
    names_list_put_line(&written->line_list, &line);
}

void name_store_add(struct name_store *store, struct module *module, uint64_t offset, uint64_t time,
                    struct buffer *out)
{
    struct written_names *written = describe_once(store, module, out);
    if (written->unreadable)
        return;
    written->last_sample_time = time;
    if (!written->in_round) {
        written->in_round = true;
        module->holds++;
        vector_push(&store->in_round, module);
    }
    if (likely(id_map_get(&written->offsets, offset)))
        return;
    if (id_map_count(&written->offsets) == MAX_REMEMBERED_OFFSETS)
        id_map_free(&written->offsets);
    id_map_put(&written->offsets, offset, written);

    struct resolution resolution;
    symbolizer_resolve(store->symbolizer, module, offset, true, &resolution);
    put_function(written, offset, &resolution);
    put_source(written, offset, &resolution);
}

static void end_round(struct name_store *store)
{
    vector_for_each(module, &store->in_round) {
        written_names_of(*module)->in_round = false;
        (*module)->holds--;
    }
    store->in_round.count = 0;
}

void name_store_flush(struct name_store *store, struct buffer *out)
{
    vector_for_each(module, &store->in_round) {
        struct written_names *written = written_names_of(*module);
        names_list_flush(&written->function_list, out);
        names_list_flush(&written->line_list, out);
        /* A task that goes on after its library was overwritten runs the new file's code. */
        if (module_was_overwritten_before(*module, written->last_sample_time))
            written->unreadable = put_description(store, *module, UNKNOWN_OVERWRITTEN, out);
    }
    end_round(store);
}

void name_store_restart(struct name_store *store)
{
    end_round(store);
    store->output++;
    name_build_ids_clear(&store->build_ids);
}

void name_store_free(struct name_store *store)
{
    end_round(store);
    vector_free(&store->in_round);
    name_build_ids_clear(&store->build_ids);
}

void name_binding_encode(struct buffer *out, struct mapping_binding binding)
{
    if (binding.file_number || binding.why_not)
        names_mapping_encode(out, &(struct names_mapping){
                                      .pid = binding.pid,
                                      .time = binding.time,
                                      .start = binding.start,
                                      .file_number = binding.file_number,
                                      .reason = (uint8_t)binding.why_not,
                                  });
}
