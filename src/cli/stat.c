#include <sys/resource.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/stat_options.h"
#include "cli/target_options.h"
#include "record/stat_file.h"
#include "record/stat_run.h"

struct stat_settings {
    struct stat_options run;
    struct stat_display display;
    const char *output;
};

#define FIELD(name) offsetof(struct stat_settings, name)

static struct error *store_milliseconds(const char *text, void *field, UNUSED struct arena *storage)
{
    uint64_t milliseconds;
    TRY(error_cure(parse_number(text, 1, UINT32_MAX, &milliseconds),
                   "Give milliseconds, as in -I 1000."));
    *(uint64_t *)field = milliseconds * NS_PER_MS;
    return NULL;
}

static const struct option_row counting_rows[] = {
    {'e', "event", "EVENT,..", &option_texts, FIELD(run.events),
     "what to count; 'cgperf list' shows the events"},
    {0, "for-each-cgroup", "REGEX,..", &option_list, FIELD(run.subtrees),
     "a row for each cgroup that is named or matches, with all below it"},
    {'I', "interval-print", "MS", &(const struct option_type){.parse = store_milliseconds},
     FIELD(run.interval), "every MS milliseconds, the counts since the last time"},
    {0, "duration", "TIME", &option_duration, FIELD(run.duration),
     "stop after this long, like 10s"},
    {0},
};

static const struct option_row printing_rows[] = {
    {'o', "output", "FILE", &option_text, FIELD(output),
     "print there, or with - to standard output, rather than to standard error"},
    {0},
};

static const struct option_row recording_rows[] = {
    {'o', "output", "FILE", &option_text, FIELD(output),
     "the file to write, or - for standard output (perf.data)"},
    {0},
};

/* Where the rounds go. */
struct stat_outputs {
    struct stat_view *view; /* may be NULL */
    struct stat_file *file; /* may be NULL */
};

static struct error *begin_outputs(void *context, const struct stat_counts *counts)
{
    const struct stat_outputs *outputs = context;
    return outputs->file ? stat_file_begin(outputs->file, counts) : NULL;
}

static struct error *send_round(void *context, const struct stat_counts *counts)
{
    const struct stat_outputs *outputs = context;
    if (outputs->view) {
        stat_view_print(outputs->view, counts, counts->grouping, counts->per_cpu);
        if (outputs->view->output->failure)
            return error_errno(outputs->view->output->failure, "cannot write the counts");
    }
    return outputs->file ? stat_file_write_round(outputs->file, counts) : NULL;
}

static struct error *choose_rows(struct stat_settings *settings)
{
    struct stat_options *run = &settings->run;
    TRY(stat_display_grouping(&settings->display, &run->grouping));
    run->per_cpu = settings->display.per_cpu;
    if (run->subtrees.count && run->grouping != STAT_TOGETHER)
        return error_usage("--for-each-cgroup cannot be combined with --by or --per-thread");
    if (run->grouping == STAT_BY_THREAD && !run->target.pids.count && !run->target.tids.count)
        return error_usage("--per-thread needs -p or -t");
    return NULL;
}

static char *describe_ids(const char *what, const int_vector *ids)
{
    struct buffer text = {0};
    buffer_put_text(&text, what);
    vector_for_each(id, ids)
        buffer_printf(&text, "%c%d", id == ids->items ? ' ' : ',', *id);
    return buffer_take_text(&text);
}

static char *describe_names(const char *what, const text_vector *names)
{
    AUTO_FREE char *list = text_join(names, ", ", 5);
    return xasprintf("%s %s", what, list);
}

static char *describe_subject(const struct stat_options *run, char **command)
{
    const struct target_options *target = &run->target;
    if (target->pids.count)
        return describe_ids("process", &target->pids);
    if (target->tids.count)
        return describe_ids("thread", &target->tids);
    if (target->containers.count)
        return describe_names("container", &target->containers);
    if (target->pods.count)
        return describe_names("pod", &target->pods);
    if (target->cgroups.count || run->subtrees.count)
        return describe_names("cgroup", run->subtrees.count ? &run->subtrees : &target->cgroups);
    if (target->cpus.count && !target->all_cpus)
        return describe_ids("CPU", &target->cpus);
    if (target->all_cpus || !*command)
        return xstrdup("the whole machine");
    CLEANUP(vector_free) text_vector words = {0};
    while (*command)
        vector_push(&words, *command++);
    AUTO_FREE char *line = text_join(&words, " ", SIZE_MAX);
    return xasprintf("'%s'", line);
}

static uint64_t nanoseconds_of(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_usec * NS_PER_US;
}

