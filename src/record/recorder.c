#include "record/recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/log.h"
#include "live/machine_features.h"
#include "record/bounds.h"
#include "record/deep_stacks.h"
#include "record/drain.h"
#include "record/output/queued_sink.h"
#include "record/output/round_builder.h"

struct recorder {
    struct recorder_options options;
    struct sampling_options sampling; /* those of the options, fitted to the target */
    struct sample_source *source;
    struct features features;
    struct symbol_options symbol_options;
    struct enricher_context context;
    enricher_list enrichers;

    struct handover handover;
    struct drain drain;
    struct round_builder rounds;
    struct queued_sink sink;
    pthread_t drain_thread;
    pthread_t rounds_thread;
    bool draining;
    bool building;
};

static void add_enricher(struct recorder *recorder, struct enricher *enricher)
{
    if (enricher)
        vector_push(&recorder->enrichers, enricher);
}

static void make_enrichers(struct recorder *recorder)
{
    const struct recorder_options *options = &recorder->options;
    const struct event_plan *plan = &recorder->source->plan;
    recorder->symbol_options.recording = true;
    recorder->symbol_options.without_source = options->without_source;
    recorder->context = (struct enricher_context){
        .session = session_new(&recorder->source->plan.stored, &recorder->features,
                               &recorder->symbol_options, true),
        .shares = recorder->handover.shares,
        .features = &recorder->features,
        .sampler = plan->reads_runtimes ? plan->sampler : NULL,
        .tap = plan->off_cpu_plan.tap,
        .why_no_sampler = plan->why_no_runtimes,
        .command = options->command,
        .mapping_lasted = drain_mapping_lasted,
        .drain = &recorder->drain,
        .host_root = options->target->options->host_root,
        .runtime_directories = &options->target->options->runtime_directories,
        .reads_memory = !options->sampling->no_runtime_frames,
        .newest_old_cgroup = &options->target->newest_old_cgroup,
        .without_source = options->without_source,
        .stores_code = options->stores_code,
    };
    recorder->context.files = held_files_new();
    module_table_adopt_files(recorder->context.session->modules, recorder->context.files);
    /* Their frames are placed among the native ones as the stack is unwound. */
    if (!options->sampling->no_runtime_frames && plan->stacks.mode == STACKS_AUTO)
        add_enricher(recorder, runtime_enricher_new(&recorder->context));
    add_enricher(recorder, name_enricher_new(&recorder->context));
    add_enricher(recorder, jit_enricher_new(&recorder->context));
    add_enricher(recorder, container_enricher_new(&recorder->context));
    add_enricher(recorder, usage_enricher_new(&recorder->context));
    if (options->observer_new)
        add_enricher(recorder,
                     options->observer_new(&recorder->context, options->observer_argument));
}

static struct error *open_handover(struct handover *handover)
{
    queue_init(&handover->batches);
    handover->ended = eventfd(0, EFD_CLOEXEC);
    if (handover->ended < 0)
        return error_errno(errno, "cannot set up the recorder's threads");
    return NULL;
}

struct error *recorder_open(const struct recorder_options *options, struct recorder **opened)
{
    AUTO(recorder) *recorder = NEW(struct recorder);
    recorder->options = *options;
    recorder->source = options->source;
    TRY(open_handover(&recorder->handover));
    recorder->sampling = *options->sampling;
    recorder->sampling.stacks.are_deep =
        !recorder->source && deep_stacks_are_likely(options->target, options->command);
    if (!recorder->source)
        TRY(perf_source_open(&recorder->sampling, options->target, &recorder->source));
    const struct event_plan *plan = &recorder->source->plan;
    stack_plan_explain(&plan->stacks, &options->sampling->stacks);

    TRY(event_specs_tracing_data(&plan->specs, &recorder->features.tracing_data));
    machine_features_describe(&recorder->features);
    if (plan->samples_kernel)
        machine_features_identify_kernel(&recorder->features);
    if (options->command_line)
        machine_features_set_command_line(&recorder->features, options->command_line,
                                          options->command);
    recorder->handover.shares = bounds_make_shares((struct bounds_options){
        .cpu_count = recorder->source->target->cpus.count,
        .reads_source = !options->without_source,
        .window_length = options->window_length,
    });
    make_enrichers(recorder);
    recorder->handover.runtimes = recorder->context.runtimes;
    recorder->rounds = (struct round_builder){
        .handover = &recorder->handover,
        .source = recorder->source,
        .features = &recorder->features,
        .session = recorder->context.session,
        .enrichers = &recorder->enrichers,
        .sink = options->sink ? queued_sink_init(&recorder->sink, options->sink) : NULL,
        .describes_sampled_tasks_only = options->describes_sampled_tasks_only,
        .waits.session = recorder->context.session,
    };
    lane_set_init(&recorder->rounds.lanes, &recorder->context, plan->most_samples,
                  (unsigned)recorder->source->highest_cpu + 1);
    if (options->sampling->off_cpu) {
        struct event **stored =
            &plan->stored.events.items[plan->with_role[ROLE_OFF_CPU_STACKS]->index];
        recorder->rounds.waits.event = stored[0];
        recorder->rounds.waits.waking = stored[1];
    }
    *opened = TAKE(recorder);
    return NULL;
}

