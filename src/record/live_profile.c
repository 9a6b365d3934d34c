#include "record/live_profile.h"

#include <pthread.h>

#include "base/clock.h"
#include "engine/aggregator.h"
#include "engine/replay.h"
#include "record/recorder.h"

/* A replay forgets no task, file or cgroup, so a new one takes over now and then. */
#define OUTPUT_LIFETIME (300 * NS_PER_SECOND)
#define ROUND_LENGTH (100 * NS_PER_MS)

enum {
    OUTPUT_GROWTH_LIMIT = 4 << 20 /* bytes of records other than samples */
};

struct live_profile {
    struct sink sink;
    struct annotator observer;
    struct symbol_options symbols;
    struct read_request request;
    struct recorder *recorder;
    struct recorder_counters counted; /* at the last take */
    uint64_t round_sample_time;       /* the writing thread's own; 0 if the round has no sample */

    pthread_mutex_t lock; /* for the rest */
    struct consumer *aggregator;
    struct filter *filter;
    struct replay *replay; /* NULL between outputs */
    uint64_t time;
    uint64_t output_start;
    uint64_t output_size;  /* without its samples */
    uint64_t opening_size; /* of that, what described the state at its start */
    bool restart_asked;
    bool has_matched;
    struct error *mismatch;
};

static struct error *begin_output(struct sink *sink, const struct event_list *events,
                                  const struct features *features)
{
    struct live_profile *live = container_of(sink, struct live_profile, sink);
    pthread_mutex_lock(&live->lock);
    live->filter = filter_new(live->request.selection);
    live->replay = replay_new(&(struct replay_options){
        .name = "the live profile",
        .events = events,
        .features = features,
        .request = &live->request,
        .filter = live->filter,
        .consumer = live->aggregator,
    });
    live->output_start = clock_now(CLOCK_MONOTONIC);
    live->output_size = live->opening_size = 0;
    live->restart_asked = false;
    pthread_mutex_unlock(&live->lock);
    return NULL;
}

static void feed_record(struct live_profile *live, const struct record *record)
{
    if (record->type != PERF_RECORD_SAMPLE)
        live->output_size += record->size;
    if (record->type == RECORD_FINISHED_INIT && record->size == RECORD_HEADER_SIZE)
        live->opening_size = live->output_size;
    /* The recorder's counters have the losses sooner, and each of them once. */
    if (record->type != PERF_RECORD_LOST && record->type != PERF_RECORD_LOST_SAMPLES)
        replay_feed(live->replay, record);
}

static struct error *write_round(struct sink *sink, const void *records, size_t size)
{
    struct live_profile *live = container_of(sink, struct live_profile, sink);
    uint8_t *bytes = xmemdup(records, size);
    struct chunk *chunk = chunk_adopt(bytes);
    pthread_mutex_lock(&live->lock);
    for (size_t at = 0; at < size;) {
        struct record record = record_at(bytes + at, chunk);
        feed_record(live, &record);
        at += record.size;
    }
    replay_settle(live->replay);
    chunk_release(chunk);
    /* A writer that has fallen behind is only as far as its samples. */
    if (live->round_sample_time)
        live->time = MIN(clock_now(CLOCK_MONOTONIC), live->round_sample_time + ROUND_LENGTH);
    live->round_sample_time = 0;
    pthread_mutex_unlock(&live->lock);
    return NULL;
}

static struct error *end_output(struct sink *sink)
{
    struct live_profile *live = container_of(sink, struct live_profile, sink);
    pthread_mutex_lock(&live->lock);
    struct error *error = replay_finish(TAKE(live->replay));
    if (!live->has_matched) {
        error_free(live->mismatch);
        live->mismatch = filter_conclude(live->filter);
        live->has_matched = !live->mismatch;
    }
    filter_free(TAKE(live->filter));
    pthread_mutex_unlock(&live->lock);
    return error;
}

