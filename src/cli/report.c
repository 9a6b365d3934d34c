#include "view/report.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/log.h"
#include "base/parse.h"
#include "cli/command.h"
#include "cli/read_options.h"
#include "engine/history.h"
#include "view/browser.h"
#include "view/dump.h"
#include "view/header.h"
#include "view/record_stats.h"
#include "view/states.h"
#include "view/summary.h"

enum {
    UNATTENDED_HEIGHT = 36, /* of a summary that goes to no terminal */
    PROMPT_HEIGHT = 2,
};

typedef struct error *file_view_fn(struct reader *reader, struct output *output);

struct format_choice {
    bool given;
    enum report_format format;
};

struct report_settings {
    struct read_options read;
    struct report_style style;
    struct format_choice format;
    enum toggle children;
    bool stdio;
    bool tui;
    bool cgroup_tree;
    bool states;
    bool header_only;
    bool stats;
    bool dump;
};

static struct error *store_graph(const char *text, void *field, UNUSED struct arena *storage)
{
    return graph_style_parse(field, text);
}

static void turn_graph_off(void *field)
{
    *(struct graph_style *)field = (struct graph_style){.requested = true, .layout = GRAPH_NONE};
}

static bool is_no_option(const char *argument)
{
    return argument[0] != '-';
}

static struct error *store_format(const char *text, void *field, UNUSED struct arena *storage)
{
    int index;
    TRY(parse_choice(text, (const char *const[]){"table", "csv", "json", NULL}, &index));
    *(struct format_choice *)field = (struct format_choice){true, (enum report_format)index};
    return NULL;
}

static const struct option_type option_format = {.parse = store_format};
static const struct option_type option_graph = {
    .parse = store_graph,
    .negate = turn_graph_off,
    .claims = is_no_option,
};

#define AT(field) offsetof(struct report_settings, field)

static const struct option_row table_rows[] = {
    {'s', "sort", "KEY,..", &option_sort_keys, AT(style.keys),
     "group by cgroup, container, pod, image, host, comm, pid, tid, cpu, state, dso, sym, "
     "srcline, cgroup_id, netns, utsns, ipcns, pidns, userns or mntns"},
    {0, "stdio", NULL, &option_flag, AT(stdio), "perf's table, by comm,dso,sym"},
    {0, "tui", NULL, &option_flag, AT(tui), "browse it on the whole screen, as in top"},
    {0, "children", NULL, &option_toggle, AT(children), "add each function's callees to its share"},
    {'g', "call-graph", "[HOW,..]", &option_graph, AT(style.graph),
     "graph, fractal, flat, folded or none; a threshold in percent (0.5); caller or callee; "
     "percent, period or count"},
    {'n', "show-nr-samples", NULL, &option_flag, AT(style.show_samples), "add a column of samples"},
    {0, "show-total-period", NULL, &option_flag, AT(style.show_period), "add a column of periods"},
    {0, "percent-limit", "P", &option_percent, AT(style.percent_limit),
     "leave out rows below P percent"},
    {0, "cgroup-tree", NULL, &option_flag, AT(cgroup_tree), "cgroups as a tree, with subtotals"},
    {0, "states", NULL, &option_flag, AT(states),
     "time running, throttled, in the run queue and blocked; record with --off-cpu"},
    {0, "format", "table|csv|json", &option_format, AT(format), "how to print the rows"},
    {0},
};

static const struct option_row file_rows[] = {
    {0, "header-only", NULL, &option_flag, AT(header_only), "where and how it was recorded"},
    {0, "stats", NULL, &option_flag, AT(stats), "count the records of each type"},
    {'D', "dump-raw-trace", NULL, &option_flag, AT(dump), "print every record"},
    {0},
};

/* Whether an option was given that only a table of rows can follow. */
static bool wants_rows(const struct report_settings *settings)
{
    const struct report_style *style = &settings->style;
    return style->keys.count || settings->stdio || settings->children || style->graph.requested ||
           settings->format.given || style->show_samples || style->show_period ||
           style->percent_limit > 0;
}

static bool wants_graphs(const struct report_settings *settings)
{
    return settings->style.graph.requested && settings->style.graph.layout != GRAPH_NONE;
}

