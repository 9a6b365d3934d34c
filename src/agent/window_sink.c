#include "agent/window_sink.h"

enum {
    COMPRESSION_LEVEL = 1,
    FEWEST_WINDOWS = 8, /* within --max-size, so that deleting one costs a small part */
};

static struct window_sink *self_of(struct sink *sink)
{
    return container_of(sink, struct window_sink, sink);
}

static void fail(struct window_sink *self, struct error *error)
{
    problem_report(&self->cannot_write,
                   error_cure(error, "Samples are dropped until a window can be written again."));
    if (self->writer)
        error_free(writer_close(TAKE(self->writer)));
    self->wants_new_window = true;
}

static void make_room(void *store, uint64_t size, uint64_t more)
{
    window_store_make_room(store, size, more);
}

/* `start` is on the wall clock. */
static struct error *open_window(struct window_sink *self, const struct features *features,
                                 uint64_t start)
{
    window_store_make_room(self->store, 0, 0);
    TRY(window_store_create(self->store, start, &self->window, &self->descriptor));
    struct writer_options options = {
        .descriptor = self->descriptor,
        .name = self->store->path,
        .compression_level = COMPRESSION_LEVEL,
        .make_room = make_room,
        .context = self->store,
    };
    return writer_open(&options, self->events, features, &self->writer);
}

static struct error *begin_window(struct sink *sink, const struct event_list *events,
                                  const struct features *features)
{
    struct window_sink *self = self_of(sink);
    self->events = events;
    self->features = features;
    self->has_samples = false;
    self->wants_new_window = false;
    struct error *error = open_window(self, features, features->wall_clock_time);
    if (error)
        fail(self, error);
    return NULL;
}

static bool store_records(struct window_sink *self, const struct buffer *records)
{
    if (!self->writer)
        return false;
    uint64_t before = writer_size(self->writer);
    struct error *error = writer_write(self->writer, records->data, records->size);
    if (error) {
        fail(self, error);
        return false;
    }
    self->bytes += writer_size(self->writer) - before;
    if (self->has_samples &&
        writer_size(self->writer) > self->store->retention.max_size / FEWEST_WINDOWS)
        self->wants_new_window = true;
    return true;
}

static struct error *write_round(struct sink *sink, const void *bytes, size_t size)
{
    struct window_sink *self = self_of(sink);
    const struct buffer records = {(char *)bytes, size, size};
    if (!store_records(self, &records)) {
        self->dropped_samples += outage_add_round(&self->outage, self->events, &records);
        return NULL;
    }
    self->stored_until = sink->time_reached;
    for (struct record record = {0}; !self->has_samples && buffer_next_record(&records, &record);)
        self->has_samples = record.type == PERF_RECORD_SAMPLE;
    return NULL;
}

/* `span` is on the samples' clock. False if the window had nothing worth keeping. */
static bool close_window(struct window_sink *self, struct time_span span)
{
    if (self->descriptor < 0)
        return false;
    bool worth_keeping = self->writer || self->has_samples;
    struct error *error = self->writer ? writer_close(TAKE(self->writer)) : NULL;
    if (error)
        fail(self, error);
    cleanup_descriptor(&self->descriptor);
    if (!worth_keeping) {
        window_store_discard(self->store, &self->window);
        return false;
    }
    uint64_t offset = features_wall_clock_offset(self->features);
    struct window_file finished =
        window_store_finish(self->store, &self->window, span.since + offset, span.until + offset);
    self->windows++;
    if (self->pusher)
        pusher_wake(self->pusher, &finished);
    return true;
}

static void tell_of_outage(struct window_sink *self)
{
    struct time_span span = self->outage.span;
    struct features features = *self->features;
    features.first_sample_time = features.last_sample_time = 0;
    self->has_samples = false;
    struct error *error =
        open_window(self, &features, span.since + features_wall_clock_offset(&features));
    if (error)
        fail(self, error);
    CLEANUP(buffer_free) struct buffer records = {0};
    outage_encode(&self->outage, self->events, &records);
    store_records(self, &records);
    if (close_window(self, span))
        outage_free(&self->outage);
}

static struct error *end_window(struct sink *sink)
{
    struct window_sink *self = self_of(sink);
    const struct features *features = self->features;
    uint64_t start = MIN(features->first_sample_time ?: UINT64_MAX, features->sample_clock_time);
    uint64_t end = self->writer ? sink->time_reached : self->stored_until;
    close_window(self, (struct time_span){start, end});
    if (self->outage.losses.count)
        tell_of_outage(self);
    return NULL;
}

void window_sink_init(struct window_sink *sink, struct window_store *store, struct pusher *pusher)
{
    static const struct sink_hooks hooks = {begin_window, write_round, end_window};
    *sink = (struct window_sink){
        .sink = {&hooks, .is_impatient = true}, .store = store, .pusher = pusher, .descriptor = -1};
}

void window_sink_free(struct window_sink *sink)
{
    outage_free(&sink->outage);
}
