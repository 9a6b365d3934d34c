#include "view/diff.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/diff_sides.h"
#include "view/caveats.h"
#include "view/flame.h"

enum {
    CAVEAT_LIST_LIMIT = 3
};

enum diff_format {
    DIFF_TABLE,
    DIFF_CSV,
    DIFF_JSON,
};

struct diff_settings {
    struct read_options read;
    struct side_options sides[SIDE_COUNT];
    enum diff_format format;
    const char *event;
    const char *path;
};

#define AT(field) offsetof(struct diff_settings, field)

static const struct option_row diff_rows[] = {
    {0, "base", "SELECTOR=VALUE", &option_side, AT(sides[SIDE_BASE]),
     "what to compare against, such as container=stable or time=0%-50%; may be repeated"},
    {0, "target", "SELECTOR=VALUE", &option_side, AT(sides[SIDE_TARGET]), "what to compare"},
    {'e', "event", "EVENT", &option_text, AT(event), "the event to compare (default: the first)"},
    {0, "format", "table|csv|json", OPTION_CHOICE("table", "csv", "json"), AT(format),
     "how to print the rows"},
    {'o', "output", "FILE.html", &option_text, AT(path),
     "write a differential flame graph; a file with another ending gets the rows"},
    {0},
};

static bool wants_page(const struct diff_settings *settings)
{
    const char *path = settings->path;
    return path && (text_ends_with(path, ".html") || text_ends_with(path, ".htm"));
}

static struct error *write_page(struct diff_sides *sides, const char *path)
{
    /* The page matches events by name. */
    sides->profiles[SIDE_TARGET]->events.items[sides->of[SIDE_TARGET].event].name =
        comparison_side_event(&sides->of[SIDE_BASE])->name;

    bool timed = comparison_has_durations(sides->of);
    struct flame_side halves[SIDE_COUNT];
    for (enum side index = 0; index < SIDE_COUNT; index++) {
        const struct comparison_side *side = &sides->of[index];
        halves[index] =
            (struct flame_side){side->profile, side->name, timed ? 1 / side->seconds : 1};
    }
    struct flame_options options = {.by = FLAME_BY_NONE, .threads = sides->threads};
    struct output output;
    TRY(output_open(&output, path));
    flame_write_difference(&halves[SIDE_BASE], &halves[SIDE_TARGET], &options, &output);
    TRY(output_close(&output, NULL));
    log_note("wrote %s", path);
    return NULL;
}

static void log_caveats(const struct comparison_side *side, bool stacks)
{
    CLEANUP(caveats_free) struct caveats caveats;
    caveats_collect(&caveats, side->profile, side->event);
    if (!stacks)
        caveats.checked_stacks = 0;
    caveats_log_as(&caveats, CAVEAT_LIST_LIMIT, side->name);
}

static struct error *print_rows(const struct diff_settings *settings,
                                const struct diff_sides *sides)
{
    CLEANUP(comparison_free) struct comparison comparison;
    comparison_build(&comparison, sides->of);
    if (comparison_is_mostly_unmatched(&comparison))
        log_warning("the two sides have few functions in common: they are matched by name and by "
                    "the name of their file");

    struct output output;
    if (settings->path)
        TRY(output_open(&output, settings->path));
    else
        output_open_paged(&output);
    if (settings->format == DIFF_TABLE)
        diff_print_table(&comparison, &output);
    else if (settings->format == DIFF_CSV)
        diff_print_csv(&comparison, &output);
    else
        diff_print_json(&comparison, &output);
    return output_close(&output, NULL);
}

static struct error *run_diff(struct invocation *invocation)
{
    struct diff_settings *settings = invocation->settings;
    if (wants_page(settings) && settings->format != DIFF_TABLE)
        return error_usage("%s would be a flame graph, which takes no --format", settings->path);
    struct diff_request request = {
        .read = &settings->read,
        .options = settings->sides,
        .operands = invocation->operands,
        .event = settings->event,
        .detail = {.stacks = wants_page(settings), .inlines = settings->read.inlines == TOGGLE_ON},
    };
    CLEANUP(diff_sides_free) struct diff_sides sides = {0};
    TRY(diff_sides_read(&sides, &request));
    for (enum side side = 0; side < SIDE_COUNT; side++)
        log_caveats(&sides.of[side], request.detail.stacks);
    return wants_page(settings) ? write_page(&sides, settings->path) : print_rows(settings, &sides);
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Compare two recordings, or two selections of one",
    .synopsis = "[OLD NEW] [--base SELECTOR=VALUE --target SELECTOR=VALUE] [OPTION..]",
    .description =
        "It lists the functions whose own time changed, the largest rise first, with CPU time, "
        "CPUs used and share on both sides. Functions are matched by name and file name. "
        "Durations and frequencies may differ. A change within sampling noise is marked with ~."
        "\n\n"
        "OLD and NEW are perf.data.old and perf.data unless given. With --base and --target, the "
        "default is perf.data on both sides. Plain selectors apply to both.",
    .examples =
        (const struct example[]){
            {"cgperf diff", "the last recording against the one before"},
            {"cgperf diff old.data new.data --container web", "one container, before and after"},
            {"cgperf diff --base container=stable --target container=canary", "two containers"},
            {"cgperf diff --base time=0%-50% --target time=50%-100% -o diff.html",
             "two halves, as a flame graph"},
            {0},
        },
    .groups =
        (const struct option_group[]){
            {"The comparison", diff_rows, 0},
            READ_OPTION_GROUPS(AT(read)),
            {0},
        },
    .settings_size = sizeof(struct diff_settings),
    .operands = OPERANDS_WORDS,
    .run = run_diff,
};