static struct error *check_states(const struct report_settings *settings)
{
    const struct report_style *style = &settings->style;
    if (settings->children == TOGGLE_ON || wants_graphs(settings) || style->show_samples ||
        style->show_period || style->percent_limit > 0)
        return error_cure(error_usage("--states takes no --children, -g, -n, --show-total-period "
                                      "or --percent-limit"),
                          "For the stacks that waited, use -s state,sym -g.");
    for (size_t i = 0; i < style->keys.count; i++) {
        const struct sort_key_traits *key = sort_key_traits(style->keys.items[i]);
        if (!key->labels || key->labels == LABEL_STATE)
            return error_cure(error_usage("--states cannot be split by %s", key->name),
                              "For the functions that waited, use -s state,sym without --states.");
    }
    return NULL;
}

static struct error *check_combination(const struct report_settings *settings)
{
    if (settings->header_only + settings->stats + settings->dump + settings->cgroup_tree +
            settings->states >
        1)
        return error_usage(
            "give only one of --cgroup-tree, --states, --header-only, --stats and -D");
    if (settings->states)
        return check_states(settings);
    bool wants_functions =
        settings->style.keys.count || settings->children == TOGGLE_ON || wants_graphs(settings);
    bool wants_data = settings->format.format != REPORT_TABLE;
    if ((settings->header_only || settings->stats || settings->dump) &&
        (wants_functions || wants_data))
        return error_usage(
            "--header-only, --stats and -D take no --sort, --children, -g or --format");
    if (settings->cgroup_tree && wants_functions)
        return error_cure(error_usage("--cgroup-tree takes no --sort, --children or -g"),
                          "For the functions of each cgroup, use -s cgroup,sym.");
    if (wants_data && wants_graphs(settings))
        return error_cure(error_usage("call graphs cannot be printed as CSV or JSON"),
                          "Use --children, cgperf script --format json, or cgperf export.");
    return NULL;
}

static void fill_in_defaults(struct report_settings *settings, unsigned threads)
{
    static const struct sort_keys perf_keys = {{SORT_COMM, SORT_DSO, SORT_SYM}, 3};
    static const struct sort_keys container_keys = {{SORT_CONTAINER, SORT_CGROUP, SORT_SYM}, 3};

    struct report_style *style = &settings->style;
    style->threads = threads;
    style->format = settings->format.format;
    if (settings->cgroup_tree)
        sort_keys_add(&style->keys, SORT_CGROUP);
    if (!style->keys.count)
        style->keys = settings->format.given && !settings->stdio ? container_keys : perf_keys;

    bool perf_table = style->format == REPORT_TABLE && !settings->cgroup_tree;
    style->children = settings->children ? settings->children == TOGGLE_ON : perf_table;
    if (!perf_table)
        style->graph.layout = GRAPH_NONE;
    if (!style->graph.has_threshold && style->percent_limit > 0) {
        style->graph.has_threshold = true;
        style->graph.threshold = style->percent_limit;
    }
}

static void warn_of_missing_keys(const struct profile_input *input, const struct sort_keys *keys)
{
    unsigned wanted = sort_keys_detail(keys).labels;
    if ((wanted & LABEL_CGROUP) && !input->has_cgroups)
        log_warning("%s has no cgroups: record with --all-cgroups", input->path);
    if ((wanted & LABEL_NAMESPACES) && !input->has_namespaces)
        log_warning("%s has no namespaces: record with --namespaces", input->path);
    if ((wanted & LABEL_CPU) && !input->has_cpus)
        log_warning("%s does not say which CPU each sample is from", input->path);
}

/* Says what the recordings lack, and returns whether they have samples. */
static bool note_what_is_missing(const struct profile *profile,
                                 const struct report_settings *settings, bool rows)
{
    bool has_stacks = false;
    uint64_t unselected = 0;
    vector_for_each(event, &profile->events) {
        has_stacks |= event->has_stacks;
        unselected += event->unselected_samples;
    }
    if (!profile->entries.count) {
        log_warning("%s", unselected
                              ? "no samples match all of the selectors"
                              : "there are no samples: record for longer, or with a higher -F");
        return false;
    }
    if (!has_stacks && (settings->children == TOGGLE_ON || wants_graphs(settings)))
        log_warning("there are no call stacks: record with -g");
    if (rows)
        vector_for_each(input, &profile->inputs)
            warn_of_missing_keys(input, &settings->style.keys);
    return true;
}

