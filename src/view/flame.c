#include "view/flame.h"

#include "base/text.h"
#include "view/caveats.h"
#include "view/flame_encoding.h"
#include "view/flame_page.h"
#include "view/flame_usage.h"

enum {
    CAVEAT_LIST_LIMIT = 10,
    NAME_LIST_LIMIT = 3,
};

struct profile_detail flame_detail(bool inlines)
{
    return (struct profile_detail){
        .labels = LABEL_CGROUP | LABEL_COMM,
        .stacks = true,
        .inlines = inlines,
        .time_step = FLAME_FINEST_STEP,
        .max_time_steps = FLAME_MAX_STEPS,
    };
}

static const char *json_bool(bool value)
{
    return value ? "true" : "false";
}

static void put_caveats(struct buffer *out, const struct profile *profile, uint32_t event)
{
    CLEANUP(caveats_free) struct caveats caveats;
    caveats_collect(&caveats, profile, event);
    CLEANUP(caveat_lines_free) struct caveat_lines lines = {0};
    caveats_describe(&caveats, CAVEAT_LIST_LIMIT, &lines);
    buffer_put_char(out, '[');
    vector_for_each(line, &lines.lines) {
        if (line != lines.lines.items)
            buffer_put_char(out, ',');
        flame_put_text(out, *line);
    }
    buffer_put_char(out, ']');
}

static void put_event(struct buffer *out, const struct profile *profile, uint32_t index)
{
    const struct profile_event *event = &profile->events.items[index];
    buffer_put_text(out, "{\"name\":");
    flame_put_text(out, event->name);
    buffer_printf(out, ",\"isClock\":%s,\"isOffCpu\":%s,\"hasStacks\":%s,\"samples\":",
                  json_bool(event->is_clock), json_bool(event->is_off_cpu),
                  json_bool(event->has_stacks));
    buffer_put_decimal(out, event->samples, 0);
    buffer_put_text(out, ",\"caveats\":");
    put_caveats(out, profile, index);
    buffer_put_char(out, '}');
}

/* The distinct paths or hosts of the inputs, as one text that the caller frees. */
static char *list_inputs(const struct profile *profile, bool hosts)
{
    CLEANUP(interner_free) struct interner seen = {0};
    CLEANUP(vector_free) text_vector names = {0};
    vector_for_each(input, &profile->inputs) {
        const char *name = hosts ? input->host : path_basename(input->path);
        if (name && interner_add(&seen, name, strlen(name)) == names.count)
            vector_push(&names, name);
    }
    return text_join(&names, ", ", NAME_LIST_LIMIT);
}

static void put_side(struct buffer *out, const struct flame_side *side)
{
    AUTO_FREE char *files = list_inputs(side->profile, false);
    AUTO_FREE char *hosts = list_inputs(side->profile, true);
    buffer_put_text(out, "{\"name\":");
    flame_put_text(out, side->name ?: files);
    buffer_put_text(out, ",\"hosts\":");
    flame_put_text(out, hosts);
    /* In millionths of millionths, so that no locale can put a comma in. */
    buffer_printf(out, ",\"scale\":%.0fe-12,\"events\":[", side->scale * 1e12);
    for (uint32_t event = 0; event < side->profile->events.count; event++) {
        if (event)
            buffer_put_char(out, ',');
        put_event(out, side->profile, event);
    }
    buffer_put_text(out, "]}");
}

static void put_facts(struct buffer *out, const struct flame_side *sides, size_t side_count,
                      const struct flame_timeline *timeline, enum flame_grouping by)
{
    static const char *const group_nouns[] = {"Container", "Pod", "Cgroup", "Command", ""};
    buffer_printf(out, "{\"groupNoun\":\"%s\",\"sides\":[", group_nouns[by]);
    for (size_t i = 0; i < side_count; i++) {
        if (i)
            buffer_put_char(out, ',');
        put_side(out, &sides[i]);
    }
    buffer_put_text(out, "],\"timeline\":");
    flame_timeline_put_json(out, timeline, sides->profile);
    buffer_put_text(out, ",\"usage\":");
    flame_usage_put_json(out, sides->profile, by, timeline);
    buffer_put_char(out, '}');
}

static void write_page(const struct flame_side *sides, size_t side_count,
                       const struct flame_timeline *timeline, const struct flame_options *options,
                       struct output *output)
{
    CLEANUP(flame_tree_free) struct flame_tree tree = {0};
    flame_frames_init(&tree.frames, options->by, side_count > 1);
    for (size_t i = 0; i < side_count; i++)
        flame_tree_add(&tree, sides[i].profile, timeline);
    flame_tree_finish(&tree);

    CLEANUP(buffer_free) struct buffer facts = {0};
    put_facts(&facts, sides, side_count, timeline, options->by);

    size_t limit = options->size_limit ?: FLAME_PAGE_SIZE_LIMIT;
    size_t fixed = strlen(flame_page_head) + strlen(flame_page_tail);
    buffer_put_text(&output->buffer, flame_page_head);
    flame_encode(&output->buffer, &tree, &facts, limit - MIN(limit, fixed), options->threads);
    buffer_put_text(&output->buffer, flame_page_tail);
}

void flame_write(const struct profile *profile, const struct flame_options *options,
                 struct output *output)
{
    CLEANUP(flame_timeline_free) struct flame_timeline timeline;
    flame_timeline_plan(&timeline, profile);
    write_page(&(struct flame_side){.profile = profile, .scale = 1}, 1, &timeline, options, output);
}

void flame_write_difference(const struct flame_side *before, const struct flame_side *after,
                            const struct flame_options *options, struct output *output)
{
    const struct flame_side sides[] = {*before, *after};
    write_page(sides, ARRAY_SIZE(sides), &(struct flame_timeline){0}, options, output);
}
