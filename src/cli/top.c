#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/read_options.h"
#include "cli/sampling_options.h"
#include "cli/target_options.h"
#include "profile/recent.h"
#include "record/live_profile.h"
#include "record/live_quotas.h"
#include "record/live_run.h"
#include "view/browser.h"

#define USUAL_DELAY (2 * NS_PER_SECOND)
#define SHORTEST_DELAY (100 * NS_PER_MS)
#define FIRST_SCREEN_DELAY (400 * NS_PER_MS)
#define SCREEN_REACH (10 * NS_PER_SECOND)
/* Only the recent past has limits, so a long interval is moved into it in parts. */
#define LONGEST_PART (2 * NS_PER_SECOND)
#define LATE_SAMPLE_WAIT (25 * NS_PER_MS)

struct top_settings {
    struct target_options target;
    struct sampling_options sampling;
    struct selection selection;
    struct sort_keys keys;
    uint64_t delay;
    uint64_t iterations;
    enum toggle inlines;
    enum toggle demangle;
    bool stdio;
    bool tui;
};

struct top {
    struct top_settings *settings;
    struct live_run run;
    struct live_profile *live;
    struct live_quotas *quotas;
    struct recent recent;
    struct browser *browser; /* NULL for plain text, which goes to `output` */
    struct output output;
};

static struct error *settle_settings(struct top_settings *settings)
{
    if (settings->stdio && settings->tui)
        return error_usage("give only one of --stdio and --tui");
    settings->delay = settings->delay ?: USUAL_DELAY;
    if (settings->delay < SHORTEST_DELAY)
        return error_usage("the delay is at least 0.1 seconds");
    if (!target_options_given(&settings->target))
        settings->target.all_cpus = true;
    return NULL;
}

static struct error *open_browser(struct top *top)
{
    const struct top_settings *settings = top->settings;
    if (settings->stdio || (!settings->tui && !isatty(STDOUT_FILENO)))
        return NULL;
    struct error *error = browser_open(
        &(struct browser_options){.title = "cgperf top", .keys = settings->keys, .is_live = true},
        &top->browser);
    if (settings->tui)
        return error_cure(error, "Use --stdio.");
    if (error)
        log_error_as_warning(error_context(error, "printing plain text"));
    return NULL;
}

static struct error *start(struct top *top)
{
    struct top_settings *settings = top->settings;
    TRY(settle_settings(settings));
    TRY(live_run_open(&top->run, &settings->target, NULL, false));
    TRY(open_browser(top));

    struct live_profile_options options = {
        .sampling = &settings->sampling,
        .target = top->run.target,
        .selection = &settings->selection,
        .detail = browser_detail(&settings->keys),
        .demangle = settings->demangle != TOGGLE_OFF,
    };
    options.detail.inlines = settings->inlines == TOGGLE_ON;
    options.detail.stacks = top->browser != NULL;
    TRY(live_profile_start(&options, &top->live));
    recent_init(&top->recent, clock_now(CLOCK_MONOTONIC), settings->delay,
                top->browser ? SCREEN_REACH : 0);
    top->quotas = live_quotas_start(top->run.target);
    return live_run_begin(&top->run, 0);
}

/* False if the run has ended first. */
static bool wait_until(struct top *top, uint64_t time)
{
    int descriptor = top->browser ? browser_descriptor(top->browser) : -1;
    for (;;) {
        enum live_event event = live_run_wait(&top->run, time, descriptor);
        if (event != LIVE_READABLE)
            return event == LIVE_TIME_REACHED;
        if (!browser_handle_input(top->browser))
            return false;
    }
}

static void take_samples(struct top *top)
{
    uint64_t end;
    AUTO(profile) *profile = live_profile_take(top->live, &end);
    recent_add(&top->recent, profile, end);
}

/* Gathers an interval that ends at about `due`. False if the run has ended first. */
static bool gather(struct top *top, uint64_t due, uint64_t length)
{
    for (uint64_t part_end; (part_end = clock_now(CLOCK_MONOTONIC) + LONGEST_PART) < due;) {
        if (!wait_until(top, part_end))
            return false;
        take_samples(top);
    }
    if (!wait_until(top, due))
        return false;
    /* The recorder falls behind while it reads a large file's names. */
    while (live_profile_time(top->live) < top->recent.open_start + length / 2)
        if (!wait_until(top, clock_now(CLOCK_MONOTONIC) + LATE_SAMPLE_WAIT))
            return false;
    take_samples(top);
    return true;
}

