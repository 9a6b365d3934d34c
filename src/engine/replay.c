#include "engine/replay.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "engine/stackless_time.h"
#include "engine/stored_off_cpu.h"
#include "format/ext/unsampled_extension.h"
#include "profile/stream.h"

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

static bool is_loading_kernel_names(void *replay)
{
    return symbolizer_is_prefetching(((struct replay *)replay)->session->symbolizer);
}

/* Names that came late serve earlier samples too. */
static void preview_record(void *context, const struct record *record)
{
    struct replay *replay = context;
    struct extension extension;
    struct mmap_record map;
    struct cgroup_record cgroup;
    if (record->type == PERF_RECORD_CGROUP && cgroup_record_decode(record, &cgroup))
        cgroup_table_set_path(&replay->session->cgroups, cgroup.id, cgroup.path);
    else if (record->type == PERF_RECORD_MMAP2 && mmap_record_decode(record, &map))
        mappings_foresee(&replay->session->mappings, &map);
    else if (record->type == PERF_RECORD_LOST_SAMPLES)
        perf_gaps_foresee(&replay->gaps, event_list_find_owner(replay->options.events, record),
                          record);
    else if (extension_decode(record, &extension) && extension.type != EXTENSION_MAPPING)
        session_apply_extension(replay->session, &extension);
}

