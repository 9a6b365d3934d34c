#include "engine/replay.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "engine/mappings.h"
#include "engine/stored_waits.h"

static void work_on_batch(void *context, unsigned worker, struct batch *batch)
{
    struct replay *replay = context;
    struct consumer *consumer = replay->options.consumer;
    replay->damaged += consumer->hooks->work(consumer, worker, batch);
}

static void retire_batch(void *context, struct batch *batch)
{
    struct replay *replay = context;
    struct consumer *consumer = replay->options.consumer;
    if (consumer->hooks->retire && !consumer->hooks->retire(consumer, batch))
        replay->stopped = true;
}

/* Names that came late serve earlier samples too. */
static void preview_record(void *context, const struct record *record)
{
    struct replay *replay = context;
    if (likely(record->type == PERF_RECORD_SAMPLE))
        return;
    struct extension extension;
    struct mmap_record map;
    if (record->type == PERF_RECORD_CGROUP)
        session_apply(replay->session, record, 0);
    else if (record->type == PERF_RECORD_MMAP2 && mmap_record_decode(record, &map))
        mappings_foresee(replay->session, &map);
    else if (extension_decode(record, &extension) && extension.type != EXTENSION_MAPPING)
        session_apply_extension(replay->session, &extension);
}

static void preview_recording(struct replay *replay)
{
    struct reader *reader = replay->options.reader;
    if (replay->previewed || !reader || !reader_can_look_ahead(reader))
        return;
    replay_catch_up(replay);
    reader_look_ahead(reader, preview_record, replay);
    replay->previewed = true;
}

static void open_session(struct replay *replay, bool ours)
{
    const struct replay_options *options = &replay->options;
    if (likely(replay->session))
        return;
    replay->session =
        session_new(options->events, options->features, options->request->symbols, ours);
    if (ours)
        preview_recording(replay);
}

static bool open_pipeline(struct replay *replay)
{
    if (likely(replay->pipeline) || replay->stopped)
        return !replay->stopped;
    struct consumer *consumer = replay->options.consumer;
    replay->error = filter_begin(replay->options.filter, replay->session);
    if (!replay->error)
        replay->error = consumer->hooks->begin(consumer, replay);
    if (replay->error) {
        replay->stopped = true;
        return false;
    }
    replay->pipeline = pipeline_new(&(struct pipeline_options){
        .threads = replay->options.request->threads,
        .batch_size = consumer->batch_size,
        .context = replay,
        .work = work_on_batch,
        .retire = retire_batch,
    });
    return true;
}

void replay_catch_up(struct replay *replay)
{
    if (replay->pipeline)
        pipeline_drain(replay->pipeline);
}

void replay_settle(struct replay *replay)
{
    order_deliver_until(&replay->order, UINT64_MAX);
    if (replay->session)
        open_pipeline(replay); /* so that the consumer knows the events before any sample */
}

void replay_reset_totals(struct replay *replay)
{
    losses_free(&replay->losses);
    replay->losses = (struct losses){0};
    replay->unselected.count = 0;
    replay->first_time = replay->last_time = 0;
}

static uint64_t cgroup_id_of(const struct event *event, const struct record *record)
{
    uint64_t fields = event->attr.sample_type;
    if (!(fields & PERF_SAMPLE_CGROUP))
        return 0;
    /* Usually it is the last field, which saves a walk over the others. */
    const uint64_t later = PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE |
                           PERF_SAMPLE_AUX | ~((uint64_t)PERF_SAMPLE_MAX - 1);
    if (likely(!(fields & later)))
        return load_u64(record->bytes + record->size - sizeof(uint64_t));
    struct sample sample;
    return sample_decode(event, record, &sample) ? sample.cgroup : 0;
}

static const struct cgroup *cgroup_of(struct replay *replay, const struct event *event,
                                      const struct record *record)
{
    uint64_t id = cgroup_id_of(event, record);
    if (id && (!replay->last_cgroup || replay->last_cgroup->id != id))
        replay->last_cgroup = cgroup_table_get(&replay->session->cgroups, id);
    return id ? replay->last_cgroup : NULL;
}

static void submit_sample(struct replay *replay, const struct record *record,
                          const struct stamp *stamp, struct work_item *item)
{
    losses_tally(&replay->losses, item->counted)->samples++;
    if (!filter_admits_moment(replay->options.filter, stamp->time))
        return;
    if (!filter_admits_sample(replay->options.filter, stamp, item->task, item->cgroup)) {
        vector_extend_to(&replay->unselected, (size_t)item->counted->index + 1);
        replay->unselected.items[item->counted->index]++;
        return;
    }
    if (!replay->first_time || stamp->time < replay->first_time)
        replay->first_time = stamp->time;
    replay->last_time = MAX(replay->last_time, stamp->time);
    struct consumer *consumer = replay->options.consumer;
    if (consumer->hooks->label)
        item->label = consumer->hooks->label(consumer, item, stamp);
    pipeline_add(replay->pipeline, record, item);
}

