#include "engine/read.h"

#include "base/clock.h"
#include "base/progress.h"
#include "engine/aggregator.h"
#include "engine/replay.h"
#include "engine/streamer.h"
#include "format/reader.h"
#include "format/recording_file.h"

enum {
    RECORDS_BETWEEN_UPDATES = 4096,
};

#define MAX_PIPE_DELAY (100 * NS_PER_MS)

struct reading {
    struct reader *reader;
    struct replay *replay;
    struct progress progress;
    uint64_t catch_up_time;
};

/* Someone may be watching a slow pipe, so its samples do not wait for a full batch. */
static void after_round(struct reading *reading)
{
    if (reader_size(reading->reader) || clock_now(CLOCK_MONOTONIC) < reading->catch_up_time)
        return;
    replay_catch_up(reading->replay);
    reading->catch_up_time = clock_now(CLOCK_MONOTONIC) + MAX_PIPE_DELAY;
}

static struct error *feed_records(struct reading *reading)
{
    for (uint64_t count = 1; !reading->replay->stopped; count++) {
        struct record record;
        TRY(reader_next(reading->reader, &record));
        if (!record.bytes)
            break;
        replay_feed(reading->replay, &record);
        if (unlikely(record.type == RECORD_FINISHED_ROUND))
            after_round(reading);
        if (unlikely(count % RECORDS_BETWEEN_UPDATES == 0))
            progress_update(&reading->progress, reader_position(reading->reader),
                            reader_size(reading->reader));
    }
    return NULL;
}

static struct error *read_recording(struct replay_options options, struct reader *reader,
                                    bool *stopped)
{
    options.reader = reader;
    options.name = reader_name(reader);
    options.events = reader_events(reader);
    options.features = reader_features(reader);
    if (options.features->is_stat)
        return error_cure(error_new("%s has counts, not samples", options.name),
                          "Read it with 'cgperf stat report'.");

    struct reading reading = {
        .reader = reader,
        .replay = replay_new(&options),
        .progress =
            progress_start(options.name, options.request->show_progress && !options.history),
    };
    struct error *error = feed_records(&reading);
    *stopped = reading.replay->stopped;
    error = error_first(error, replay_finish(reading.replay));
    progress_end(&reading.progress);
    return error;
}

static struct error *read_file(struct replay_options options, const char *path, bool *stopped)
{
    AUTO(reader) *reader = NULL;
    TRY(reader_open(path, &reader));
    return read_recording(options, reader, stopped);
}

static struct error *read_history(struct replay_options options, const char *path, bool *stopped)
{
    vector_for_each(range, &options.request->selection->times)
        if (range->relative)
            return error_cure(error_usage("--time cannot take a percentage of %s", path),
                              "Use --since and --until.");
    CLEANUP(history_close) struct history history;
    TRY(history_open(&history, path, options.request->span));
    options.history = &history;
    /* Files would be searched and parsed anew for each window, so only where the user asks. */
    struct read_request request = *options.request;
    struct symbol_options symbols = *request.symbols;
    symbols.stored_only |= !symbols.symfs && !symbols.debug_directories.count;
    request.symbols = &symbols;
    options.request = &request;
    CLEANUP(progress_end)
    struct progress progress = progress_start(path, options.request->show_progress);
    size_t read = 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < history.windows.count && !*stopped; i++) {
        progress_update(&progress, bytes, i ? bytes / i * history.windows.count : 0);
        AUTO(reader) *reader = history_open_window(&history, &history.windows.items[i]);
        if (!reader)
            continue;
        options.continues_input = read++ > 0;
        bytes += reader_size(reader);
        TRY(read_recording(options, reader, stopped));
    }
    return read ? NULL : error_new("no window of %s could be read", path);
}

static struct error *read_input(struct replay_options options, const char *path, bool *stopped)
{
    CLEANUP(loss_totals_free) struct loss_totals losses = {0};
    options.loss_totals = &losses;
    struct error *error = (history_exists(path) ? read_history : read_file)(options, path, stopped);
    if (!options.request->losses_were_told)
        loss_totals_warn(&losses, recording_name(path));
    return error;
}

static struct error *read_recordings(const struct read_request *request, struct consumer *consumer)
{
    AUTO(filter) *filter = filter_new(request->selection);
    filter_set_span(filter, request->span);
    struct replay_options options = {.request = request, .filter = filter, .consumer = consumer};
    vector_for_each(path, request->paths) {
        bool stopped = false;
        TRY(read_input(options, *path, &stopped));
        if (stopped)
            return NULL;
    }
    return filter_conclude(filter);
}

struct error *read_profile(const struct read_request *request, const struct profile_detail *detail,
                           struct profile **profile)
{
    struct consumer *aggregator = aggregator_new(detail);
    struct error *error = read_recordings(request, aggregator);
    *profile = error ? NULL : aggregator_take(aggregator);
    aggregator_free(aggregator);
    return error;
}

struct error *read_stream(const struct read_request *request, const struct stream_printer *printer,
                          struct output *output)
{
    struct consumer *streamer = streamer_new(printer, output);
    struct error *error = read_recordings(request, streamer);
    streamer_free(streamer);
    return error;
}
