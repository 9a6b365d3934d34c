#include "view/caveats.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/log.h"
#include "base/text.h"
#include "profile/weight.h"

enum {
    LONG_LIST_LIMIT = 10
};

static int compare_unknown(const void *left_code, const void *right_code)
{
    const struct unknown_code *left = left_code;
    const struct unknown_code *right = right_code;
    return COMPARE(right->samples, left->samples)
               ?: text_compare(left->dso, right->dso)
               ?: text_compare(left->why, right->why) ?: text_compare(left->cure, right->cure);
}

static void list_unknown(struct caveats *caveats, const struct profile *profile,
                         const uint64_t *samples_by_function)
{
    CLEANUP(interner_free) struct interner seen = {0};
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct profile_function *function = &profile->functions.items[i];
        if (function->name || !samples_by_function[i])
            continue;
        struct unknown_code code = {profile->dsos.items[function->dso].path, function->why_unknown,
                                    function->cure, 0};
        if (caveats->event->is_off_cpu && !code.dso)
            code = (struct unknown_code){.why = "no stack was taken, as the thread was new or "
                                                "the switches were too many"};
        const char *key[] = {code.dso, code.why, code.cure};
        uint32_t index = interner_add(&seen, key, sizeof(key));
        if (index == caveats->unknown.count)
            vector_push(&caveats->unknown, code);
        caveats->unknown.items[index].samples += samples_by_function[i];
        caveats->unknown_samples += samples_by_function[i];
    }
    vector_sort(&caveats->unknown, compare_unknown);
}

void caveats_collect(struct caveats *caveats, const struct profile *profile, uint32_t event)
{
    *caveats = (struct caveats){
        .event = &profile->events.items[event],
        .lost_task_records = profile->lost_task_records,
    };
    AUTO_FREE uint64_t *samples_by_function = xcalloc(profile->functions.count, sizeof(uint64_t));
    vector_for_each(entry, &profile->entries) {
        const struct labels *labels = &profile->labels.items[entry->labels];
        if (labels->event != event)
            continue;
        uint32_t leaf = profile_stack_of(profile, entry).locations[0];
        samples_by_function[profile->locations.items[leaf].function] += entry->samples;
        caveats->stack_ends[labels->stack_end] += entry->samples;
        if (labels->stack_end != STACK_UNCHECKED)
            caveats->checked_stacks += entry->samples;
    }
    list_unknown(caveats, profile, samples_by_function);
}

void caveats_free(struct caveats *caveats)
{
    vector_free(&caveats->unknown);
}

