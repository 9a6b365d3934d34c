#include "cli/diff_sides.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "profile/event_name.h"

enum {
    NAME_LIST_LIMIT = 4
};

static const char *const side_nouns[SIDE_COUNT] = {"base", "target"};

/* Every member of a selection is a vector. */
typedef VECTOR(void) any_vector;

static bool names_selector(const char *name, const struct option_row *row)
{
    const char *rest = text_after_prefix(row->name, name);
    return rest && (!*rest || text_equal(rest, "s"));
}

static struct error *parse_side(const char *text, void *field, struct arena *storage)
{
    struct side_options *side = field;
    const char *equals = strchr(text, '=');
    AUTO_FREE char *name = xstrndup(text, strcspn(text, "="));
    CLEANUP(vector_free) text_vector known = {0};
    for (const struct option_row *row = selector_option_rows; row->type; row++) {
        if (equals && names_selector(name, row)) {
            vector_push(&side->spellings, text);
            return row->type->parse(equals + 1, (char *)&side->selection + row->offset, storage);
        }
        vector_push(&known, row->name);
    }
    AUTO_FREE char *list = text_join(&known, ", ", SIZE_MAX);
    return error_cure(error_usage("'%s' is not SELECTOR=VALUE", text), "The selectors are %s.",
                      list);
}

static void release_side(void *field)
{
    struct side_options *side = field;
    options_release((const struct option_group[]){{.rows = selector_option_rows}, {0}},
                    &side->selection);
    vector_free(&side->spellings);
}

const struct option_type option_side = {.parse = parse_side, .release = release_side};

/* A side's own selectors replace common ones of their kind. The result borrows from both. */
static struct selection combine(const struct selection *common, const struct selection *own)
{
    struct selection combined = *common;
    for (const struct option_row *row = selector_option_rows; row->type; row++) {
        any_vector values;
        memcpy(&values, (const char *)own + row->offset, sizeof(values));
        if (values.count)
            memcpy((char *)&combined + row->offset, &values, sizeof(values));
    }
    return combined;
}

static bool can_be_read_twice(const char *path)
{
    struct stat status;
    return !text_equal(path, "-") && (stat(path, &status) != 0 || !S_ISFIFO(status.st_mode));
}

static struct error *choose_one_recording(struct diff_sides *sides,
                                          const struct diff_request *request)
{
    if (!request->options[SIDE_BASE].spellings.count ||
        !request->options[SIDE_TARGET].spellings.count)
        return error_cure(error_usage("one recording needs both --base and --target"),
                          "For two recordings, use: cgperf diff OLD NEW");
    text_vector *paths = &sides->paths[SIDE_BASE];
    vector_for_each(path, &request->read->paths)
        vector_push(paths, *path);
    if (!paths->count)
        vector_push(paths, request->operands[0] ?: "perf.data");
    vector_for_each(path, paths) {
        if (!can_be_read_twice(*path))
            return error_cure(error_usage("two selections cannot be read from one pipe"),
                              "Save the recording to a file first.");
        vector_push(&sides->paths[SIDE_TARGET], *path);
    }
    return NULL;
}

static struct error *choose_paths(struct diff_sides *sides, const struct diff_request *request)
{
    char **operands = request->operands;
    size_t count = 0;
    while (operands[count])
        count++;
    if (count > 2 || (count && request->read->paths.count))
        return error_usage("give either OLD and NEW, or -i with --base and --target");
    bool has_selections = request->options[SIDE_BASE].spellings.count ||
                          request->options[SIDE_TARGET].spellings.count;
    if (count < 2 && (has_selections || request->read->paths.count))
        return choose_one_recording(sides, request);
    vector_push(&sides->paths[SIDE_BASE], count == 2 ? operands[0] : "perf.data.old");
    vector_push(&sides->paths[SIDE_TARGET], count ? operands[count - 1] : "perf.data");
    return NULL;
}

static bool read_the_same_files(const struct diff_sides *sides)
{
    return text_equal(sides->paths[SIDE_BASE].items[0], sides->paths[SIDE_TARGET].items[0]);
}

static char *name_side(const struct diff_sides *sides, const text_vector *spellings, enum side side)
{
    AUTO_FREE char *files = text_join(&sides->paths[side], ", ", NAME_LIST_LIMIT);
    AUTO_FREE char *selectors = text_join(spellings, " ", NAME_LIST_LIMIT);
    if (!spellings->count)
        return TAKE(files);
    return read_the_same_files(sides) ? TAKE(selectors) : xasprintf("%s %s", files, selectors);
}

static bool selects_by_time(const struct selection *selection)
{
    return selection->times.count || selection->since.count || selection->until.count;
}

/* If the side has a span already, that takes the place of its --since and --until. */
static struct error *read_side(struct diff_sides *sides, const struct diff_request *request,
                               enum side side)
{
    struct read_options options = *request->read;
    options.paths = sides->paths[side];
    options.selection = combine(&options.selection, &request->options[side].selection);
    options.symbols.debuginfod = &sides->debuginfod;
    struct read_request read;
    TRY(read_options_request(&options, &read));
    if (time_span_is_set(sides->spans[side]))
        read.span = sides->spans[side];
    sides->spans[side] = read.span;
    sides->names[side] =
        sides->names[side] ?: name_side(sides, &request->options[side].spellings, side);
    /* Losses belong to a time, so two selections of one time have the same. */
    if (selects_by_time(&request->options[SIDE_BASE].selection) ||
        selects_by_time(&request->options[SIDE_TARGET].selection))
        read.name_for_losses = sides->names[side];
    else
        read.losses_were_told = side == SIDE_TARGET && read_the_same_files(sides);
    read.event = request->event;
    read.known = &sides->containers;
    TRY(read_profile(&read, &request->detail, &sides->profiles[side]));
    sides->threads = read.threads;
    sides->of[side] = (struct comparison_side){
        .profile = sides->profiles[side],
        .seconds = (double)profile_duration(sides->profiles[side]) / (double)NS_PER_SECOND,
        .name = sides->names[side],
    };
    return NULL;
}

