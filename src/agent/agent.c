#include "agent/agent.h"

#include <inttypes.h>
#include <malloc.h>
#include <unistd.h>

#include "agent/metrics.h"
#include "agent/unknown_counter.h"
#include "agent/window_keeper.h"
#include "agent/window_sink.h"
#include "base/clock.h"
#include "base/log.h"
#include "live/live_run.h"
#include "record/recorder.h"

#define CHECK_INTERVAL (500 * NS_PER_MS)
#define METRICS_INTERVAL (10 * NS_PER_SECOND)
#define SMALLEST_CLOCK_STEP (250 * NS_PER_MS)

struct agent {
    const struct agent_options *options;
    char *metrics_path;
    struct live_run run;
    struct window_store store;
    struct window_keeper keeper;
    struct window_sink sink;
    struct unknown_counter unknown;
    struct recorder *recorder;
    struct pusher *pusher;

    uint64_t clock_offset;
    struct recorder_counters logged;
    struct problem lost_samples, lost_task_records, clock_step, cannot_write_metrics;
};

static struct error *write_metrics(const struct agent *agent)
{
    struct recorder_counters recorded = recorder_counters(agent->recorder);
    struct push_counters pushed =
        agent->pusher ? pusher_counters(agent->pusher) : (struct push_counters){0};
    const struct metric metrics[] = {
        {"samples_total", "Samples taken.", recorded.samples},
        {"lost_samples_total", "Samples that came faster than they could be read.",
         recorded.lost_samples},
        {"lost_task_records_total", "Forks, execs and mappings that were missed.",
         recorded.lost_task_records},
        {"dropped_samples_total", "Samples that could not be written.",
         agent->sink.dropped_samples},
        {"unknown_samples_total", "Samples in a function with no name, but for generated code.",
         agent->unknown.count},
        {"truncated_samples_total", "Samples whose stack stops short.", recorded.truncated},
        {"windows_total", "Windows finished.", agent->sink.windows},
        {"deleted_windows_total", "Windows deleted to stay within the limits.",
         agent->store.deleted},
        {"merges_total", "Windows made by packing or thinning older ones.", agent->keeper.merges},
        {"written_bytes_total", "Bytes of records written.", agent->sink.bytes},
        {"stored_bytes", "Disk space that the finished windows take.", agent->store.size},
        {"uploads_total", "Requests that a receiver accepted.", pushed.uploads},
        {"upload_retries_total", "Requests that had to be sent again.", pushed.retries},
        {"uploads_repeated_total", "Accepted profiles that may have arrived once before.",
         pushed.repeated},
        {"uploads_refused_total", "Requests that a receiver refused for good.", pushed.refused},
        {"uploads_dropped_total", "Windows deleted before they could be sent.", pushed.dropped},
        {"updated_timestamp_seconds", "When this file was written.",
         clock_now(CLOCK_REALTIME) / NS_PER_SECOND},
    };
    return metrics_write(agent->metrics_path, metrics, ARRAY_SIZE(metrics));
}

static void update_metrics(struct agent *agent)
{
    struct error *error = write_metrics(agent);
    if (error)
        problem_report(&agent->cannot_write_metrics, error);
}

static void log_losses(struct agent *agent)
{
    struct recorder_counters now = recorder_counters(agent->recorder);
    if (now.lost_samples > agent->logged.lost_samples)
        problem_report(&agent->lost_samples,
                       error_new("%" PRIu64 " samples have been lost so far, because %s",
                                 now.lost_samples, recorder_why_samples_were_lost(&now)));
    if (now.lost_task_records > agent->logged.lost_task_records)
        problem_report(&agent->lost_task_records,
                       error_new("%" PRIu64 " records of forks, execs and mappings have been lost "
                                 "so far, so some samples may lack names or have wrong ones",
                                 now.lost_task_records));
    agent->logged = now;
}

/* The two clocks are read again if the thread was held up between them. */
static uint64_t read_clock_offset(void)
{
    for (;;) {
        uint64_t before = clock_now(CLOCK_MONOTONIC), wall = clock_now(CLOCK_REALTIME);
        if (clock_now(CLOCK_MONOTONIC) - before < NS_PER_MS)
            return wall - before;
    }
}

