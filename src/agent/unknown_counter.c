#include "agent/unknown_counter.h"

static bool is_unknown(struct symbolizer *symbolizer, const struct annotated_frame *frame)
{
    if (!frame->mapping)
        return true;
    if (frame->mapping->module->facts.kind == MODULE_ANONYMOUS)
        return false;
    struct resolution resolution;
    symbolizer_resolve(symbolizer, frame->mapping->module,
                       mapping_offset(frame->mapping, frame->address), false, &resolution);
    return !resolution.frames[resolution.frame_count - 1].name;
}

static void sampled(struct annotator *annotator, const struct annotated_sample *sample,
                    UNUSED struct buffer *out)
{
    struct unknown_counter *counter = container_of(annotator, struct unknown_counter, annotator);
    if (!sample->frame_count || is_unknown(counter->symbolizer, &sample->frames[0]))
        counter->count++;
}

struct annotator *unknown_counter_attach(const struct annotator_context *context, void *counter)
{
    static const struct annotator_hooks hooks = {.sampled = sampled};
    struct unknown_counter *self = counter;
    self->annotator.hooks = &hooks;
    self->symbolizer = context->session->symbolizer;
    return &self->annotator;
}