/* A thinned window counts whole, so one in which two ranges meet would be compared with itself. */
static struct error *leave_out_shared_window(struct diff_sides *sides,
                                             const struct diff_request *request)
{
    enum side first =
        sides->spans[SIDE_BASE].since < sides->spans[SIDE_TARGET].since ? SIDE_BASE : SIDE_TARGET;
    enum side second = first == SIDE_BASE ? SIDE_TARGET : SIDE_BASE;
    struct time_span *early = &sides->spans[first], *late = &sides->spans[second];
    struct time_span shared = {sides->profiles[second]->thinning.span.since,
                               sides->profiles[first]->thinning.span.until};
    if (!read_the_same_files(sides) || !early->until || early->until > late->since ||
        !shared.since || early->until <= shared.since || late->since >= shared.until)
        return NULL;
    AUTO_FREE char *window =
        xasprintf("the thinned window from %s to %s", time_format(shared.since).text,
                  time_format(shared.until).text);
    if (early->since >= shared.since || (late->until && late->until <= shared.until))
        return error_cure(
            error_new("both sides take in %s, which cannot be cut, and one has nothing else",
                      window),
            "Choose ranges that reach into other windows.");
    log_note("both sides take in %s, so they are read again without it", window);
    early->until = shared.since;
    late->since = shared.until;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        profile_free(TAKE(sides->profiles[side]));
        TRY(error_context(read_side(sides, request, side), "the %s, without %s", side_nouns[side],
                          window));
    }
    return NULL;
}

/* The closest to `wanted` among the events that count the same thing. */
static bool find_counterpart(struct comparison_side *side, const struct profile_event *wanted)
{
    int best = 0;
    for (uint32_t i = 0; i < side->profile->events.count; i++) {
        const struct profile_event *event = &side->profile->events.items[i];
        int closeness = text_equal(event->name, wanted->name) +
                        event_names_share_stem(event->name, wanted->name) +
                        (event->is_clock && wanted->is_clock);
        if (closeness > best) {
            best = closeness;
            side->event = i;
        }
    }
    return best;
}

bool diff_sides_of_event(const struct diff_sides *sides, uint32_t base_event,
                         struct comparison_side of[SIDE_COUNT])
{
    memcpy(of, sides->of, sizeof(sides->of));
    of[SIDE_BASE].event = base_event;
    return find_counterpart(&of[SIDE_TARGET], comparison_side_event(&of[SIDE_BASE])) &&
           comparison_side_event(&of[SIDE_TARGET])->samples;
}

static bool has_modifier(const char *name, char modifier)
{
    return strchr(name + event_name_stem_size(name), modifier) &&
           !strchr(name + event_name_stem_size(name), '=');
}

static struct error *choose_events(struct diff_sides *sides, const char *name)
{
    struct comparison_side *base = &sides->of[SIDE_BASE];
    struct comparison_side *target = &sides->of[SIDE_TARGET];
    TRY(error_context(profile_choose_event(base->profile, name, &base->event), "the base"));
    const struct profile_event *event = comparison_side_event(base);
    if (!find_counterpart(target, event)) {
        AUTO_FREE char *list = profile_list_events(target->profile);
        return error_cure(error_new("the target has no event to compare with %s", event->name),
                          "It has: %s. Choose one that both have with -e, or record both alike.",
                          list);
    }
    const struct profile_event *other = comparison_side_event(target);
    TRY(error_context(profile_event_check_samples(other), "the target"));
    if (has_modifier(event->name, 'u') != has_modifier(other->name, 'u') ||
        has_modifier(event->name, 'k') != has_modifier(other->name, 'k'))
        log_warning("%s and %s do not sample the same code", event->name, other->name);
    return NULL;
}

static struct error *check_containers(const struct container_values *values)
{
    vector_for_each(prefix, &values->prefixes)
        if (text_vector_has(&values->names, *prefix))
            return error_cure(
                error_new("only the target has a container named %s", *prefix),
                "For the one in the base whose id starts so, give --base more of it.");
    return NULL;
}

struct error *diff_sides_read(struct diff_sides *sides, const struct diff_request *request)
{
    TRY(choose_paths(sides, request));
    for (enum side side = 0; side < SIDE_COUNT; side++)
        TRY(error_context(read_side(sides, request, side), "the %s", side_nouns[side]));
    TRY(check_containers(&sides->containers));
    TRY(leave_out_shared_window(sides, request));
    TRY(choose_events(sides, request->event));
    comparison_align_names(sides->profiles, &sides->versions);
    return NULL;
}

void diff_sides_free(struct diff_sides *sides)
{
    vector_free(&sides->versions);
    container_values_free(&sides->containers);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        vector_free(&sides->paths[side]);
        cleanup_profile(&sides->profiles[side]);
        free(sides->names[side]);
    }
}