static unsigned summary_height(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || size.ws_row <= PROMPT_HEIGHT)
        return UNATTENDED_HEIGHT;
    return size.ws_row - PROMPT_HEIGHT;
}

static struct error *print_states(const struct profile *profile, struct sort_keys keys,
                                  enum report_format format)
{
    static const struct sort_keys for_people = {{SORT_OWNER}, 1};
    static const struct sort_keys for_programs = {{SORT_CGROUP, SORT_CONTAINER}, 2};
    if (!keys.count) {
        keys = format == REPORT_TABLE ? for_people : for_programs;
        vector_for_each(input, &profile->inputs) {
            if (input->host != profile->inputs.items[0].host)
                sort_keys_add(&keys, SORT_HOST);
        }
    }
    sort_keys_keep_inputs_apart(&keys, profile);
    CLEANUP(state_table_free) struct state_table states;
    state_table_build(&states, profile, &keys);
    if (!states.rows.count)
        log_warning("no thread of the selection was seen");
    struct output output;
    output_open_paged(&output);
    if (format == REPORT_JSON)
        states_print_json(&states, &output);
    else if (format == REPORT_CSV)
        states_print_csv(&states, &output);
    else if (states.rows.count)
        states_print_table(&states, &output);
    return output_close(&output, NULL);
}

static struct error *report_states(const struct report_settings *settings,
                                   const struct read_request *request)
{
    struct profile_detail detail = sort_keys_detail(&settings->style.keys);
    detail.labels |= SUMMARY_LABELS;
    detail.stacks = settings->format.format == REPORT_TABLE;
    AUTO(profile) *profile = NULL;
    TRY(read_profile(request, &detail, &profile));
    if (!profile_has_states(profile))
        return error_cure(error_new("%s not say where threads waited", profile->inputs.count > 1
                                                                           ? "the recordings do"
                                                                           : "the recording does"),
                          "Record with cgperf record --off-cpu.");
    return print_states(profile, settings->style.keys, settings->format.format);
}

static bool has_only_waits(const struct profile *profile)
{
    vector_for_each(event, &profile->events) {
        if (event->samples && !event->is_off_cpu)
            return false;
    }
    return true;
}

static struct error *report_summary(const struct report_settings *settings,
                                    const struct read_request *request)
{
    struct profile_detail detail = {
        .labels = SUMMARY_LABELS,
        .inlines = settings->read.inlines == TOGGLE_ON,
    };
    AUTO(profile) *profile = NULL;
    TRY(read_profile(request, &detail, &profile));
    if (!note_what_is_missing(profile, settings, false) && !profile->usage.count)
        return NULL;
    if (!profile->usage.count && has_only_waits(profile)) {
        log_note("there are no samples on the CPU, so here is where the time went");
        return print_states(profile, (struct sort_keys){0}, REPORT_TABLE);
    }
    struct output output;
    TRY(output_open(&output, NULL));
    summary_print(profile, summary_height(), &output);
    return output_close(&output, NULL);
}

static struct error *report_rows(struct report_settings *settings,
                                 const struct read_request *request)
{
    fill_in_defaults(settings, request->threads);
    struct report_style *style = &settings->style;
    struct profile_detail detail = sort_keys_detail(&style->keys);
    detail.stacks = style->children || style->graph.layout != GRAPH_NONE;
    detail.inlines = settings->read.inlines == TOGGLE_ON;
    AUTO(profile) *profile = NULL;
    TRY(read_profile(request, &detail, &profile));
    if (!note_what_is_missing(profile, settings, true) && style->format == REPORT_TABLE)
        return NULL;
    sort_keys_keep_inputs_apart(&style->keys, profile);

    struct output output;
    output_open_paged(&output);
    if (settings->cgroup_tree)
        report_print_cgroup_tree(profile, style, &output);
    else if (style->format == REPORT_TABLE)
        report_print_table(profile, style, &output);
    else
        report_print_data(profile, style, &output);
    return output_close(&output, NULL);
}