static struct error *start_thread(pthread_t *thread, bool *started, void *(*body)(void *),
                                  void *context)
{
    int failure = pthread_create(thread, NULL, body, context);
    *started = !failure;
    return failure ? error_errno(failure, "cannot start a thread") : NULL;
}

struct error *recorder_start(struct recorder *recorder)
{
    recorder->context.writes_stream = recorder->options.sink && recorder->options.sink->is_stream;
    TRY(round_builder_begin_output(&recorder->rounds));
    TRY(start_thread(&recorder->rounds_thread, &recorder->building, round_builder_run,
                     &recorder->rounds));
    drain_begin(&recorder->drain, &recorder->handover, recorder->source, &recorder->enrichers);
    return start_thread(&recorder->drain_thread, &recorder->draining, drain_run, &recorder->drain);
}

void recorder_restart_output(struct recorder *recorder)
{
    recorder->handover.restart = true;
    recorder->source->hooks->wake(recorder->source);
}

void recorder_note_command_finished(struct recorder *recorder)
{
    recorder->handover.command_finished =
        recorder->options.target->kind == TARGET_COMMAND && !recorder->sampling.delay;
}

void recorder_request_stop(struct recorder *recorder)
{
    recorder->handover.stop = true;
    if (recorder->source)
        recorder->source->hooks->wake(recorder->source);
}

int recorder_ended_descriptor(const struct recorder *recorder)
{
    return recorder->handover.ended;
}

struct error *recorder_finish(struct recorder *recorder)
{
    recorder_request_stop(recorder);
    if (recorder->draining)
        pthread_join(recorder->drain_thread, NULL);
    queue_close(&recorder->handover.batches);
    if (recorder->building)
        pthread_join(recorder->rounds_thread, NULL);
    recorder->draining = recorder->building = false;
    return round_builder_close(&recorder->rounds);
}

struct recorder_counters recorder_counters(const struct recorder *recorder)
{
    const struct handover *shared = &recorder->handover;
    return (struct recorder_counters){
        .samples = shared->samples,
        .truncated = shared->truncated,
        .lost_samples = shared->lost_samples,
        .backlogged_samples = shared->backlogged_samples,
        .lost_task_records = shared->lost_task_records,
    };
}

const char *recorder_why_samples_were_lost(const struct recorder_counters *counters)
{
    if (counters->backlogged_samples > counters->lost_samples / 2)
        return "the output did not keep up (write to a faster disk or reader, or sample less "
               "often)";
    return "they came faster than they could be written (sample less often, or raise -m)";
}

void recorder_warn(const struct recorder *recorder)
{
    struct recorder_counters counters = recorder_counters(recorder);
    if (counters.lost_samples)
        log_warning("%" PRIu64 " of %" PRIu64 " %s were lost, because %s", counters.lost_samples,
                    counters.lost_samples + counters.samples,
                    recorder->options.sampling->switch_events ? "samples and switches" : "samples",
                    recorder_why_samples_were_lost(&counters));
    if (counters.lost_task_records)
        log_warning("%" PRIu64 " records of forks, execs and mappings were lost, so samples taken "
                    "around then may lack names, or have those of the program that ran before",
                    counters.lost_task_records);
    if (recorder->drain.filter.tasks.memory.maps_denied)
        log_warning("the mappings of some processes that were already running could not be read, "
                    "so their code has no names (that takes %sCAP_SYS_PTRACE)",
                    geteuid() ? "root, or " : "");
    if (recorder->drain.off_cpu)
        off_cpu_watch_warn(recorder->drain.off_cpu);
    uint64_t stack_ends[STACK_END_COUNT] = {0};
    lane_set_for_each(slot, &recorder->rounds.lanes)
        stack_rewriter_add_counts(slot->lane->rewriter, stack_ends);
    stack_ends_warn(stack_ends, &recorder->source->plan.stacks);
}

void recorder_close(struct recorder *recorder)
{
    error_free(recorder_finish(recorder));
    drain_free(&recorder->drain);
    lane_set_free(&recorder->rounds.lanes);
    while (recorder->enrichers.count) {
        struct enricher *enricher = recorder->enrichers.items[--recorder->enrichers.count];
        if (enricher->hooks->destroy)
            enricher->hooks->destroy(enricher);
    }
    vector_free(&recorder->enrichers);
    if (recorder->context.session)
        session_free(recorder->context.session);
    features_free(&recorder->features);
    if (recorder->source)
        recorder->source->hooks->close(recorder->source);
    record_batch_free(recorder->handover.spent);
    queue_destroy(&recorder->handover.batches);
    if (recorder->handover.shares)
        shares_free(recorder->handover.shares);
    cleanup_descriptor(&recorder->handover.ended);
    free(recorder);
}