static void preview_recording(struct replay *replay)
{
    struct reader *reader = replay->options.reader;
    if (replay->previewed || replay->is_merged || !reader || !reader_can_look_ahead(reader))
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

/* What the percentages of --time are of; zeros if that is not known until the end. */
static struct time_span whole_time(const struct replay *replay)
{
    const struct features *features = replay->options.features;
    if (replay->previewed && replay->session->watch.span.until)
        return replay->session->watch.span;
    return (struct time_span){features->first_sample_time, features->last_sample_time};
}

static bool open_pipeline(struct replay *replay)
{
    if (likely(replay->pipeline) || replay->stopped)
        return !replay->stopped;
    struct consumer *consumer = replay->options.consumer;
    replay->error = filter_begin(replay->options.filter, replay->session, whole_time(replay));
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
        .spares_a_cpu = is_loading_kernel_names,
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
    losses_reset(&replay->losses);
    replay->unselected.count = 0;
    if (replay->session) /* it comes with the first record */
        replay->session->usage.count = 0;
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

static uint64_t thinned_count(const struct work_item *item)
{
    struct sample sample;
    return work_item_decode(item, &sample) ? sample.weight : 0;
}

static void submit_sample(struct replay *replay, const struct record *record,
                          const struct stamp *stamp, struct work_item *item)
{
    losses_note_sample(&replay->losses, stamp);
    if (!filter_admits_moment(replay->options.filter, stamp->time))
        return;
    uint64_t count = unlikely(replay->session->merged.is_thinned) ? thinned_count(item) : 1;
    struct event_tally *tally = losses_tally(&replay->losses, item->counted);
    tally->samples += count;
    if (!filter_admits_sample(replay->options.filter, stamp, item->task, item->cgroup)) {
        tally->at_other_times +=
            filter_admits_time(replay->options.filter, stamp->time) ? 0 : count;
        vector_extend_to(&replay->unselected, (size_t)item->counted->index + 1);
        replay->unselected.items[item->counted->index] += count;
        return;
    }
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
    if (unlikely(id_map_count(&replay->session->retractions.by_pid)))
        retractions_apply(&replay->session->retractions, &replay->session->mappings, &stamp);
    unsigned mode = record_cpu_mode(record);
    struct work_item item = {
        .bytes = record->bytes,
        .event = event,
        .counted = event,
        .task = task_table_view_sampled(replay->session->tasks, stamp.pid, stamp.tid,
                                        mode == PERF_RECORD_MISC_USER),
        .cgroup = cgroup_of(replay, event, record),
        .state = stored_state(event, record),
        .hint = stored_hint(event, record),
    };
    if (unlikely(mode == PERF_RECORD_MISC_KERNEL && !replay->kernel_sampled))
        prefetch_kernel_names(replay, &item);
    if (unlikely(event->attr.sample_type & PERF_SAMPLE_READ &&
                 event->attr.read_format & PERF_FORMAT_ID))
        submit_counters(replay, record, &item);
    else
        submit_sample(replay, record, &stamp, &item);
}

static void submit_record(struct replay *replay, const struct task_event *task,
                          const struct event *event)
{
    if (!open_pipeline(replay) || !filter_admits_record(replay->options.filter, &task->stamp))
        return;
    pipeline_add(replay->pipeline, task->record,
                 &(struct work_item){
                     .bytes = task->record->bytes,
                     .event = event,
                     .counted = event,
                     .task = task_table_view(replay->session->tasks, task->pid, task->tid),
                 });
}

static void release_deferred(struct replay *replay, const struct task_event *task)
{
    struct deferred_callchain_record user_part;
    bool arrived = task->record->type == RECORD_CALLCHAIN_DEFERRED &&
                   deferred_callchain_record_decode(task->record, &user_part);
    deferred_release(&replay->deferred, task->tid, arrived ? &user_part : NULL);
}

/* Workers read cgroups, so one that they may have seen changes only while they rest. */
static bool changes_known_cgroup(const struct replay *replay, const struct cgroup_record *named)
{
    const struct cgroup *known = id_map_get(&replay->session->cgroups.by_id, named->id);
    return known && !text_equal(known->path, named->path);
}

static void deliver_extension(struct replay *replay, const struct record *record,
                              const struct event *event)
{
    struct extension extension;
    if (extension_decode(record, &extension) && open_pipeline(replay))
        stackless_time_deliver(extension, event, replay->session, replay->options.filter,
                               replay->options.consumer);
}

static void deliver_record(void *context, const struct record *record, const struct event *event,
                           uint64_t time)
{
    struct replay *replay = context;
    watch_clues_note_time(&replay->clues, time);
    if (unlikely(replay->gaps.any))
        perf_gaps_advance(&replay->gaps, &replay->session->mappings, event, record, time);
    if (likely(record->type == PERF_RECORD_SAMPLE)) {
        if (!event_defers_callchains(event) || !deferred_hold(&replay->deferred, record, event))
            deliver_sample(replay, record, event, time);
        return;
    }
    if (record->type >= RECORD_FIRST_USER_TYPE) {
        deliver_extension(replay, record, event);
        return;
    }
    struct task_event task;
    replay->damaged += !task_event_decode(event, record, &task);
    if (record->type == RECORD_CALLCHAIN_DEFERRED || task.kind == TASK_EXIT)
        release_deferred(replay, &task);
    if (task.kind == TASK_NEW_CGROUP && changes_known_cgroup(replay, &task.cgroup))
        replay_catch_up(replay);
    session_apply(replay->session, &task);
    if (module_table_needs_foresight(replay->session->modules))
        preview_recording(replay);
    if (losses_are_told_by(record) && open_pipeline(replay))
        replay->damaged += !losses_note(&replay->losses, event, record);
    watch_clues_note_task(&replay->clues, &task);
    replay->has_namespaces |= record->type == PERF_RECORD_NAMESPACES;
    if (record->type && record->type < 32 &&
        replay->options.consumer->record_types >> record->type & 1)
        submit_record(replay, &task, event);
}

struct replay *replay_new(const struct replay_options *options)
{
    struct replay *replay = NEW(struct replay);
    replay->options = *options;
    replay->losses = (struct losses){options->events, options->filter};
    replay->order = (struct order){.deliver = deliver_record, .context = replay};
    replay->deferred = (struct deferred){.deliver = deliver_sample, .context = replay};
    return replay;
}

static const struct event *find_off_cpu_event(struct replay *replay)
{
    for (const struct event_list *list = replay->options.events;
         !replay->off_cpu && replay->events_searched < list->events.count;) {
        const struct event *event = list->events.items[replay->events_searched++];
        replay->off_cpu = event_is_off_cpu(event) ? event : NULL;
    }
    return replay->off_cpu;
}

static const struct event *find_clock(const struct event_list *list, uint64_t index)
{
    const struct event *event = index < list->events.count ? list->events.items[index] : NULL;
    return event && attr_is_clock(&event->attr) ? event : NULL;
}

/* Gives an extension its place among the samples of `event`. */
static void queue_extension(struct replay *replay, const struct record *record,
                            enum extension_outcome outcome, const struct event *event,
                            uint64_t time)
{
    if (outcome == EXTENSION_APPLIED && event)
        order_add(&replay->order, record, event, time);
    else if (outcome == EXTENSION_TOO_NEW)
        replay->session->newer_extensions++;
    else
        replay->damaged++;
}

static void feed_waker(struct replay *replay, const struct record *record,
                       const struct extension *extension)
{
    struct record sample = {0};
    struct stamp stamp = {0};
    enum extension_outcome outcome = waker_extension_decode(*extension, &sample);
    const struct event *event = outcome == EXTENSION_APPLIED
                                    ? event_list_find_owner(replay->options.events, &sample)
                                    : NULL;
    sample.chunk = record->chunk;
    bool is_whole = event && event_is_waking(event) && stamp_decode(event, &sample, &stamp);
    queue_extension(replay, &sample, outcome, is_whole ? event : NULL, stamp.time);
}

static void feed_extension(struct replay *replay, const struct record *record,
                           const struct extension *extension)
{
    const struct replay_options *options = &replay->options;
    replay->is_merged |= !replay->session && extension->type == EXTENSION_MERGED;
    open_session(replay, extension->type == EXTENSION_RECORDER || replay->is_merged);
    if (extension->type == EXTENSION_OFF_CPU) {
        struct off_cpu_extension waits = {0};
        enum extension_outcome outcome = off_cpu_extension_decode(*extension, &waits);
        if (options->consumer->hooks->add_off_cpu)
            queue_extension(replay, record, outcome, find_off_cpu_event(replay), waits.stamp.time);
    } else if (extension->type == EXTENSION_WAKER) {
        if (options->consumer->takes_wakers)
            feed_waker(replay, record, extension);
    } else if (extension->type == EXTENSION_UNSAMPLED) {
        struct unsampled_extension unsampled = {0};
        enum extension_outcome outcome = unsampled_extension_decode(*extension, &unsampled);
        if (options->consumer->hooks->add_unsampled && !options->request->perf_rows)
            queue_extension(replay, record, outcome, find_clock(options->events, unsampled.event),
                            unsampled.time);
    } else if (extension->type == EXTENSION_LOSS) {
        if (open_pipeline(replay))
            session_note_outcome(replay->session, losses_note_stretch(&replay->losses, *extension));
    } else if (extension->type == EXTENSION_MAPPING) {
        session_apply_extension(replay->session, extension);
    } else if (!replay->previewed) {
        if (extension->type != EXTENSION_WATCH) /* which no worker reads */
            replay_catch_up(replay);
        session_apply_extension(replay->session, extension);
    }
}

/* Our own recorder says what a loss leaves unknown. */
static void feed_loss(struct replay *replay, const struct record *record, const struct event *event,
                      const struct stamp *stamp)
{
    if (replay->session->ours)
        return;
    if (replay->options.events->events.count > 1 && event->attr.read_format & PERF_FORMAT_LOST)
        preview_recording(replay);
    perf_gaps_read_loss(&replay->gaps, event, record, stamp);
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
        if (unlikely(record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES))
            feed_loss(replay, record, event, &stamp);
        perf_gaps_read(&replay->gaps, &stamp);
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

static void note_merged(struct replay *replay)
{
    const struct merged_extension *merged = &replay->session->merged;
    struct filter *filter = replay->options.filter;
    for (size_t i = 0; i < MIN(merged->events.count, replay->options.events->events.count); i++) {
        struct event_tally *tally =
            losses_tally(&replay->losses, replay->options.events->events.items[i]);
        tally->throttles +=
            filter_select_count(filter, merged->span, merged->events.items[i].throttles);
        tally->throttled_time +=
            filter_select_count(filter, merged->span, merged->events.items[i].throttled_time);
    }
    uint64_t offset = features_wall_clock_offset(replay->options.features);
    if (merged->is_thinned && replay->options.thinning &&
        filter_admits_moment(filter, merged->span.since))
        thinning_add(replay->options.thinning,
                     (struct time_span){merged->span.since + offset, merged->span.until + offset},
                     merged->stacks);
}

struct error *replay_finish(struct replay *replay)
{
    open_session(replay, false);
    order_deliver_until(&replay->order, UINT64_MAX);
    deferred_finish(&replay->deferred);
    open_pipeline(replay);
    if (replay->pipeline) {
        pipeline_free(replay->pipeline);
        if (replay->options.turn)
            window_turn_await(replay->options.turn);
        note_merged(replay);
        replay->options.consumer->hooks->end(replay->options.consumer);
        if (replay->options.loss_totals)
            loss_totals_add(replay->options.loss_totals, &replay->losses);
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