/* A sample that read counters stands for each of them, weighted by its growth since the last. */
static void submit_counters(struct replay *replay, const struct record *record,
                            struct work_item *item)
{
    struct sample sample;
    if (!sample_decode(item->event, record, &sample)) {
        replay->damaged++;
        return;
    }
    struct counter_value counter;
    for (size_t i = 0; sample_read_value(item->event, &sample, i, &counter); i++) {
        item->counted = event_list_find_id(replay->options.events, counter.id);
        if (!item->counted) {
            replay->orphans++;
            continue;
        }
        const uint64_t key[] = {counter.id, item->event->attr.inherit ? sample.stamp.tid : 0};
        uint32_t slot = interner_add(&replay->counter_keys, key, sizeof(key));
        vector_extend_to(&replay->counter_values, (size_t)slot + 1);
        uint64_t *previous = &replay->counter_values.items[slot];
        item->growth = counter.value - (counter.value < *previous ? 0 : *previous);
        *previous = counter.value;
        if (item->growth)
            submit_sample(replay, record, &sample.stamp, item);
    }
}

/* The kernel's names take long to read, so that starts as soon as they are sure to be needed. */
static void prefetch_kernel_names(struct replay *replay, const struct work_item *item)
{
    struct sample sample;
    const struct mapping *mapping =
        work_item_decode(item, &sample) ? address_space_find(item->task->kernel, sample.ip) : NULL;
    if (!mapping)
        return;
    symbolizer_prefetch(replay->session->symbolizer, mapping->module);
    replay->kernel_sampled = true;
}

static void deliver_sample(void *context, const struct record *record, const struct event *event,
                           UNUSED uint64_t time)
{
    struct replay *replay = context;
    struct stamp stamp;
    if (!stamp_decode(event, record, &stamp) || !open_pipeline(replay))
        return;
    unsigned mode = record_cpu_mode(record);
    struct work_item item = {
        .bytes = record->bytes,
        .event = event,
        .counted = event,
        .task = task_table_view_sampled(replay->session->tasks, stamp.pid, stamp.tid,
                                        mode == PERF_RECORD_MISC_USER),
        .cgroup = cgroup_of(replay, event, record),
        .state = stored_state(event, record),
    };
    if (unlikely(mode == PERF_RECORD_MISC_KERNEL && !replay->kernel_sampled))
        prefetch_kernel_names(replay, &item);
    if (unlikely(event->attr.sample_type & PERF_SAMPLE_READ &&
                 event->attr.read_format & PERF_FORMAT_ID))
        submit_counters(replay, record, &item);
    else
        submit_sample(replay, record, &stamp, &item);
}

/* The task that a record is about, which is not always the one that was running. */
static void stamp_name_subject(struct stamp *stamp, const struct record *record)
{
    struct cursor body = record_body(record);
    switch (record->type) {
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        stamp->pid = (int32_t)cursor_u32(&body);
        cursor_u32(&body);
        stamp->tid = (int32_t)cursor_u32(&body);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_NAMESPACES:
        stamp->pid = (int32_t)cursor_u32(&body);
        stamp->tid = (int32_t)cursor_u32(&body);
        break;
    default:
        break;
    }
}

static void submit_record(struct replay *replay, const struct record *record,
                          const struct event *event)
{
    struct stamp stamp;
    if (!stamp_decode(event, record, &stamp) || !open_pipeline(replay) ||
        !filter_admits_record(replay->options.filter, &stamp))
        return;
    stamp_name_subject(&stamp, record);
    pipeline_add(replay->pipeline, record,
                 &(struct work_item){
                     .bytes = record->bytes,
                     .event = event,
                     .counted = event,
                     .task = task_table_view(replay->session->tasks, stamp.pid, stamp.tid),
                 });
}

static void release_deferred(struct replay *replay, const struct record *record,
                             const struct event *event)
{
    struct stamp stamp;
    struct deferred_callchain_record user_part;
    if (!stamp_decode(event, record, &stamp))
        return;
    stamp_name_subject(&stamp, record);
    bool arrived = record->type == RECORD_CALLCHAIN_DEFERRED &&
                   deferred_callchain_record_decode(record, &user_part);
    deferred_release(&replay->deferred, stamp.tid, arrived ? &user_part : NULL);
}

/* Workers read cgroups, so one that they may have seen changes only while they rest. */
static bool changes_known_cgroup(const struct replay *replay, const struct record *record)
{
    struct cgroup_record named;
    if (record->type != PERF_RECORD_CGROUP || !cgroup_record_decode(record, &named))
        return false;
    const struct cgroup *known = id_map_get(&replay->session->cgroups.by_id, named.id);
    return known && !text_equal(known->path, named.path);
}