PRINTF_LIKE(2, 3) static void add_line(struct caveat_lines *lines, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = xvasprintf(format, arguments);
    va_end(arguments);
    vector_push(&lines->lines, arena_copy_text(&lines->storage, line));
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void describe_losses(const struct caveats *caveats, struct caveat_lines *lines)
{
    const struct profile_event *event = caveats->event;
    if (event->lost)
        add_line(lines,
                 "Lost: %" PRIu64 " sample%s (%.1f%%). Record with a lower -F or a larger -m.",
                 event->lost, plural(event->lost),
                 percent_of(event->lost, event->lost + event->samples + event->unselected_samples));
    if (caveats->lost_task_records)
        add_line(lines, "Lost: %" PRIu64 " task record%s, so some names may be missing.",
                 caveats->lost_task_records, plural(caveats->lost_task_records));
}

static void describe_throttling(const struct profile_event *event, struct caveat_lines *lines)
{
    if (event->throttles)
        add_line(lines,
                 "Throttled: the kernel paused %s %" PRIu64 " time%s, for %.1f ms in all. Sample "
                 "less often.",
                 event->name, event->throttles, plural(event->throttles),
                 (double)event->throttled_time / (double)NS_PER_MS);
}

static void describe_unknown(const struct caveats *caveats, size_t limit,
                             struct caveat_lines *lines)
{
    if (!caveats->unknown_samples)
        return;
    size_t shown = MIN(limit, caveats->unknown.count);
    size_t files = caveats->unknown.count;
    AUTO_FREE char *most =
        shown && shown < files ? xasprintf(" in %zu files, led by", files) : xstrdup("");
    add_line(lines, "Unknown functions: %" PRIu64 " sample%s (%.1f%%)%s", caveats->unknown_samples,
             plural(caveats->unknown_samples),
             percent_of(caveats->unknown_samples, caveats->event->samples), most);
    for (size_t i = 0; i < shown; i++) {
        const struct unknown_code *code = &caveats->unknown.items[i];
        add_line(lines, "  %" PRIu64 " in %s%s%s", code->samples, code->dso ?: "[unknown]",
                 code->why ? ": " : "", code->why ?: "");
        /* Files that follow one another share one cure. */
        if (code->cure && (i + 1 == shown || !text_equal(code->cure, code[1].cure)))
            add_line(lines, "    %s", code->cure);
    }
}

static int compare_stack_ends(const void *left_end, const void *right_end, void *context)
{
    const uint64_t *samples = context;
    uint32_t left = *(const uint32_t *)left_end;
    uint32_t right = *(const uint32_t *)right_end;
    return COMPARE(samples[right], samples[left]) ?: COMPARE(left, right);
}

/* The most common first. */
static u32_vector truncation_reasons(const struct caveats *caveats)
{
    u32_vector ends = {0};
    for (enum stack_end end = 0; end < STACK_END_COUNT; end++)
        if (stack_end_is_truncated(end) && caveats->stack_ends[end])
            vector_push(&ends, end);
    vector_sort_with(&ends, compare_stack_ends, (void *)caveats->stack_ends);
    return ends;
}

static void describe_stacks(const struct caveats *caveats, size_t limit, struct caveat_lines *lines)
{
    if (!caveats->checked_stacks)
        return;
    uint64_t whole = caveats->stack_ends[STACK_WHOLE];
    double share = percent_of(whole, caveats->checked_stacks);
    /* A frame-pointer stack is only ever known to be cut, so such stacks have no share. */
    if (!whole && caveats->stack_ends[STACK_UNCHECKED])
        add_line(lines, "Stacks that are known to stop short: %" PRIu64, caveats->checked_stacks);
    else
        add_line(lines, "Whole stacks: %.1f%% (%" PRIu64 " of %" PRIu64 ")",
                 whole < caveats->checked_stacks ? MIN(share, 99.9) : share, whole,
                 caveats->checked_stacks);
    CLEANUP(vector_free) u32_vector ends = truncation_reasons(caveats);
    for (size_t i = 0; i < MIN(limit, ends.count); i++)
        add_line(lines, "  %" PRIu64 " truncated: %s", caveats->stack_ends[ends.items[i]],
                 stack_end_describe(ends.items[i]));
}

static void describe_samples(const struct caveats *caveats, size_t list_limit,
                             struct caveat_lines *lines)
{
    describe_throttling(caveats->event, lines);
    describe_unknown(caveats, list_limit, lines);
    describe_stacks(caveats, list_limit, lines);
}

void caveats_describe(const struct caveats *caveats, size_t list_limit, struct caveat_lines *lines)
{
    describe_losses(caveats, lines);
    describe_samples(caveats, list_limit, lines);
}

void caveat_lines_free(struct caveat_lines *lines)
{
    vector_free(&lines->lines);
    arena_free(&lines->storage);
}

static void put_unknown_json(struct buffer *out, const struct caveats *caveats)
{
    buffer_printf(out, "{\"samples\": %" PRIu64 ", \"files\": [", caveats->unknown_samples);
    vector_for_each(code, &caveats->unknown) {
        buffer_put_text(out, code == caveats->unknown.items ? "{\"dso\": " : ", {\"dso\": ");
        escape_json(out, code->dso);
        buffer_printf(out, ", \"samples\": %" PRIu64 ", \"why\": ", code->samples);
        escape_json(out, code->why);
        buffer_put_text(out, ", \"cure\": ");
        escape_json(out, code->cure);
        buffer_put_char(out, '}');
    }
    buffer_put_text(out, "]}");
}

static void put_stacks_json(struct buffer *out, const struct caveats *caveats)
{
    if (!caveats->checked_stacks) {
        buffer_put_text(out, "null");
        return;
    }
    buffer_printf(out, "{\"checked\": %" PRIu64 ", \"whole\": %" PRIu64 ", \"truncated\": [",
                  caveats->checked_stacks, caveats->stack_ends[STACK_WHOLE]);
    CLEANUP(vector_free) u32_vector ends = truncation_reasons(caveats);
    vector_for_each(end, &ends) {
        buffer_printf(out, "%s{\"samples\": %" PRIu64 ", \"why\": ", end == ends.items ? "" : ", ",
                      caveats->stack_ends[*end]);
        escape_json(out, stack_end_describe(*end));
        buffer_put_char(out, '}');
    }
    buffer_put_text(out, "]}");
}

void caveats_put_json(struct buffer *out, const struct caveats *caveats)
{
    const struct profile_event *event = caveats->event;
    buffer_printf(out,
                  "\"lost\": %" PRIu64 ", \"lost_task_records\": %" PRIu64
                  ", \"throttles\": %" PRIu64 ", \"throttled_time\": %" PRIu64 ", \"unknown\": ",
                  event->lost, caveats->lost_task_records, event->throttles, event->throttled_time);
    put_unknown_json(out, caveats);
    buffer_put_text(out, ", \"stacks\": ");
    put_stacks_json(out, caveats);
}

void caveats_put_text(struct buffer *out, const struct profile *profile, uint32_t event,
                      const char *prefix)
{
    CLEANUP(caveats_free) struct caveats caveats;
    caveats_collect(&caveats, profile, event);
    CLEANUP(caveat_lines_free) struct caveat_lines lines = {0};
    caveats_describe(&caveats, LONG_LIST_LIMIT, &lines);
    vector_for_each(line, &lines.lines) {
        buffer_put_text(out, prefix);
        escape_terminal(out, *line);
        buffer_put_char(out, '\n');
    }
}

void caveats_log_as(const struct caveats *caveats, size_t list_limit, const char *name)
{
    CLEANUP(caveat_lines_free) struct caveat_lines lines = {0};
    describe_samples(caveats, list_limit, &lines);
    vector_for_each(line, &lines.lines)
        log_note("%s: %s", name, *line);
}

void caveats_log(const struct profile *profile, uint32_t event)
{
    CLEANUP(caveats_free) struct caveats caveats;
    caveats_collect(&caveats, profile, event);
    caveats_log_as(&caveats, LONG_LIST_LIMIT, caveats.event->name);
}