/* The count of children survives an exec, so it need not start at zero. */
static void print_command_times(struct stat_view *view, const struct rusage *before)
{
    struct rusage after;
    getrusage(RUSAGE_CHILDREN, &after);
    stat_view_print_time(view, nanoseconds_of(after.ru_utime) - nanoseconds_of(before->ru_utime),
                         "user");
    stat_view_print_time(view, nanoseconds_of(after.ru_stime) - nanoseconds_of(before->ru_stime),
                         "sys");
}

/* `printed_to` is as for stat_display_open(). */
static struct error *count_and_print(struct invocation *invocation, const char *printed_to,
                                     struct stat_file *file)
{
    struct stat_settings *settings = invocation->settings;
    struct output output;
    CLEANUP(stat_view_free) struct stat_view view = {0};
    TRY(stat_display_open(&settings->display, printed_to, settings->run.interval != 0, &output,
                          &view));
    AUTO_FREE char *subject = describe_subject(&settings->run, invocation->operands);
    view.subject = subject;

    bool piped = file && destination_is_standard_output(settings->output);
    struct stat_outputs outputs = {piped ? NULL : &view, file};
    struct stat_listener listener = {begin_outputs, send_round, &outputs,
                                     piped || text_equal(printed_to, "-")};
    struct rusage before;
    getrusage(RUSAGE_CHILDREN, &before);
    CLEANUP(stat_counts_free) struct stat_counts counts = {0};
    struct error *error = stat_run(&settings->run, invocation->operands, &listener, &counts,
                                   &invocation->exit_status);
    if (!error && !target_options_given(&settings->run.target))
        print_command_times(&view, &before);
    return output_close(&output, error);
}

static struct error *run_stat(struct invocation *invocation)
{
    struct stat_settings *settings = invocation->settings;
    TRY(choose_rows(settings));
    return count_and_print(invocation, settings->output, NULL);
}

static struct error *run_stat_record(struct invocation *invocation)
{
    struct stat_settings *settings = invocation->settings;
    TRY(choose_rows(settings));
    if (!settings->output)
        settings->output = "perf.data";
    struct stat_file file;
    struct error *error =
        stat_file_open(&file, settings->output, invocation->command_line, invocation->operands);
    if (!error)
        error = count_and_print(invocation, NULL, &file);
    return error_first(error, stat_file_close(&file));
}

#define STAT_GROUPS(output_rows)                                                               \
    (const struct option_group[])                                                              \
    {                                                                                          \
        {"What to watch", target_option_rows, FIELD(run.target)},                              \
            {"What to count", counting_rows, 0},                                               \
            {"Rows and output", stat_display_rows, FIELD(display)}, {"Files", output_rows, 0}, \
            {0},                                                                               \
    }

const struct command stat_command = {
    .name = "stat",
    .summary = "Count events for a command, tasks, CPUs, cgroups or containers",
    .synopsis = "[OPTION..] [-- COMMAND]",
    .description =
        "Counts a command and its children. With a target as well, it counts the target "
        "while the command runs; with neither, the whole machine until Ctrl-C. The counts go to "
        "standard error.\n\n"
        "With --by, each cgroup, container or pod that runs gets a row, even if it is made "
        "and removed meanwhile. A cgroup's row is what ran in that cgroup itself, so the rows add "
        "up.",
    .examples =
        (const struct example[]){
            {"cgperf stat -- make", "the usual counts for a command"},
            {"cgperf stat -a --by container -I 1000", "every container, each second"},
            {"cgperf stat --cgroup /kubepods --by pod --duration 10s", "the pods, for ten seconds"},
            {"cgperf stat -p 1234 --per-thread -e task-clock,cs",
             "each thread of a process, until Ctrl-C"},
            {0},
        },
    .groups = STAT_GROUPS(printing_rows),
    .settings_size = sizeof(struct stat_settings),
    .operands = OPERANDS_COMMAND,
    .run = run_stat,
};

const struct command stat_record_command = {
    .name = "stat record",
    .summary = "Count events, and store the counts",
    .synopsis = "[-o FILE] [OPTION..] [-- COMMAND]",
    .description =
        "Does what 'cgperf stat' does, and also writes the counts to a file that "
        "'cgperf stat report' and 'perf stat report' read. With -o - they go to standard "
        "output, and are not printed.",
    .examples =
        (const struct example[]){
            {"cgperf stat record -- make", "into perf.data"},
            {"cgperf stat record -a --by cgroup -I 1000 -o night.data",
             "every cgroup, each second, until Ctrl-C"},
            {0},
        },
    .groups = STAT_GROUPS(recording_rows),
    .settings_size = sizeof(struct stat_settings),
    .operands = OPERANDS_COMMAND,
    .run = run_stat_record,
};