static void deliver_record(void *context, const struct record *record, const struct event *event,
                           uint64_t time)
{
    struct replay *replay = context;
    if (likely(record->type == PERF_RECORD_SAMPLE)) {
        if (!event_defers_callchains(event) || !deferred_hold(&replay->deferred, record, event))
            deliver_sample(replay, record, event, time);
        return;
    }
    if (record->type >= RECORD_FIRST_USER_TYPE) {
        if (open_pipeline(replay))
            stored_waits_deliver(replay, record, event);
        return;
    }
    if (record->type == RECORD_CALLCHAIN_DEFERRED || record->type == PERF_RECORD_EXIT)
        release_deferred(replay, record, event);
    if (changes_known_cgroup(replay, record))
        replay_catch_up(replay);
    session_apply(replay->session, record, time);
    if (module_table_needs_foresight(replay->session->modules))
        preview_recording(replay);
    replay->damaged += !losses_note(&replay->losses, replay->options.events, event, record);
    replay->has_namespaces |= record->type == PERF_RECORD_NAMESPACES;
    if (record->type && record->type < 32 &&
        replay->options.consumer->record_types >> record->type & 1)
        submit_record(replay, record, event);
}

struct replay *replay_new(const struct replay_options *options)
{
    struct replay *replay = NEW(struct replay);
    replay->options = *options;
    replay->order = (struct order){.deliver = deliver_record, .context = replay};
    replay->deferred = (struct deferred){.deliver = deliver_sample, .context = replay};
    return replay;
}

static void feed_extension(struct replay *replay, const struct record *record,
                           const struct extension *extension)
{
    open_session(replay, extension->type == EXTENSION_RECORDER);
    if (extension->type == EXTENSION_WAITS) {
        stored_waits_queue(replay, record, *extension);
        return;
    }
    if (extension->type != EXTENSION_MAPPING) {
        if (replay->previewed)
            return;
        replay_catch_up(replay);
    }
    session_apply_extension(replay->session, extension);
}

static void feed_kernel_record(struct replay *replay, const struct record *record)
{
    const struct event *event = event_list_find_owner(replay->options.events, record);
    /* Any event's layout will do for a task record, as old recordings need. */
    if (unlikely(!event) && record->type != PERF_RECORD_SAMPLE &&
        replay->options.events->events.count)
        event = replay->options.events->events.items[0];
    struct stamp stamp;
    if (unlikely(!event)) {
        replay->orphans++;
    } else if (unlikely(!stamp_decode(event, record, &stamp))) {
        replay->damaged++;
    } else {
        open_session(replay, false);
        order_add(&replay->order, record, event, stamp.time);
    }
}

static void end_round(struct replay *replay, const struct record *record)
{
    order_end_round(&replay->order);
    if (replay->options.consumer->record_types >> STREAM_ROUNDS_BIT & 1 && record->chunk &&
        replay->session && open_pipeline(replay))
        pipeline_add(replay->pipeline, record,
                     &(struct work_item){.bytes = record->bytes,
                                         .task = task_table_view(replay->session->tasks, 0, 0)});
}

void replay_feed(struct replay *replay, const struct record *record)
{
    struct extension extension;
    if (likely(record->type < RECORD_FIRST_USER_TYPE))
        feed_kernel_record(replay, record);
    else if (record->type == RECORD_FINISHED_ROUND)
        end_round(replay, record);
    else if (extension_decode(record, &extension))
        feed_extension(replay, record, &extension);
}

static void warn_of_trouble(const struct replay *replay)
{
    const char *name = replay->options.name;
    uint64_t damaged = replay->damaged + replay->session->damaged_records;
    if (damaged)
        log_warning("%s: %" PRIu64 " damaged records were left out", name, damaged);
    if (replay->orphans)
        log_warning("%s: %" PRIu64 " samples were left out, since no event has their id", name,
                    replay->orphans);
    if (replay->session->newer_extensions)
        log_warning("%s: %" PRIu64
                    " records from a later cgperf were skipped; upgrade to read them",
                    name, replay->session->newer_extensions);
}

struct error *replay_finish(struct replay *replay)
{
    open_session(replay, false);
    order_deliver_until(&replay->order, UINT64_MAX);
    deferred_finish(&replay->deferred);
    open_pipeline(replay);
    if (replay->pipeline) {
        pipeline_free(replay->pipeline);
        replay->options.consumer->hooks->end(replay->options.consumer);
        if (replay->options.loss_totals)
            loss_totals_add(replay->options.loss_totals, &replay->losses, replay->options.events);
        warn_of_trouble(replay);
    }
    struct error *error = replay->error;
    order_free(&replay->order);
    losses_free(&replay->losses);
    vector_free(&replay->unselected);
    interner_free(&replay->counter_keys);
    vector_free(&replay->counter_values);
    session_free(replay->session);
    free(replay);
    return error;
}