/* A window ties its samples to the wall clock once, so a step or a suspend has to end it. */
static bool clock_has_stepped(struct agent *agent)
{
    uint64_t offset = read_clock_offset();
    int64_t step = (int64_t)(offset - agent->clock_offset);
    agent->clock_offset = offset;
    if ((uint64_t)imaxabs(step) < SMALLEST_CLOCK_STEP)
        return false;
    problem_report(&agent->clock_step,
                   error_new("the clock stepped by %+.1f s; windows go by the new time from now on",
                             (double)step / NS_PER_SECOND));
    return true;
}

static void record_windows(struct agent *agent)
{
    uint64_t interval = agent->options->interval, now = clock_now(CLOCK_MONOTONIC);
    uint64_t window_end = now + interval, metrics_time = 0;
    int ended = recorder_ended_descriptor(agent->recorder);
    while (live_run_wait(&agent->run, MIN(window_end, now + CHECK_INTERVAL), ended) ==
           LIVE_TIME_REACHED) {
        now = clock_now(CLOCK_MONOTONIC);
        bool cut_short = clock_has_stepped(agent) || agent->sink.wants_new_window;
        if (cut_short || now >= window_end) {
            recorder_restart_output(agent->recorder);
            bool on_time = !cut_short && now - window_end < interval / 2;
            window_end = (on_time ? window_end : now) + interval;
        }
        log_losses(agent);
        if (now >= metrics_time) {
            update_metrics(agent);
            malloc_trim(0); /* what a burst needed goes back to the system */
            metrics_time = now + MIN(interval, METRICS_INTERVAL);
        }
    }
}

static struct error *start(struct agent *agent, char *const *command_line)
{
    const struct agent_options *options = agent->options;
    TRY(pusher_open(&options->push, &agent->pusher));
    TRY(live_run_open(&agent->run, &options->target, NULL, false));
    TRY(window_store_open(&agent->store, options->directory, options->retention));
    window_sink_init(&agent->sink, &agent->store, agent->pusher);
    TRY(recorder_open(&(struct recorder_options){.sampling = &options->sampling,
                                                 .target = agent->run.target,
                                                 .sink = &agent->sink.sink,
                                                 .command_line = command_line,
                                                 .describes_sampled_tasks_only = true,
                                                 .window_length = options->interval,
                                                 .without_source = !options->stores_source,
                                                 .observer_new = unknown_counter_attach,
                                                 .observer_argument = &agent->unknown},
                      &agent->recorder));
    if (options->metrics)
        TRY(write_metrics(agent));
    if (agent->pusher)
        TRY(pusher_start(agent->pusher, options->directory));
    TRY(window_keeper_start(&agent->keeper, &agent->store, agent->pusher));
    agent->clock_offset = read_clock_offset();
    TRY(recorder_start(agent->recorder));
    log_note("recording into %s", options->directory);
    return live_run_begin(&agent->run, 0);
}

static struct error *stop(struct agent *agent)
{
    recorder_request_stop(agent->recorder);
    if (!live_run_await(&agent->run, recorder_ended_descriptor(agent->recorder)))
        _exit(log_error(error_new("gave up waiting to write the end of the last window")));
    struct error *error = recorder_finish(agent->recorder);
    window_store_make_room(&agent->store, 0, 0);
    window_keeper_stop(&agent->keeper);
    if (agent->pusher)
        pusher_stop(agent->pusher);
    log_losses(agent);
    update_metrics(agent);
    log_note("stopped after %" PRIu64 " samples in %" PRIu64 " windows", agent->logged.samples,
             (uint64_t)agent->sink.windows);
    return error;
}

struct error *agent_run(const struct agent_options *options, char *const *command_line)
{
    struct agent agent = {.options = options};
    agent.metrics_path = options->metrics ? xstrdup(options->metrics)
                                          : xasprintf("%s/cgperf.prom", options->directory);
    struct error *error = start(&agent, command_line);
    if (!error) {
        record_windows(&agent);
        error = stop(&agent);
    }
    if (agent.recorder)
        recorder_close(agent.recorder);
    window_keeper_stop(&agent.keeper);
    if (agent.pusher)
        pusher_close(agent.pusher);
    window_sink_free(&agent.sink);
    window_store_close(&agent.store);
    live_run_close(&agent.run);
    free(agent.metrics_path);
    return error;
}