static void show_interval(struct top *top)
{
    struct snapshot snapshot = recent_close_interval(&top->recent);
    snapshot.lost_in_all = live_profile_lost_samples(top->live);
    if (top->quotas)
        live_quotas_measure(top->quotas, &snapshot);
    if (top->browser) {
        browser_show(top->browser, snapshot);
        return;
    }
    /* A reader that has stalled must not keep Ctrl-C from working. */
    live_run_allow_interruption(true);
    browser_print(&snapshot, &top->settings->keys, &top->output);
    live_run_allow_interruption(false);
    snapshot_free(&snapshot);
}

static struct error *watch(struct top *top)
{
    const struct top_settings *settings = top->settings;
    TRY(output_open(&top->output, NULL));
    uint64_t length = top->browser ? MIN(settings->delay, FIRST_SCREEN_DELAY) : settings->delay;
    uint64_t due = top->recent.open_start + length;
    uint64_t left = settings->iterations ?: UINT64_MAX;
    for (; left && !top->output.failure && gather(top, due, length); left--) {
        show_interval(top);
        length = settings->delay;
        due = MAX(due + length, clock_now(CLOCK_MONOTONIC) + length / 2);
    }
    bool prints = !top->browser;
    if (top->browser)
        browser_close(TAKE(top->browser));
    struct error *error = live_profile_stop(top->live);
    /* The target's exit, or a signal, has cut an interval short. */
    if (prints && left && !top->output.failure) {
        take_samples(top);
        show_interval(top);
    }
    if (top->output.failure == EPIPE)
        top->output.failure = 0; /* the reader has seen enough */
    return output_close(&top->output, error);
}

static struct error *run_top(struct invocation *invocation)
{
    struct top top = {.settings = invocation->settings};
    struct error *error = start(&top) ?: watch(&top);
    if (top.browser)
        browser_close(top.browser);
    if (top.live)
        live_profile_free(top.live);
    live_quotas_free(top.quotas);
    recent_free(&top.recent);
    live_run_close(&top.run);
    return error;
}

#define FIELD(name) offsetof(struct top_settings, name)

static const struct option_row display_rows[] = {
    {'d', "delay", "SECONDS", &option_duration, FIELD(delay),
     "the time between updates; by default 2"},
    {'s', "sort", "KEY,..", &option_sort_keys, FIELD(keys),
     "group by report's keys, like cgroup or pod,sym; by default by container"},
    {0, "stdio", NULL, &option_flag, FIELD(stdio),
     "print a table for each interval, as is the default for a pipe"},
    {0, "tui", NULL, &option_flag, FIELD(tui), "use the whole screen, or else fail"},
    {0, "iterations", "N", &option_count, FIELD(iterations), "stop after this many updates"},
    {0, "inline", NULL, &option_toggle, FIELD(inlines), "show inlined functions as frames"},
    {0, "demangle", NULL, &option_toggle, FIELD(demangle), "demangle C++ and Rust names (default)"},
    {0},
};

static const struct option_row selector_rows[] = {
    {0, "namespace", "TYPE:[DEV/]INODE", &option_namespaces, FIELD(selection.namespaces),
     "tasks in this Linux namespace"},
    {0, "comms", "NAME,..", &option_list, FIELD(selection.comms), "tasks with these names"},
    {0, "dsos", "FILE,..", &option_list, FIELD(selection.dsos), "samples in these files"},
    {0, "symbols", "NAME,..", &option_list, FIELD(selection.symbols), "samples in these functions"},
    {0},
};

const struct command top_command = {
    .name = "top",
    .summary = "Watch which containers and functions use the CPU",
    .synopsis = "[TARGET] [-d SECONDS] [-s KEY,..] [--stdio] [OPTION..]",
    .description =
        "Ranks the containers by the CPU that they use now, and shows how often a quota throttles "
        "each. Enter leads to a container's functions, and from there to callers and callees; ? "
        "lists the keys.\n\n"
        "Without a target it watches the whole machine. Nothing is written to disk.",
    .examples =
        (const struct example[]){
            {"cgperf top", "every container on the machine"},
            {"cgperf top --pod shop/checkout", "the containers of one pod"},
            {"cgperf top -G /system.slice -s cgroup,sym", "services and their functions"},
            {"cgperf top --stdio -d 5 --iterations 1", "one table, of five seconds"},
            {0},
        },
    .groups =
        (const struct option_group[]){
            {"Target", target_option_rows, FIELD(target)},
            {"Selectors", selector_rows, 0},
            {"Display", display_rows, 0},
            {"Sampling", sampling_option_rows, FIELD(sampling)},
            {0},
        },
    .settings_size = sizeof(struct top_settings),
    .run = run_top,
};