static struct error *report_in_browser(const struct report_settings *settings,
                                       const struct read_request *request)
{
    if (settings->stdio || settings->format.given || settings->cgroup_tree || settings->states ||
        settings->header_only || settings->stats || settings->dump ||
        settings->style.percent_limit > 0)
        return error_usage("--tui takes no option that chooses another form of report");
    struct browser_options options = {.title = "cgperf report", .keys = settings->style.keys};
    AUTO(browser) *browser = NULL;
    TRY(error_cure(browser_open(&options, &browser), "Leave out --tui."));
    struct profile_detail detail = browser_detail(&options.keys);
    detail.inlines = settings->read.inlines == TOGGLE_ON;
    AUTO(profile) *profile = NULL;
    TRY(read_profile(request, &detail, &profile));
    if (note_what_is_missing(profile, settings, true))
        browser_explore(browser, TAKE(profile));
    return NULL;
}

static struct error *print_files(const text_vector *paths, file_view_fn *print,
                                 struct output *output)
{
    vector_for_each(path, paths) {
        if (history_exists(*path))
            return error_cure(error_usage("%s is an agent's directory", *path),
                              "--header-only, --stats and -D take one of its windows.");
        AUTO(reader) *reader = NULL;
        TRY(reader_open(*path, &reader));
        if (paths->count > 1) {
            buffer_put_text(&output->buffer, path == paths->items ? "# File: " : "\n# File: ");
            escape_terminal(&output->buffer, *path);
            buffer_put_char(&output->buffer, '\n');
        }
        TRY(print(reader, output));
    }
    return NULL;
}

static struct error *report_files(const struct read_request *request, file_view_fn *print)
{
    static const struct selection everything;
    if (memcmp(request->selection, &everything, sizeof(everything)) != 0)
        return error_cure(error_usage("--header-only, --stats and -D take no selectors"),
                          "For chosen records, use cgperf script.");
    struct output output;
    output_open_paged(&output);
    return output_close(&output, print_files(request->paths, print, &output));
}

static struct error *run_report(struct invocation *invocation)
{
    struct report_settings *settings = invocation->settings;
    TRY(check_combination(settings));
    struct read_request request;
    TRY(read_options_request(&settings->read, &request));
    if (settings->tui)
        return report_in_browser(settings, &request);
    if (settings->header_only)
        return report_files(&request, header_print);
    if (settings->stats)
        return report_files(&request, record_stats_print);
    if (settings->dump)
        return report_files(&request, dump_print);
    if (settings->states)
        return report_states(settings, &request);
    if (settings->cgroup_tree || wants_rows(settings))
        return report_rows(settings, &request);
    return report_summary(settings, &request);
}

const struct command report_command = {
    .name = "report",
    .summary = "Show which containers and functions used the CPU",
    .synopsis = "[-i FILE] [-s KEY,..] [SELECTOR..] [OPTION..]",
    .description =
        "Alone, or with selectors, it prints one screen: the containers or cgroups that used the "
        "most CPU, and the hottest functions of each.\n\n"
        "With --sort, --stdio, --children or -g it prints perf's kind of table. If the recording "
        "has stacks, that table has children and call graphs unless --no-children and -g none "
        "turn them off. Shares are of the selected samples, each weighted by its period.",
    .examples =
        (const struct example[]){
            {"cgperf report", "who used the CPU, and in which functions"},
            {"cgperf report --container web -g", "call graphs of one container"},
            {"cgperf report -s cgroup,sym --no-children -g none", "a flat table"},
            {"cgperf report --states", "throttled, in the run queue, or blocked?"},
            {"cgperf report --cgroup-tree", "cgroups with subtotals"},
            {"cgperf report -s pod,sym --format json", "rows for a script"},
            {"cgperf report -i a.data -i b.data -s host,container", "two hosts side by side"},
            {0},
        },
    .groups =
        (const struct option_group[]){
            {"Tables", table_rows, 0},
            READ_OPTION_GROUPS(AT(read)),
            {"The file itself", file_rows, 0},
            {0},
        },
    .settings_size = sizeof(struct report_settings),
    .run = run_report,
};
