#include "record/recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/eventfd.h>

#include "base/log.h"
#include "record/drain.h"
#include "record/machine_features.h"
#include "record/scribe.h"

struct recorder {
    struct recorder_options options;
    struct event_plan plan;
    struct event_set events;
    struct features features;
    struct symbol_options symbol_options;
    struct annotator_context context;
    annotator_list annotators;

    struct handover handover;
    struct drain drain;
    struct scribe scribe;
    pthread_t drain_thread;
    pthread_t scribe_thread;
    bool draining;
    bool scribing;
};

static void add_annotator(struct recorder *recorder, struct annotator *annotator)
{
    if (annotator)
        vector_push(&recorder->annotators, annotator);
}

static void make_annotators(struct recorder *recorder)
{
    const struct recorder_options *options = &recorder->options;
    recorder->symbol_options.recording = true;
    recorder->symbol_options.without_source = options->without_source;
    recorder->context = (struct annotator_context){
        .session = session_new(&recorder->plan.stored, &recorder->features,
                               &recorder->symbol_options, true),
        .features = &recorder->features,
        .host_root = options->target->options->host_root,
        .runtime_directories = &options->target->options->runtime_directories,
    };
    add_annotator(recorder, name_annotator_new(&recorder->context));
    add_annotator(recorder, jit_annotator_new(&recorder->context));
    add_annotator(recorder, container_annotator_new(&recorder->context));
    if (options->stores_usage)
        add_annotator(recorder, usage_annotator_new());
    if (options->observer_new)
        add_annotator(recorder,
                      options->observer_new(&recorder->context, options->observer_argument));
}

static struct error *open_handover(struct handover *handover)
{
    queue_init(&handover->batches);
    handover->wake = eventfd(0, EFD_CLOEXEC);
    handover->ended = eventfd(0, EFD_CLOEXEC);
    if (handover->wake < 0 || handover->ended < 0)
        return error_errno(errno, "cannot set up the recorder's threads");
    return NULL;
}

struct error *recorder_open(const struct recorder_options *options, struct recorder **opened)
{
    AUTO(recorder) *recorder = NEW(struct recorder);
    recorder->options = *options;
    TRY(open_handover(&recorder->handover));
    TRY(event_plan_make(&recorder->plan, options->sampling, options->target));
    TRY(event_set_open(&recorder->events, &recorder->plan, options->target));
    stack_plan_explain(&recorder->plan.stacks, &options->sampling->stacks);

    TRY(event_specs_tracing_data(&recorder->plan.specs, &recorder->features.tracing_data));
    machine_features_describe(&recorder->features);
    if (recorder->plan.samples_kernel)
        machine_features_identify_kernel(&recorder->features);
    if (options->command_line)
        machine_features_set_command_line(&recorder->features, options->command_line,
                                          options->command);
    make_annotators(recorder);
    recorder->scribe = (struct scribe){
        .handover = &recorder->handover,
        .events = &recorder->events,
        .features = &recorder->features,
        .session = recorder->context.session,
        .annotators = &recorder->annotators,
        .sink = options->sink,
        .describes_sampled_tasks_only = options->describes_sampled_tasks_only,
        .rewriter = stack_rewriter_new(&recorder->features),
        .waits.session = recorder->context.session,
    };
    if (recorder->plan.off_cpu)
        recorder->scribe.waits.event = event_plan_stored(&recorder->plan, recorder->plan.off_cpu);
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
    TRY(scribe_begin_output(&recorder->scribe));
    TRY(start_thread(&recorder->scribe_thread, &recorder->scribing, scribe_run, &recorder->scribe));
    drain_begin(&recorder->drain, &recorder->handover, &recorder->events, recorder->options.target,
                &recorder->annotators);
    return start_thread(&recorder->drain_thread, &recorder->draining, drain_run, &recorder->drain);
}

void recorder_restart_output(struct recorder *recorder)
{
    recorder->handover.restart = true;
    eventfd_write(recorder->handover.wake, 1);
}

void recorder_request_stop(struct recorder *recorder)
{
    recorder->handover.stop = true;
    eventfd_write(recorder->handover.wake, 1);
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
    if (recorder->scribing)
        pthread_join(recorder->scribe_thread, NULL);
    recorder->draining = recorder->scribing = false;
    return scribe_close(&recorder->scribe);
}

struct recorder_counters recorder_counters(const struct recorder *recorder)
{
    const struct handover *shared = &recorder->handover;
    return (struct recorder_counters){
        .samples = shared->samples,
        .truncated = shared->truncated,
        .lost_samples = shared->lost_samples,
        .lost_task_records = shared->lost_task_records,
    };
}

void recorder_warn(const struct recorder *recorder)
{
    struct recorder_counters counters = recorder_counters(recorder);
    if (counters.lost_samples)
        log_warning("%" PRIu64 " of %" PRIu64 " %s were lost, because they came faster than they "
                    "could be written (lower -F, or raise -m)",
                    counters.lost_samples, counters.lost_samples + counters.samples,
                    recorder->options.sampling->switch_events ? "samples and switches" : "samples");
    if (counters.lost_task_records)
        log_warning("%" PRIu64 " records of forks, execs and mappings were lost, so samples taken "
                    "around then may lack names, or have those of the program that ran before",
                    counters.lost_task_records);
    if (recorder->drain.sieve.tasks.memory.maps_denied)
        log_warning("the mappings of some processes that were already running could not be read, "
                    "so their code has no names (that takes root, or CAP_SYS_PTRACE)");
    if (recorder->drain.sieve.off_cpu)
        off_cpu_watch_warn(recorder->drain.sieve.off_cpu);
    stack_rewriter_warn(recorder->scribe.rewriter, &recorder->plan.stacks);
}

void recorder_close(struct recorder *recorder)
{
    error_free(recorder_finish(recorder));
    drain_free(&recorder->drain);
    event_set_close(&recorder->events);
    while (recorder->annotators.count) {
        struct annotator *annotator = recorder->annotators.items[--recorder->annotators.count];
        if (annotator->hooks->destroy)
            annotator->hooks->destroy(annotator);
    }
    vector_free(&recorder->annotators);
    if (recorder->scribe.rewriter)
        stack_rewriter_free(recorder->scribe.rewriter);
    if (recorder->context.session)
        session_free(recorder->context.session);
    features_free(&recorder->features);
    event_plan_free(&recorder->plan);
    feed_batch_free(recorder->handover.spent);
    queue_destroy(&recorder->handover.batches);
    cleanup_descriptor(&recorder->handover.wake);
    cleanup_descriptor(&recorder->handover.ended);
    free(recorder);
}
