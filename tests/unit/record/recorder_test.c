/* The whole recorder on a scripted source: order, losses, reused pids, exits and strangers. */
#include "record/recorder.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "engine/read.h"
#include "format/read/reader.h"
#include "record/output/writer_sink.h"
#include "record/source/scripted_source.h"
#include "support/check.h"
#include "support/made_up_pmus.h"

enum {
    COMMAND = SCRIPTED_PID,
    CHILD,
    STRANGER,
    CODE = 0x400000,
    CPU_COUNT = 128,
    MOST_OUTPUTS = 3,
};

/* A file of its own for each output. */
struct run {
    struct sink sink;
    struct writer_sink current;
    FILE *files[MOST_OUTPUTS];
    size_t file_count;
    struct recorder *recorder;
    struct recorder_counters counters;
};

static struct sink *current_of(struct sink *sink)
{
    return &container_of(sink, struct run, sink)->current.sink;
}

static struct error *begin_file(struct sink *sink, const struct event_list *events,
                                const struct features *features)
{
    struct run *run = container_of(sink, struct run, sink);
    FILE *file = run->files[run->file_count++] = tmpfile();
    run->current =
        writer_sink_make(&(struct writer_options){.descriptor = fileno(file), .name = "a file"});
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

static void run_free(struct run *run)
{
    for (size_t i = 0; i < run->file_count; i++)
        fclose(run->files[i]);
}

/* The script's context is the run. */
static void record_on(struct run *run, struct scripted_options machine, const char *event)
{
    static const struct sink_hooks hooks = {begin_file, write_file, end_file};
    *run = (struct run){.sink = {&hooks}};
    struct sampling_options sampling = {.stacks.mode = STACKS_FRAME_POINTER};
    sampling.events = (text_vector){&event, 1, 1};
    machine.sampling = &sampling;
    machine.context = run;
    struct sample_source *source;
    assert_succeeds(scripted_source_open(&machine, &source));
    assert_succeeds(recorder_open(
        &(struct recorder_options){&sampling, source->target, &run->sink, source}, &run->recorder));
    assert_succeeds(recorder_start(run->recorder));
    scripted_source_await_end(source);
    assert_succeeds(recorder_finish(run->recorder));
    run->counters = recorder_counters(run->recorder);
    recorder_close(run->recorder);
}

static void record(struct run *run, source_script *script, bool has_strangers)
{
    record_on(run, (struct scripted_options){NULL, CPU_COUNT, has_strangers, script}, "cpu-clock");
}

static struct profile *read_back(FILE *file)
{
    AUTO_FREE char *name = xasprintf("/proc/self/fd/%d", fileno(file));
    const char *path = name;
    struct selection everything = {0};
    struct read_request request = {
        .paths = &(text_vector){&path, 1, 1},
        .threads = 1,
        .symbols = &(struct symbol_options){0},
        .selection = &everything,
    };
    struct profile *profile = NULL;
    assert_succeeds(read_profile(&request, &(struct profile_detail){.labels = ~0U}, &profile));
    return profile;
}

/* `file` is NULL for code outside all mappings. */
static uint64_t samples_of(const struct profile *profile, const char *comm, const char *file)
{
    uint64_t samples = 0;
    vector_for_each(entry, &profile->entries) {
        uint32_t leaf = profile_stack_of(profile, entry).locations[0];
        if (text_equal(profile->labels.items[entry->labels].comm, comm) &&
            text_equal(profile->dsos.items[profile_function_at(profile, leaf)->dso].path, file))
            samples += entry->samples;
    }
    return samples;
}

static struct stamp at(uint64_t time, int32_t pid)
{
    return (struct stamp){pid, pid, (int32_t)(time % CPU_COUNT), time};
}

/* The program is /absent/NAME. */
static void exec(struct scripted_source *source, struct stamp stamp, const char *name)
{
    AUTO_FREE char *path = xasprintf("/absent/%s", name);
    comm_record_encode(script_encoder(source, ROLE_TRACKER, stamp),
                       &(struct comm_record){stamp.pid, stamp.tid, true, name});
    stamp.time += 2;
    mmap_record_encode(script_encoder(source, ROLE_TRACKER, stamp),
                       &(struct mmap_record){PERF_RECORD_MISC_USER, true, stamp.pid, stamp.tid,
                                             CODE, 0x1000, .protection = PROT_EXEC, .path = path});
}

static void begin_or_end(struct scripted_source *source, struct stamp stamp, int32_t pid, bool exit)
{
    const struct record_encoder *encoder = script_encoder(source, ROLE_TRACKER, stamp);
    task_record_encode(encoder, &(struct task_record){exit, false, pid, COMMAND, pid, COMMAND,
                                                      encoder->stamp.time});
}

/* Each is on another CPU, a nanosecond after the last. */
static void run_code(struct scripted_source *source, struct stamp stamp, int count)
{
    for (int i = 0; i < count; i++)
        script_sample(source, (struct sample){at(stamp.time + (uint64_t)i, stamp.pid),
                                              PERF_RECORD_MISC_USER, CODE, .period = NS_PER_MS,
                                              .cgroup = ROOT_CGROUP_ID});
}

static bool samples_ahead_of_their_causes(struct scripted_source *source, unsigned pass,
                                          UNUSED void *run)
{
    if (pass == 0) {
        run_code(source, at(3000, CHILD), 300);
        run_code(source, at(1500, CHILD), 200);
        run_code(source, at(100, COMMAND), 100);
        return true;
    }
    exec(source, at(2000, CHILD), "child");
    begin_or_end(source, at(1000, COMMAND), CHILD, false);
    exec(source, at(10, COMMAND), "parent");
    return false;
}

static void records_of_many_cpus_are_put_in_order(void **state)
{
    CLEANUP(run_free) struct run run;
    record(&run, samples_ahead_of_their_causes, false);
    AUTO(profile) *profile = read_back(run.files[0]);
    assert_int_equal(samples_of(profile, "parent", "/absent/parent"), 100 + 200);
    assert_int_equal(samples_of(profile, "child", "/absent/child"), 300);
}

static bool a_pid_used_twice(struct scripted_source *source, UNUSED unsigned pass, UNUSED void *run)
{
    exec(source, at(10, COMMAND), "shell");
    begin_or_end(source, at(100, COMMAND), CHILD, false);
    exec(source, at(110, CHILD), "first");
    run_code(source, at(120, CHILD), 10);
    begin_or_end(source, at(200, CHILD), CHILD, true);
    run_code(source, at(210, CHILD), 5);
    begin_or_end(source, at(300, COMMAND), CHILD, false);
    run_code(source, at(310, CHILD), 7);
    return false;
}

static void samples_outlive_an_exit_but_not_a_new_use_of_the_pid(void **state)
{
    CLEANUP(run_free) struct run run;
    record(&run, a_pid_used_twice, false);
    AUTO(profile) *profile = read_back(run.files[0]);
    assert_int_equal(samples_of(profile, "first", "/absent/first"), 10 + 5);
    assert_int_equal(samples_of(profile, "shell", "/absent/shell"), 7);
    vector_for_each(labels, &profile->labels)
        assert_int_equal(labels->pid_use, text_equal(labels->comm, "first") ? 1 : 2);
}

enum {
    CROWD = 200,
    CROWD_PASSES = 20,
};

/* In each pass, each process runs one program and then the other, within a few samples. */
static bool a_crowd_that_keeps_changing(struct scripted_source *source, unsigned pass,
                                        UNUSED void *run)
{
    uint64_t time = 10 + pass * CROWD * 100;
    for (int32_t pid = CHILD; pid < CHILD + CROWD; pid++, time += 100) {
        if (!pass)
            begin_or_end(source, at(time, COMMAND), pid, false);
        exec(source, at(time + 10, pid), "first");
        run_code(source, at(time + 20, pid), 3);
        exec(source, at(time + 30, pid), "second");
        run_code(source, at(time + 40, pid), 1);
    }
    return pass + 1 < CROWD_PASSES;
}

static void lanes_see_each_task_as_it_was_at_its_sample(void **state)
{
    CLEANUP(run_free) struct run run;
    record(&run, a_crowd_that_keeps_changing, false);
    AUTO(profile) *profile = read_back(run.files[0]);
    assert_int_equal(samples_of(profile, "first", "/absent/first"), 3 * CROWD * CROWD_PASSES);
    assert_int_equal(samples_of(profile, "second", "/absent/second"), CROWD * CROWD_PASSES);
}

/* The kernel may give an exiting task no cgroup, and a runtime's payload follows that field. */
static bool a_payload_after_no_cgroup(struct scripted_source *source, UNUSED unsigned pass,
                                      UNUSED void *run)
{
    const struct cgroup_record web = {1 << 30, "/web"};
    exec(source, at(10, COMMAND), "python3");
    cgroup_record_encode(script_encoder(source, ROLE_TRACKER, at(20, COMMAND)), &web);
    for (uint64_t number = 0; number < 3; number++) {
        struct stamp stamp = at(30 + number, COMMAND);
        struct buffer *out = script_encoder(source, ROLE_SAMPLED, stamp)->out;
        size_t start = out->size;
        script_sample(source, (struct sample){stamp, PERF_RECORD_MISC_USER, CODE, .period = 1,
                                              .cgroup = number < 2 ? web.id : 0});
        buffer_put_u64(out, 7);
        buffer_put_u64(out, 7);
        record_end(out, start);
    }
    return false;
}

static void a_payload_is_not_taken_for_the_cgroup(void **state)
{
    CLEANUP(run_free) struct run run;
    record(&run, a_payload_after_no_cgroup, false);
    AUTO(profile) *profile = read_back(run.files[0]);
    assert_int_equal(samples_of(profile, "python3", "/absent/python3"), 3);
    vector_for_each(labels, &profile->labels)
        assert_true(text_equal(labels->cgroup, "/web"));
}

static bool a_joiner_that_has_exited(struct scripted_source *source, UNUSED unsigned pass,
                                     UNUSED void *run)
{
    exec(source, at(10, STRANGER), "stranger");
    exec(source, at(20, COMMAND), "joiner");
    begin_or_end(source, at(30, COMMAND), CHILD, false);
    run_code(source, at(40, CHILD), 3);
    begin_or_end(source, at(50, CHILD), CHILD, true);
    exec(source, at(60, COMMAND), "stranger");
    return false;
}

static void a_task_that_joins_is_described_and_strangers_are_not(void **state)
{
    CLEANUP(run_free) struct run run;
    record(&run, a_joiner_that_has_exited, true);
    AUTO(profile) *profile = read_back(run.files[0]);
    assert_int_equal(samples_of(profile, "joiner", "/absent/joiner"), 3);
    CLEANUP(buffer_free) struct buffer bytes = {0};
    lseek(fileno(run.files[0]), 0, SEEK_SET);
    assert_int_equal(read_fully(fileno(run.files[0]), SIZE_MAX, &bytes), 0);
    assert_non_null(memmem(bytes.data, bytes.size, "joiner", 6));
    assert_null(memmem(bytes.data, bytes.size, "stranger", 8));
}

static bool losses_told_and_untold(struct scripted_source *source, unsigned pass, UNUSED void *run)
{
    if (pass == 0) {
        exec(source, at(10, COMMAND), "busy");
        run_code(source, at(20, COMMAND), 50);
        script_lose(source, ROLE_SAMPLED, at(100, COMMAND), 30, true);
    }
    if (pass == 4)
        script_lose(source, ROLE_SAMPLED, at(200, COMMAND), 12, false);
    return pass < 4;
}

static void each_lost_sample_is_counted_once(void **state)
{
    CLEANUP(run_free) struct run run;
    record(&run, losses_told_and_untold, false);
    AUTO(profile) *profile = read_back(run.files[0]);
    assert_int_equal(run.counters.lost_samples, 30 + 12);
    assert_int_equal(profile->events.items[0].lost, 30 + 12);
    assert_int_equal(profile->events.items[0].samples, 50);
    assert_int_equal(profile->lost_task_records, 0);
}

static bool an_exec_that_is_lost(struct scripted_source *source, UNUSED unsigned pass,
                                 UNUSED void *run)
{
    exec(source, at(10, COMMAND), "before");
    run_code(source, at(20, COMMAND), 4);
    script_lose(source, ROLE_TRACKER, at(100, COMMAND), 2, true);
    run_code(source, at(200, COMMAND), 6);
    return false;
}

static void after_lost_task_records_the_old_program_names_nothing(void **state)
{
    CLEANUP(run_free) struct run run;
    record(&run, an_exec_that_is_lost, false);
    AUTO(profile) *profile = read_back(run.files[0]);
    assert_int_equal(profile->lost_task_records, 2);
    assert_int_equal(samples_of(profile, "before", "/absent/before"), 4);
    assert_int_equal(samples_of(profile, ":5000000", NULL), 6);
}

/* No LOST ever comes, and one of the records that did may have been replaced by one that did not.
 */
static bool a_gap_in_the_task_records(struct scripted_source *source, unsigned pass,
                                      UNUSED void *run)
{
    if (pass == 1) {
        run_code(source, at(300, CHILD), 2);
        exec(source, at(1100, CHILD), "after");
        run_code(source, at(1200, CHILD), 9);
        return false;
    }
    run_code(source, at(20, COMMAND), 4);
    run_code(source, at(110, COMMAND), 6);
    exec(source, at(200, CHILD), "during");
    exec(source, at(10, COMMAND), "before");
    begin_or_end(source, at(100, COMMAND), CHILD, false);
    script_miss_tasks(source, 1000);
    return true;
}

static void no_mapping_counts_from_the_moment_that_a_loss_began(void **state)
{
    CLEANUP(run_free) struct run run;
    record(&run, a_gap_in_the_task_records, false);
    AUTO(profile) *profile = read_back(run.files[0]);
    assert_int_equal(samples_of(profile, "before", "/absent/before"), 4);
    assert_int_equal(samples_of(profile, ":5000000", "[lost]"), 6);
    assert_int_equal(samples_of(profile, "during", "[lost]"), 2);
    assert_int_equal(samples_of(profile, "after", "/absent/after"), 9);
}

/* The command's last record came before the gap. The child was born in it, and did more after. */
static bool a_gap_beside_a_steady_process(struct scripted_source *source, unsigned pass,
                                          UNUSED void *run)
{
    if (pass == 1) {
        begin_or_end(source, at(200, COMMAND), CHILD, false);
        run_code(source, at(300, CHILD), 2);
        script_lose(source, ROLE_TRACKER, at(1100, STRANGER), 5, true);
        run_code(source, at(1200, COMMAND), 9);
        return false;
    }
    run_code(source, at(20, COMMAND), 4);
    run_code(source, at(110, COMMAND), 6);
    exec(source, at(10, COMMAND), "steady");
    exec(source, at(100, STRANGER), "flood");
    script_miss_tasks(source, 1000);
    script_last_change(source, COMMAND, 13);
    script_last_change(source, CHILD, 900);
    return true;
}

static void a_loss_costs_only_the_processes_that_changed(void **state)
{
    CLEANUP(run_free) struct run run;
    record(&run, a_gap_beside_a_steady_process, false);
    AUTO(profile) *profile = read_back(run.files[0]);
    assert_int_equal(samples_of(profile, "steady", "/absent/steady"), 4 + 6 + 9);
    assert_int_equal(samples_of(profile, "steady", "[lost]"), 2);
}

enum {
    FLOOD = 200000
};

/* Halfway through it, the flooding child takes another name and maps other code. */
static bool a_flood_beside_a_new_program(struct scripted_source *source, unsigned pass,
                                         UNUSED void *run)
{
    if (pass) {
        run_code(source, at(2 * FLOOD + 100 * (uint64_t)pass, CHILD), 1);
        return pass < 6;
    }
    exec(source, at(10, COMMAND), "parent");
    begin_or_end(source, at(20, COMMAND), CHILD, false);
    exec(source, at(30, CHILD), "flood");
    run_code(source, at(40, CHILD), 3);
    for (uint64_t i = 0; i < FLOOD; i++) {
        const struct record_encoder *encoder =
            script_encoder(source, ROLE_TRACKER, at(100 + i, CHILD));
        if (i == FLOOD / 2)
            comm_record_encode(encoder, &(struct comm_record){CHILD, CHILD, false, "renamed"});
        else
            mmap_record_encode(encoder, &(struct mmap_record){PERF_RECORD_MISC_USER, true, CHILD,
                                                              CHILD, i == FLOOD / 2 + 1 ? CODE : 0,
                                                              0x1000, .protection = PROT_EXEC,
                                                              .path = "/absent/other"});
    }
    run_code(source, at(FLOOD - 100, CHILD), 2);
    exec(source, at(FLOOD - 50, COMMAND), "good");
    run_code(source, at(FLOOD - 40, COMMAND), 7);
    return true;
}

static void a_flood_is_passed_over_at_the_cost_of_its_process(void **state)
{
    CLEANUP(run_free) struct run run;
    record(&run, a_flood_beside_a_new_program, false);
    AUTO(profile) *profile = read_back(run.files[0]);
    assert_int_equal(samples_of(profile, "good", "/absent/good"), 7);
    assert_int_equal(samples_of(profile, "flood", "/absent/flood"), 3);
    /* Afterwards it is looked for in /proc. */
    uint64_t muted = samples_of(profile, ":5000001", "[over share]");
    assert_true(muted >= 2);
    assert_int_equal(muted + samples_of(profile, ":5000001", NULL), 2 + 6);
}

/* The drain makes two passes between its looks at the requests. */
static bool three_outputs(struct scripted_source *source, unsigned pass, void *context)
{
    const struct run *run = context;
    if (pass == 0)
        exec(source, at(10, COMMAND), "steady");
    run_code(source, at(100 + 100 * (uint64_t)pass, COMMAND), 10);
    if (pass == 10 || pass == 20)
        recorder_restart_output(run->recorder);
    return pass < 30;
}

static void each_output_stands_alone_and_no_sample_is_in_two(void **state)
{
    CLEANUP(run_free) struct run run;
    record(&run, three_outputs, false);
    assert_int_equal(run.file_count, 3);
    uint64_t found = 0, last_time = 0;
    for (size_t i = 0; i < run.file_count; i++) {
        AUTO(profile) *profile = read_back(run.files[i]);
        uint64_t samples = samples_of(profile, "steady", "/absent/steady");
        assert_true(samples >= 50);
        found += samples;
        struct time_span watched = time_spans_bounds(&profile->inputs.items[0].watched);
        assert_true(watched.since < watched.until && (!i || watched.since == last_time));
        last_time = watched.until;
    }
    assert_int_equal(found, 310);
}

enum {
    FEW_CPUS = 6
};

static bool ten_samples_on_each_cpu(struct scripted_source *source, UNUSED unsigned pass,
                                    UNUSED void *run)
{
    exec(source, at(1, COMMAND), "busy");
    for (uint64_t turn = 1; turn <= 10; turn++)
        run_code(source, at(turn * CPU_COUNT, COMMAND), FEW_CPUS);
    return false;
}

static void two_kinds_of_core_are_one_profile(void **state)
{
    CLEANUP(run_free) struct run run;
    const struct event_trials trials = {open_anything, run_beside_watchdog};
    record_on(&run,
              (struct scripted_options){.cpu_count = FEW_CPUS,
                                        .script = ten_samples_on_each_cpu,
                                        .trials = &trials,
                                        .pmu_folder = MADE_UP_MACHINES "hybrid"},
              "cycles");
    AUTO(profile) *profile = read_back(run.files[0]);
    assert_int_equal(profile->events.count, 1);
    assert_string_equal(profile->events.items[0].name, "cycles");
    assert_int_equal(samples_of(profile, "busy", "/absent/busy"), 10 * FEW_CPUS);
}

static void precise_cycles_are_recorded_through_ibs(void **state)
{
    CLEANUP(run_free) struct run run;
    const struct event_trials trials = {open_on_amd, run_beside_watchdog};
    record_on(&run,
              (struct scripted_options){.cpu_count = FEW_CPUS,
                                        .script = ten_samples_on_each_cpu,
                                        .trials = &trials,
                                        .pmu_folder = MADE_UP_MACHINES "amd"},
              "cycles:P");
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fileno(run.files[0]));
    AUTO(reader) *reader = NULL;
    assert_succeeds(reader_open(path, &reader));
    const struct perf_event_attr *attr = &reader_events(reader)->events.items[0]->attr;
    assert_int_equal(attr->precise_ip, 2);
    assert_int_equal(open_on_amd(attr, NULL), 0);
    assert_int_equal(run.counters.samples, 10 * FEW_CPUS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_of_many_cpus_are_put_in_order),
        cmocka_unit_test(samples_outlive_an_exit_but_not_a_new_use_of_the_pid),
        cmocka_unit_test(lanes_see_each_task_as_it_was_at_its_sample),
        cmocka_unit_test(a_payload_is_not_taken_for_the_cgroup),
        cmocka_unit_test(a_task_that_joins_is_described_and_strangers_are_not),
        cmocka_unit_test(each_lost_sample_is_counted_once),
        cmocka_unit_test(after_lost_task_records_the_old_program_names_nothing),
        cmocka_unit_test(no_mapping_counts_from_the_moment_that_a_loss_began),
        cmocka_unit_test(a_loss_costs_only_the_processes_that_changed),
        cmocka_unit_test(a_flood_is_passed_over_at_the_cost_of_its_process),
        cmocka_unit_test(each_output_stands_alone_and_no_sample_is_in_two),
        cmocka_unit_test(two_kinds_of_core_are_one_profile),
        cmocka_unit_test(precise_cycles_are_recorded_through_ibs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
