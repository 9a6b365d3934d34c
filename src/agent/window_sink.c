#include "agent/window_sink.h"

#include "format/kernel_records.h"
#include "record/feed.h"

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

static struct error *open_window(struct window_sink *self)
{
    window_store_make_room(self->store, 0, 0);
    TRY(window_store_create(self->store, self->features->wall_clock_time, &self->window,
                            &self->descriptor));
    struct writer_options options = {
        .descriptor = self->descriptor,
        .name = self->store->path,
        .compression_level = COMPRESSION_LEVEL,
    };
    return writer_open(&options, self->events, self->features, &self->writer);
}

static struct error *begin_window(struct sink *sink, const struct event_list *events,
                                  const struct features *features)
{
    struct window_sink *self = self_of(sink);
    self->events = events;
    self->features = features;
    self->has_samples = false;
    self->wants_new_window = false;
    struct error *error = open_window(self);
    if (error)
        fail(self, error);
    return NULL;
}

static bool store_records(struct window_sink *self, const struct buffer *records)
{
    if (!self->writer)
        return false;
    uint64_t before = writer_size(self->writer);
    window_store_make_room(self->store, before, records->size);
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

static void count_drop(struct window_sink *self, const struct record *sample)
{
    const struct event *event = event_list_find_owner(self->events, sample);
    size_t index = event ? event->index : 0;
    vector_extend_to(&self->untold_drops, index + 1);
    self->untold_drops.items[index]++;
    self->dropped_samples++;
}

static void tell_of_drops(struct window_sink *self)
{
    CLEANUP(buffer_free) struct buffer records = {0};
    for (size_t index = 0; index < self->untold_drops.count; index++) {
        const struct event *event = self->events->events.items[index];
        struct record_encoder encoder = {&records, event, {.id = event->ids.items[0]}};
        if (self->untold_drops.items[index])
            lost_samples_record_encode(&encoder, self->untold_drops.items[index]);
    }
    if (store_records(self, &records))
        self->untold_drops.count = 0;
}

static struct error *write_round(struct sink *sink, const void *bytes, size_t size)
{
    struct window_sink *self = self_of(sink);
    const struct buffer records = {(char *)bytes, size, size};
    bool stored = store_records(self, &records);
    for (struct record record = {0}; buffer_next_record(&records, &record);) {
        if (record.type != PERF_RECORD_SAMPLE)
            continue;
        self->has_samples |= stored;
        if (!stored)
            count_drop(self, &record);
    }
    if (self->has_samples && self->writer && self->untold_drops.count)
        tell_of_drops(self);
    return NULL;
}

static void finish_window(struct window_sink *self)
{
    const struct features *features = self->features;
    uint64_t offset = features_wall_clock_offset(features);
    uint64_t start = MIN(features->first_sample_time ?: UINT64_MAX, features->sample_clock_time);
    struct window_file finished = window_store_finish(self->store, &self->window, start + offset,
                                                      self->sink.time_reached + offset);
    self->windows++;
    if (self->pusher)
        pusher_wake(self->pusher, &finished);
}

static struct error *end_window(struct sink *sink)
{
    struct window_sink *self = self_of(sink);
    if (self->descriptor < 0)
        return NULL;
    bool worth_keeping = self->writer || self->has_samples;
    struct error *error = self->writer ? writer_close(TAKE(self->writer)) : NULL;
    if (error)
        fail(self, error);
    cleanup_descriptor(&self->descriptor);
    if (worth_keeping)
        finish_window(self);
    else
        window_store_discard(self->store, &self->window);
    return NULL;
}

void window_sink_init(struct window_sink *sink, struct window_store *store, struct pusher *pusher)
{
    static const struct sink_hooks hooks = {begin_window, write_round, end_window};
    *sink =
        (struct window_sink){.sink = {&hooks}, .store = store, .pusher = pusher, .descriptor = -1};
}

void window_sink_free(struct window_sink *sink)
{
    vector_free(&sink->untold_drops);
}
