#include "view/script/script.h"
#include "base/log.h"
#include "cli/file_views.h"
#include "cli/options/command.h"
#include "cli/options/read_options.h"
#include "engine/history.h"
#include "view/script/header.h"

enum script_format {
    SCRIPT_TEXT,
    SCRIPT_JSON,
};

struct script_settings {
    struct read_options reading;
    struct script_options script;
    enum script_format format;
    bool show_cgroups, show_namespaces, show_tasks, show_mmaps, show_switches, show_losses;
    bool show_programs, show_patches, show_rounds;
    bool header_only;
    bool no_itrace;
};

static struct error *parse_fields(const char *text, void *field, UNUSED struct arena *storage)
{
    return field_choice_parse(text, field);
}

static const struct option_type option_fields = {.parse = parse_fields};

#define SETTING(field) offsetof(struct script_settings, field)

static const struct option_row output_rows[] = {
    {'F', "fields", "[+-]FIELD,..", &option_fields, SETTING(script.fields),
     "what to print: comm pid tid cpu time tod misc period event trace ip sym symoff dso srcline "
     "addr, and cgroup container pod image host namespaces id stream_id; + and - change the "
     "defaults"},
    {0, "format", "text|json", OPTION_CHOICE("text", "json"), SETTING(format),
     "perf's text (default), or one JSON object a line"},
    {'G', "hide-call-graph", NULL, &option_flag, SETTING(script.hide_callchains),
     "print the sampled address alone"},
    {0, "max-stack", "N", &option_count, SETTING(script.max_stack),
     "print at most N frames (default: all, but 127 in the text of perf's recordings)"},
    {0, "ns", NULL, &option_flag, SETTING(script.nanoseconds), "print times to the nanosecond"},
    {0, "reltime", NULL, &option_flag, SETTING(script.clock.from_first),
     "print times since the first line"},
    {0, "deltatime", NULL, &option_flag, SETTING(script.clock.from_previous),
     "print times since the line before"},
    {0, "full-source-path", NULL, &option_flag, SETTING(script.full_source_paths),
     "print srcline with the file's whole path"},
    {0, "show-cgroup-events", NULL, &option_flag, SETTING(show_cgroups), "also print new cgroups"},
    {0, "show-namespace-events", NULL, &option_flag, SETTING(show_namespaces),
     "also print changes of namespace"},
    {0, "show-task-events", NULL, &option_flag, SETTING(show_tasks),
     "also print forks, names and exits"},
    {0, "show-mmap-events", NULL, &option_flag, SETTING(show_mmaps), "also print mappings"},
    {0, "show-switch-events", NULL, &option_flag, SETTING(show_switches),
     "also print context switches"},
    {0, "show-lost-events", NULL, &option_flag, SETTING(show_losses), "also print losses"},
    {0, "show-bpf-events", NULL, &option_flag, SETTING(show_programs),
     "also print BPF programs that come and go"},
    {0, "show-text-poke-events", NULL, &option_flag, SETTING(show_patches),
     "also print changes to the kernel's code"},
    {0, "show-round-events", NULL, &option_flag, SETTING(show_rounds),
     "also print the ends of rounds"},
    {0, "header", NULL, &option_flag, SETTING(script.header),
     "first print where and how it was recorded"},
    {0, "header-only", NULL, &option_flag, SETTING(header_only), "print only that"},
    {0, "no-itrace", NULL, &option_flag, SETTING(no_itrace), NULL},
    {0},
};

static uint32_t record_types_shown(const struct script_settings *settings)
{
    const bool shown[] = {
        [PERF_RECORD_CGROUP] = settings->show_cgroups,
        [PERF_RECORD_NAMESPACES] = settings->show_namespaces,
        [PERF_RECORD_COMM] = settings->show_tasks,
        [PERF_RECORD_FORK] = settings->show_tasks,
        [PERF_RECORD_EXIT] = settings->show_tasks,
        [PERF_RECORD_MMAP] = settings->show_mmaps,
        [PERF_RECORD_MMAP2] = settings->show_mmaps,
        [PERF_RECORD_SWITCH] = settings->show_switches,
        [PERF_RECORD_SWITCH_CPU_WIDE] = settings->show_switches,
        [PERF_RECORD_LOST] = settings->show_losses,
        [PERF_RECORD_KSYMBOL] = settings->show_programs || settings->show_patches,
        [PERF_RECORD_BPF_EVENT] = settings->show_programs,
        [PERF_RECORD_TEXT_POKE] = settings->show_patches,
        [STREAM_ROUNDS_BIT] = settings->show_rounds,
    };
    uint32_t types = 0;
    for (size_t type = 0; type < ARRAY_SIZE(shown); type++)
        types |= (uint32_t)shown[type] << type;
    return types;
}

/* Each time depends on the lines before it, so one thread prints them all. */
static struct error *suit_clock(const struct script_settings *settings,
                                struct read_request *request)
{
    const struct script_clock *clock = &settings->script.clock;
    if (!clock->from_first && !clock->from_previous)
        return NULL;
    if (clock->from_first && clock->from_previous)
        return error_usage("give only one of --reltime and --deltatime");
    if (settings->format == SCRIPT_JSON || request->paths->count > 1)
        return error_usage("--reltime and --deltatime are for the text of one recording");
    request->threads = 1;
    return NULL;
}

static struct error *run_script(struct invocation *invocation)
{
    static const enum stream_inlines inlines[] = {
        [TOGGLE_DEFAULT] = STREAM_INLINES_UNWOUND,
        [TOGGLE_OFF] = STREAM_INLINES_NONE,
        [TOGGLE_ON] = STREAM_INLINES_ALL,
    };
    struct script_settings *settings = invocation->settings;
    settings->script.inlines = inlines[settings->reading.inlines];
    settings->script.record_types = record_types_shown(settings);
    struct stream_printer printer = settings->format == SCRIPT_JSON
                                        ? script_json_printer(&settings->script)
                                        : script_text_printer(&settings->script);
    struct read_request request;
    TRY(read_options_request(&settings->reading, &request));
    vector_for_each(path, request.paths)
        settings->script.fields.is_for_windows |= history_exists(*path);
    if (settings->header_only)
        return file_views_print(request.paths, header_print);
    TRY(suit_clock(settings, &request));

    struct output output;
    output_open_paged(&output);
    request.show_progress = !output.columns;
    TRY(output_close(&output, read_stream(&request, &printer, &output)));
    if (settings->script.stacks_cut)
        log_warning("%zu stacks were cut at %d frames, as perf cuts them (a larger --max-stack "
                    "prints the rest)",
                    (size_t)settings->script.stacks_cut, PERF_MAX_STACK_DEPTH);
    return NULL;
}

const struct command script_command = {
    .name = "script",
    .summary = "Print every sample of a recording",
    .synopsis = "[OPTIONS]",
    .description = "Prints the samples in time order. The text is that of perf script, so tools "
                   "that read the one read the other.",
    .examples =
        (const struct example[]){
            {"cgperf script --container web", "Every sample of one container, with its stack."},
            {"cgperf script -G -F +cgroup", "One line for each sample, with its cgroup."},
            {"cgperf script --format json | jq -r .container | sort | uniq -c",
             "Count the samples of each container."},
            {0},
        },
    .groups =
        (const struct option_group[]){
            {"Output", output_rows, 0},
            READ_OPTION_GROUPS(SETTING(reading)),
            {0},
        },
    .settings_size = sizeof(struct script_settings),
    .run = run_script,
};
