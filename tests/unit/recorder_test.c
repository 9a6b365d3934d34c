/* The recorder as a library, against the real kernel: outputs that are restarted. */
#include "record/recorder.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "engine/read.h"
#include "record/writer_sink.h"
#include "support/check.h"

enum {
    OUTPUT_COUNT = 3,
    SAMPLES_EACH = 60,
};

/* A file of its own for each output. */
struct rotation {
    struct sink sink;
    struct writer_sink current;
    FILE *files[OUTPUT_COUNT];
    _Atomic size_t begun;
};

static struct sink *current_of(struct sink *sink)
{
    return &container_of(sink, struct rotation, sink)->current.sink;
}

static struct error *begin_file(struct sink *sink, const struct event_list *events,
                                const struct features *features)
{
    struct rotation *rotation = container_of(sink, struct rotation, sink);
    FILE *file = rotation->files[rotation->begun++] = tmpfile();
    rotation->current =
        writer_sink_make(&(struct writer_options){.descriptor = fileno(file), .name = "a window"});
    return current_of(sink)->hooks->begin(current_of(sink), events, features);
}

static struct error *write_file(struct sink *sink, const void *records, size_t size)
{
    return current_of(sink)->hooks->write(current_of(sink), records, size);
}

static struct error *end_file(struct sink *sink)
{
    return current_of(sink)->hooks->end(current_of(sink));
}

__attribute__((noinline)) static _Noreturn void spin_for_ever(void)
{
    for (volatile unsigned count = 0;; count++)
        continue;
}

static void wait_for_samples(const struct recorder *recorder)
{
    uint64_t wanted = recorder_counters(recorder).samples + SAMPLES_EACH;
    while (recorder_counters(recorder).samples < wanted)
        usleep(5000);
}

static uint64_t record_windows(struct rotation *rotation, pid_t spinner)
{
    struct target_options chosen = {.pids = {&spinner, 1, 1}};
    AUTO(target) *target = NULL;
    AUTO(recorder) *recorder = NULL;
    assert_succeeds(target_open(&chosen, 0, &target));
    struct sampling_options sampling = {0};
    struct recorder_options options = {&sampling, target, &rotation->sink};
    assert_succeeds(recorder_open(&options, &recorder));
    assert_succeeds(recorder_start(recorder));
    for (size_t begun = 1; wait_for_samples(recorder), begun < OUTPUT_COUNT; begun++) {
        recorder_restart_output(recorder);
        while (rotation->begun == begun)
            usleep(1000);
    }
    assert_succeeds(recorder_finish(recorder));
    return recorder_counters(recorder).samples;
}

/* With a --symfs that is empty, only what the file holds can name anything. */
static struct profile *read_alone(FILE *file)
{
    AUTO_FREE char *name = xasprintf("/proc/self/fd/%d", fileno(file));
    const char *path = name;
    struct selection everything = {0};
    struct read_request request = {
        .paths = &(text_vector){&path, 1, 1},
        .threads = 1,
        .symbols = &(struct symbol_options){.symfs = "/proc/self/attr"},
        .selection = &everything,
    };
    struct profile *profile = NULL;
    assert_succeeds(read_profile(&request, &(struct profile_detail){.labels = ~0U}, &profile));
    return profile;
}

static uint64_t samples_of_spinner(const struct profile *profile)
{
    uint64_t samples = 0;
    vector_for_each(entry, &profile->entries) {
        const struct labels *labels = &profile->labels.items[entry->labels];
        uint32_t leaf = profile_stack_of(profile, entry).locations[0];
        assert_string_equal(labels->comm, program_invocation_short_name);
        assert_true(labels->cgroup || !profile->inputs.items[0].has_cgroups);
        if (text_equal(profile_function_at(profile, leaf)->name, "spin_for_ever"))
            samples += entry->samples;
    }
    return samples;
}

static void each_output_stands_alone_and_no_sample_is_in_two(UNUSED void **state)
{
    if (!perf_rights_probe().own_tasks)
        skip(); /* perf_event is denied here */
    pid_t spinner = fork();
    if (!spinner) {
        alarm(120);
        spin_for_ever();
    }
    static const struct sink_hooks hooks = {begin_file, write_file, end_file};
    struct rotation rotation = {.sink = {&hooks}};
    uint64_t recorded = record_windows(&rotation, spinner);
    kill(spinner, SIGKILL);
    waitpid(spinner, NULL, 0);

    uint64_t found = 0, last_time = 0;
    for (size_t i = 0; i < OUTPUT_COUNT; i++) {
        AUTO(profile) *profile = read_alone(rotation.files[i]);
        assert_true(samples_of_spinner(profile) > SAMPLES_EACH / 2);
        assert_true(profile->inputs.items[0].first_time > last_time);
        last_time = profile->inputs.items[0].last_time;
        found += profile->events.items[0].samples;
        fclose(rotation.files[i]);
    }
    assert_int_equal(found, recorded);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_output_stands_alone_and_no_sample_is_in_two),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