static void note_sample(struct annotator *observer, const struct annotated_sample *sample,
                        UNUSED struct buffer *out)
{
    struct live_profile *live = container_of(observer, struct live_profile, observer);
    live->round_sample_time = MAX(live->round_sample_time, sample->sample->stamp.time);
}

/* Time passes for an idle target too, whose rounds are empty and never written. */
static void note_round(struct annotator *observer, UNUSED bool last, UNUSED struct buffer *out)
{
    struct live_profile *live = container_of(observer, struct live_profile, observer);
    if (live->round_sample_time)
        return;
    pthread_mutex_lock(&live->lock);
    live->time = clock_now(CLOCK_MONOTONIC);
    pthread_mutex_unlock(&live->lock);
}

static struct annotator *lend_observer(UNUSED const struct annotator_context *context, void *live)
{
    return &((struct live_profile *)live)->observer;
}

struct error *live_profile_start(const struct live_profile_options *options,
                                 struct live_profile **started)
{
    static const struct sink_hooks sink_hooks = {begin_output, write_round, end_output};
    static const struct annotator_hooks observer_hooks = {.sampled = note_sample,
                                                          .round_ended = note_round};
    bool wants_source = options->detail.lines || options->detail.inlines;
    AUTO(live_profile) *live = NEW(struct live_profile);
    *live = (struct live_profile){
        .sink.hooks = &sink_hooks,
        .observer.hooks = &observer_hooks,
        .request = {.threads = 1,
                    .demangle = options->demangle,
                    .symbols = &live->symbols,
                    .selection = options->selection},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .aggregator = aggregator_new(&options->detail),
    };
    TRY(recorder_open(&(struct recorder_options){.sampling = options->sampling,
                                                 .target = options->target,
                                                 .sink = &live->sink,
                                                 .without_source = !wants_source,
                                                 .observer_new = lend_observer,
                                                 .observer_argument = live},
                      &live->recorder));
    TRY(recorder_start(live->recorder));
    *started = TAKE(live);
    return NULL;
}

uint64_t live_profile_time(struct live_profile *live)
{
    pthread_mutex_lock(&live->lock);
    uint64_t time = live->time;
    pthread_mutex_unlock(&live->lock);
    return time;
}

static bool output_is_worn(const struct live_profile *live)
{
    return live->output_size - live->opening_size > MAX(live->opening_size, OUTPUT_GROWTH_LIMIT) ||
           clock_now(CLOCK_MONOTONIC) - live->output_start > OUTPUT_LIFETIME;
}

/* The kernel does not say whose samples a full ring lost, so the first event stands for all. */
static void add_losses(struct live_profile *live, struct profile *profile)
{
    if (!profile->events.count)
        return;
    struct recorder_counters now = recorder_counters(live->recorder);
    profile->events.items[0].lost = now.lost_samples - live->counted.lost_samples;
    profile->lost_task_records = now.lost_task_records - live->counted.lost_task_records;
    live->counted = now;
}

struct profile *live_profile_take(struct live_profile *live, uint64_t *end)
{
    pthread_mutex_lock(&live->lock);
    if (live->replay)
        replay_catch_up(live->replay);
    struct profile *profile = aggregator_take(live->aggregator);
    if (live->replay) {
        replay_reset_totals(live->replay);
        if (!live->restart_asked && (live->restart_asked = output_is_worn(live)))
            recorder_restart_output(live->recorder);
    }
    *end = live->time;
    pthread_mutex_unlock(&live->lock);
    add_losses(live, profile);
    return profile;
}

uint64_t live_profile_lost_samples(const struct live_profile *live)
{
    return recorder_counters(live->recorder).lost_samples;
}

struct error *live_profile_stop(struct live_profile *live)
{
    struct error *error = recorder_finish(live->recorder);
    recorder_warn(live->recorder);
    return error_first(error, TAKE(live->mismatch));
}

void live_profile_free(struct live_profile *live)
{
    if (live->recorder)
        recorder_close(live->recorder);
    aggregator_free(live->aggregator);
    error_free(live->mismatch);
    free(live);
}
