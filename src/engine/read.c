#include "engine/read.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/progress.h"
#include "code/code_library.h"
#include "engine/aggregator.h"
#include "engine/replay.h"
#include "engine/streamer.h"
#include "engine/window_turns.h"
#include "format/read/reader.h"
#include "format/read/recording_file.h"
#include "profile/event_name.h"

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

    if (options.request->code)
        options.request->code->recordings_seen++;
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
    /* That it is unfinished is one of its losses. */
    TRY(options.request->losses_were_told ? reader_open_growing(path, -1, &reader)
                                          : reader_open(path, &reader));
    if (options.request->opened)
        options.request->opened(options.request->context, reader);
    return read_recording(options, reader, stopped);
}

struct history_reading {
    struct replay_options options;
    bool goes_ahead; /* of its turn, with a window's samples */
    struct progress progress;
    uint64_t bytes;
    bool stopped;
    struct error *error;
};

static bool read_window(void *context, struct window_turn *turn)
{
    struct history_reading *reading = context;
    struct replay_options options = reading->options;
    const window_files *windows = &options.history->windows;
    options.turn = turn;
    options.window = &windows->items[turn->index];
    if (reading->goes_ahead) {
        options.filter = filter_fork(options.filter);
        options.consumer = aggregator_fork(options.consumer);
    } else if (!window_turn_await(turn)) {
        return false;
    }
    bool stopped = false;
    struct error *error = read_recording(options, turn->reader, &stopped);
    window_turn_await(turn);
    if (reading->goes_ahead) {
        filter_join(options.filter);
        aggregator_free(options.consumer);
    }
    reading->bytes += reader_size(turn->reader);
    progress_update(&reading->progress, reading->bytes,
                    reading->bytes / (turn->index + 1) * windows->count);
    reading->stopped |= stopped;
    reading->error = error_first(reading->error, error);
    return !stopped && !reading->error;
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
    struct history_reading reading = {
        .options = options,
        .goes_ahead =
            options.consumer->can_fork && filter_can_fork(options.filter) && !request.code,
        .progress = progress_start(path, request.show_progress),
    };
    unsigned threads = request.threads;
    if (reading.goes_ahead)
        request.threads = MAX(threads / window_turns_width(&history, threads), 1U);
    size_t read = window_turns_run(&history, threads, read_window, &reading);
    progress_end(&reading.progress);
    *stopped = reading.stopped;
    return read ? reading.error : error_new("no window of %s could be read", path);
}

static void tell_resolution(const struct thinning *thinning, const char *name)
{
    if (!thinning->resolution)
        return;
    AUTO_FREE char *text = thinning_describe(thinning);
    log_note("%s%s%s", name ?: "", name ? ": " : "", text);
}

static struct error *read_input(struct replay_options options, const char *path, bool *stopped)
{
    CLEANUP(loss_totals_free) struct loss_totals losses = {0};
    options.loss_totals = &losses;
    filter_begin_input(options.filter);
    struct error *error = (history_exists(path) ? read_history : read_file)(options, path, stopped);
    if (!options.request->losses_were_told)
        loss_totals_warn(&losses, options.request->name_for_losses ?: recording_name(path));
    if (loss_totals_left_nothing(&losses))
        filter_note_total_loss(options.filter);
    return error;
}

static struct error *read_recordings(const struct read_request *request, struct filter *filter,
                                     struct consumer *consumer, struct thinning *thinning)
{
    filter_set_span(filter, request->span);
    struct replay_options options = {
        .request = request, .filter = filter, .consumer = consumer, .thinning = thinning};
    vector_for_each(path, request->paths) {
        bool stopped = false;
        TRY(read_input(options, *path, &stopped));
        if (stopped)
            return NULL;
    }
    if (!request->losses_were_told)
        tell_resolution(thinning, request->name_for_losses);
    return filter_conclude(filter);
}

static struct error *count_samples(const struct read_request *request, struct filter *filter,
                                   const struct profile_detail *detail, struct profile **profile)
{
    struct consumer *aggregator = aggregator_new(detail);
    struct thinning thinning = {0};
    struct error *error = read_recordings(request, filter, aggregator, &thinning);
    AUTO(profile) *read = error ? NULL : aggregator_take(aggregator);
    aggregator_free(aggregator);
    *profile = NULL;
    TRY(error);
    read->thinning = thinning;
    if (request->event && request->drops_other_events) {
        uint32_t event;
        TRY(profile_find_event(read, request->event, &event));
        profile_keep_event(read, event);
    }
    *profile = TAKE(read);
    return NULL;
}

struct error *read_profile(const struct read_request *request, const struct profile_detail *detail,
                           struct profile **profile)
{
    CLEANUP(container_values_free) struct container_values own = {0};
    struct container_values *known = request->known ?: &own;
    for (struct read_request next = *request;;) {
        AUTO(filter) *filter = filter_new(request->selection);
        filter_set_names(filter, &known->names);
        struct error *error = count_samples(&next, filter, detail, profile);
        if (filter_add_container_values(filter, known) || !error || request->code ||
            !read_request_can_repeat(request))
            return error;
        error_free(error);
        next.losses_were_told = true;
        next.opened = NULL;
    }
}

bool read_request_can_repeat(const struct read_request *request)
{
    struct stat status;
    vector_for_each(path, request->paths)
        if (!strcmp(*path, "-") || stat(*path, &status) != 0 ||
            !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
            return false;
    return true;
}

struct error *read_stream(const struct read_request *request, const struct stream_printer *printer,
                          struct output *output)
{
    struct consumer *streamer = streamer_new(printer, output);
    AUTO(filter) *filter = filter_new(request->selection);
    struct error *error = read_recordings(request, filter, streamer, &(struct thinning){0});
    streamer_free(streamer);
    return error;
}
