/*
 * Workers count stacks of their own frame numbers, and know no names. At the end each names its
 * frames, and their tables are merged in order of first appearance, so that the profile is the same
 * however the batches were shared out.
 */
#include "engine/aggregator.h"

#include "engine/frames/frame_merge.h"
#include "engine/frames/spot_collector.h"
#include "engine/frames/stack_tally.h"
#include "engine/label_table.h"
#include "engine/replay.h"
#include "engine/stored_off_cpu.h"
#include "engine/stored_usage.h"
#include "profile/builder.h"
#include "profile/event_titles.h"

enum {
    BATCH_SIZE = 4096,
    UNSELECTED = UINT32_MAX,
};

struct worker {
    struct stack_tally tally;

    /* While it is being merged. */
    struct worker_frames *frames;
    size_t merged;
    uint32_t *stacks; /* the profile's number for each, plus one; or UNSELECTED */
};

/* What an aggregator shares with its forks. */
struct whole_profile {
    struct profile_builder builder;
    struct interner usage_keys;
    struct id_uses id_uses;
};

struct aggregator {
    struct consumer consumer;
    struct profile_detail detail;
    struct whole_profile *whole;
    struct profile_builder *builder; /* that of the whole */
    bool is_fork;

    /* While a recording is being read. */
    struct replay *replay;
    bool has_settled_detail;
    bool has_joined;
    struct label_table labels;
    struct off_cpu_tally waits;
    u64_vector unsampled;            /* nanoseconds, by label */
    VECTOR(struct worker *) workers; /* NULL for those that have had no batch */
    u32_vector merged_labels;        /* the profile's number for each, plus one */
    text_vector event_titles;
    struct arena title_storage;
    struct frame_merge *frames;
    struct stack_group group;
};

static struct aggregator *aggregator_of(struct consumer *consumer)
{
    return container_of(consumer, struct aggregator, consumer);
}

static struct error *begin_recording(struct consumer *consumer, struct replay *replay)
{
    struct aggregator *aggregator = aggregator_of(consumer);
    aggregator->replay = replay;
    aggregator->has_settled_detail = aggregator->has_joined = false;
    aggregator->labels.detail = &aggregator->detail;
    aggregator->labels.id_uses = &aggregator->whole->id_uses;
    const struct history *history = replay->options.history;
    if (history)
        aggregator->labels.time_shift =
            features_wall_clock_offset(replay->options.features) - history->origin;
    const struct merged_extension *merged = &replay->session->merged;
    aggregator->labels.thinned_until = merged->is_thinned ? merged->span.until : 0;
    vector_extend_to(&aggregator->workers, replay->options.request->threads);
    return NULL;
}

static bool continues_input(const struct replay_options *options)
{
    return options->turn && !options->turn->is_first;
}

/* Before a recording first touches the whole. */
static void join_whole(struct aggregator *aggregator)
{
    const struct replay *replay = aggregator->replay;
    if (aggregator->has_joined)
        return;
    aggregator->has_joined = true;
    if (replay->options.turn)
        window_turn_await(replay->options.turn);
    /* A live source goes on from one recording to the next, as a directory does. */
    if (replay->options.reader && !continues_input(&replay->options))
        id_uses_free(&aggregator->whole->id_uses);
    id_uses_begin(&aggregator->whole->id_uses, replay->options.features, replay->session->boot_id);
}

static bool numbers_tasks(const struct profile_detail *detail)
{
    return detail->labels & (LABEL_PID | LABEL_TID);
}

/* Only our recordings have anything to explain. A day of stacks is worth it only for the waits. */
static void add_explaining_detail(struct aggregator *aggregator)
{
    const struct replay *replay = aggregator->replay;
    struct profile_detail *detail = &aggregator->detail;
    if (!detail->explains || !replay->session->ours)
        return;
    detail->labels |= OWNER_LABELS;
    detail->stacks |= replay->options.reader && !replay->options.history;
    vector_for_each(event, &replay->options.events->events) {
        detail->stacks |= event_is_off_cpu(*event);
        detail->labels |= event_is_off_cpu(*event) ? LABEL_TID : 0;
    }
}

static uint32_t label_sample(struct consumer *consumer, const struct work_item *item,
                             const struct stamp *stamp)
{
    struct aggregator *aggregator = aggregator_of(consumer);
    if (unlikely(!aggregator->has_settled_detail)) {
        aggregator->has_settled_detail = true;
        add_explaining_detail(aggregator);
        if (numbers_tasks(&aggregator->detail))
            join_whole(aggregator);
    }
    return label_table_add(&aggregator->labels, item, stamp);
}

static void add_off_cpu(struct consumer *consumer, const struct work_item *item,
                        const struct off_cpu_extension *waits, const struct cgroup *holder)
{
    off_cpu_tally_add(&aggregator_of(consumer)->waits, label_sample(consumer, item, &waits->stamp),
                      waits, holder);
}

static void add_unsampled(struct consumer *consumer, const struct work_item *item,
                          const struct stamp *stamp, uint64_t length)
{
    u64_vector *times = &aggregator_of(consumer)->unsampled;
    uint32_t label = label_sample(consumer, item, stamp);
    vector_extend_to(times, (size_t)label + 1);
    times->items[label] += length;
}

static struct worker *worker_get(struct aggregator *aggregator, unsigned number)
{
    struct worker **worker = &aggregator->workers.items[number];
    if (!*worker) {
        *worker = NEW(struct worker);
        stack_tally_init(&(*worker)->tally, aggregator->replay->session);
        const struct read_request *request = aggregator->replay->options.request;
        (*worker)->tally.sets_idle_aside = !request->perf_rows;
        (*worker)->tally.hides_interpreters = !request->perf_rows && !request->native;
    }
    return *worker;
}

static void worker_free(struct worker *worker)
{
    stack_tally_free(&worker->tally);
    free(worker->stacks);
    free(worker);
}

static size_t count_batch(struct consumer *consumer, unsigned number, struct batch *batch)
{
    struct aggregator *aggregator = aggregator_of(consumer);
    return stack_tally_add(&worker_get(aggregator, number)->tally, batch,
                           aggregator->detail.stacks);
}

static void name_frames(struct aggregator *aggregator)
{
    aggregator->frames =
        frame_merge_new(aggregator->builder, aggregator->replay->options.request->demangle);
    vector_for_each(each, &aggregator->workers) {
        struct worker *worker = *each;
        if (!worker)
            continue;
        worker->frames = frame_merge_add_worker(aggregator->frames, &worker->tally.reader.index);
        worker->stacks =
            xcalloc_dense(interner_count(&worker->tally.counts.stacks), sizeof(*worker->stacks));
    }
    const struct code_library *code = aggregator->replay->options.request->code;
    frame_merge_name_all(aggregator->frames, code ? code->wish.function : NULL);
}

static void title_events(struct aggregator *aggregator)
{
    const struct replay_options *options = &aggregator->replay->options;
    CLEANUP(vector_free) text_vector names = {0};
    vector_for_each(event, &options->events->events)
        vector_push(&names, (*event)->name);
    event_titles_make(&names, options->request->event, &aggregator->title_storage,
                      &aggregator->event_titles);
}

static uint32_t merged_event_id(struct aggregator *aggregator, const struct event *event)
{
    return profile_builder_add_event(
        aggregator->builder,
        event_is_waking(event) ? OFF_CPU_EVENT_NAME : aggregator->event_titles.items[event->index]);
}

static const char *larger_stack_copy(const struct session *session, const struct event *event)
{
    if (event_has_raw_stacks(event)) /* in words that perf takes too */
        return event->attr.sample_stack_user < STACK_COPY_NEARLY_LARGEST ? "dwarf,65528" : NULL;
    bool copied_less =
        session && session->ours && session->recorder.stack_copy_size < STACK_COPY_NEARLY_LARGEST;
    return copied_less ? "auto,64K" : NULL;
}

static struct profile_event *merge_event(struct aggregator *aggregator, const struct event *event)
{
    uint32_t id = merged_event_id(aggregator, event);
    struct profile_event *merged = &aggregator->builder->profile->events.items[id];
    const struct perf_event_attr *attr = &event->attr;
    merged->is_clock = attr_is_clock(&event->attr);
    merged->is_cycles = event_is_cycles(event);
    merged->is_off_cpu = event_is_off_cpu(event);
    merged->has_stacks |= attr->sample_type & PERF_SAMPLE_CALLCHAIN || event_has_raw_stacks(event);
    merged->larger_stack_copy =
        merged->larger_stack_copy ?: larger_stack_copy(aggregator->replay->session, event);
    merged->frequency = attr->freq ? attr->sample_freq : 0;
    vector_for_each(worker, &aggregator->workers) {
        if (*worker && event->index < (*worker)->tally.idle.by_event.count)
            profile_idle_add(&merged->idle, (*worker)->tally.idle.by_event.items[event->index]);
    }
    return merged;
}

static uint32_t merge_labels(struct aggregator *aggregator, uint32_t own)
{
    vector_extend_to(&aggregator->merged_labels, (size_t)own + 1);
    uint32_t *merged = &aggregator->merged_labels.items[own];
    if (*merged)
        return *merged - 1;

    struct labels labels;
    const struct event *event =
        label_table_get(&aggregator->labels, own / STACK_END_COUNT, &labels);
    labels.event = merged_event_id(aggregator, event);
    labels.stack_end = own % STACK_END_COUNT;
    if (aggregator->detail.labels & LABEL_HOST)
        labels.host = aggregator->replay->options.features->hostname;
    if (aggregator->detail.labels & (LABEL_PID | LABEL_TID | LABEL_NAMESPACES) ||
        aggregator->detail.time_step)
        labels.input = (uint32_t)aggregator->builder->profile->inputs.count - 1;
    *merged = profile_builder_add_labels(aggregator->builder, &labels) + 1;
    return *merged - 1;
}

static uint32_t merge_stackless_labels(void *aggregator, uint32_t label)
{
    return merge_labels(aggregator, label * STACK_END_COUNT);
}

/* It has time and no samples. */
static void add_unsampled_entry(struct profile_builder *builder, uint32_t labels, uint64_t time)
{
    CLEANUP(vector_free) u32_vector stack = {0};
    profile_builder_add_stand_in(builder, UNSAMPLED_NAME, &stack);
    profile_builder_add_entry(
        builder,
        &(struct profile_entry){labels, profile_builder_add_stack(builder, &stack), 0, time});
    builder->profile->events.items[builder->profile->labels.items[labels].event].unsampled += time;
}

static void merge_unsampled(struct aggregator *aggregator)
{
    for (uint32_t label = 0; label < aggregator->unsampled.count; label++) {
        if (aggregator->unsampled.items[label])
            add_unsampled_entry(aggregator->builder, merge_stackless_labels(aggregator, label),
                                aggregator->unsampled.items[label]);
    }
    vector_free(&aggregator->unsampled);
}

/* Puts the worker's stack into the group, as the profile's locations. False if it is unselected. */
static bool translate_stack(struct aggregator *aggregator, struct worker *worker, uint32_t own)
{
    const uint32_t *frames = interner_key(&worker->tally.counts.stacks, own);
    size_t depth = interner_key_size(&worker->tally.counts.stacks, own) / sizeof(*frames);
    struct filter *filter = aggregator->replay->options.filter;
    if (filter_looks_at_frames(filter) &&
        !filter_admits_frame(filter, worker_frames_name(worker->frames, frames[0])))
        return false;
    depth = MIN(depth, aggregator->replay->options.request->max_stack ?: SIZE_MAX);
    frame_merge_translate(aggregator->frames, worker->frames, frames, depth,
                          &aggregator->group.words);
    stack_group_end_stack(&aggregator->group);
    return true;
}

static bool is_of_waker(const struct labels *labels)
{
    return labels->wait_site && labels->state == THREAD_RUNNING;
}

/* `stack` is as in `worker->stacks`. True if the entry is then one for the profile's table. */
static bool translate_entry(struct aggregator *aggregator, struct profile_entry *entry,
                            uint32_t stack)
{
    struct profile *profile = aggregator->builder->profile;
    entry->labels = merge_labels(aggregator, entry->labels);
    entry->stack = stack - 1;
    const struct labels *labels = &profile->labels.items[entry->labels];
    if (is_of_waker(labels) && stack != UNSELECTED)
        vector_push(&profile->wakings, *entry);
    else if (!is_of_waker(labels) && stack == UNSELECTED)
        profile->events.items[labels->event].unselected_samples += entry->samples;
    return !is_of_waker(labels) && stack != UNSELECTED;
}

/* The one whose next entry appeared first; NULL when all are merged. */
static struct worker *next_to_merge(const struct aggregator *aggregator)
{
    struct worker *next = NULL;
    vector_for_each(each, &aggregator->workers) {
        struct worker *worker = *each;
        if (worker && worker->merged < worker->tally.first_numbers.count &&
            (!next || worker->tally.first_numbers.items[worker->merged] <
                          next->tally.first_numbers.items[next->merged]))
            next = worker;
    }
    return next;
}

/* Merges the next group of entries. False if none was left. */
static bool merge_some_entries(struct aggregator *aggregator)
{
    const struct profile_entry *entries[STACK_GROUP_SIZE];
    uint32_t *stacks[STACK_GROUP_SIZE], *translated[STACK_GROUP_SIZE], ids[STACK_GROUP_SIZE];
    size_t count = 0, translated_count = 0;
    for (struct worker *worker; count < STACK_GROUP_SIZE && (worker = next_to_merge(aggregator));
         count++) {
        entries[count] = &worker->tally.counts.entries.items[worker->merged++];
        uint32_t *stack = stacks[count] = &worker->stacks[entries[count]->stack];
        if (*stack)
            continue;
        *stack = UNSELECTED;
        if (translate_stack(aggregator, worker, entries[count]->stack))
            translated[translated_count++] = stack;
    }
    stack_counts_intern_group(&aggregator->builder->counts, &aggregator->group, ids);
    for (size_t i = 0; i < translated_count; i++)
        *translated[i] = ids[i] + 1;
    struct profile_entry merged[STACK_GROUP_SIZE];
    size_t merged_count = 0;
    for (size_t i = 0; i < count; i++) {
        merged[merged_count] = *entries[i];
        merged_count += translate_entry(aggregator, &merged[merged_count], *stacks[i]);
    }
    profile_builder_add_entries(aggregator->builder, merged, merged_count);
    return count > 0;
}

static void collect_spots_of(struct aggregator *aggregator, struct worker *worker,
                             struct spot_collector *collector)
{
    const struct interner *stacks = &worker->tally.counts.stacks;
    vector_for_each(own, &worker->tally.counts.entries) {
        struct profile_entry entry = *own;
        entry.labels = merge_labels(aggregator, own->labels);
        if (worker->stacks[own->stack] != UNSELECTED &&
            !is_of_waker(&aggregator->builder->profile->labels.items[entry.labels]))
            spot_collector_add(collector, &entry, worker->frames, interner_key(stacks, own->stack),
                               interner_key_size(stacks, own->stack) / sizeof(uint32_t));
    }
}

static void collect_spots(struct aggregator *aggregator, struct code_library *library)
{
    struct spot_collector collector = {library, aggregator->replay->session, aggregator->frames,
                                       aggregator->builder};
    vector_for_each(worker, &aggregator->workers)
        if (*worker)
            collect_spots_of(aggregator, *worker, &collector);
    spot_collector_finish(&collector);
}

/* All the windows of a directory are one input. */
static void merge_window(struct aggregator *aggregator, struct profile_input window)
{
    const struct replay_options *options = &aggregator->replay->options;
    struct profile *profile = aggregator->builder->profile;
    if (!continues_input(options))
        profile_builder_add_input(aggregator->builder,
                                  &(struct profile_input){
                                      .path = options->history->path,
                                      .host = window.host,
                                      .wall_clock_offset = options->history->origin,
                                  });
    struct profile_input *input = &vector_last(&profile->inputs);
    input->has_cgroups |= window.has_cgroups;
    input->has_namespaces |= window.has_namespaces;
    input->has_cpus |= window.has_cpus;
}

static void merge_totals(struct aggregator *aggregator)
{
    const struct replay *replay = aggregator->replay;
    const struct features *features = replay->options.features;
    struct profile_input input = {
        .path = replay->options.name,
        .host = features->hostname,
        .has_namespaces = replay->has_namespaces,
        .wall_clock_offset = features_wall_clock_offset(features),
    };
    vector_for_each(each, &replay->options.events->events) {
        const struct event *event = *each;
        struct event_losses losses = losses_of(&replay->losses, event);
        if (event_is_waking(event))
            continue;
        if (event_is_dummy(event)) {
            aggregator->builder->profile->lost_task_records += losses.lost;
            continue;
        }
        input.has_cgroups |= !!(event->attr.sample_type & PERF_SAMPLE_CGROUP);
        input.has_cpus |= !!(event->attr.sample_type & PERF_SAMPLE_CPU);
        struct profile_event *merged = merge_event(aggregator, event);
        merged->at_other_times += losses.at_other_times;
        merged->lost += losses.lost;
        merged->unwritten += losses.unwritten;
        merged->backlogged += losses.backlogged;
        merged->grain =
            MAX(merged->grain, merged_event_at(&replay->session->merged, event->index).grain);
        merged->throttles += losses.throttles;
        merged->throttled_time += losses.throttled_time;
        if (event->index < replay->unselected.count)
            merged->unselected_samples += replay->unselected.items[event->index];
    }
    if (replay->options.history)
        merge_window(aggregator, input);
    else
        profile_builder_add_input(aggregator->builder, &input);
    struct watch_evidence evidence = {replay->session, replay->clues, replay->options.window};
    watched_time_add(&vector_last(&aggregator->builder->profile->inputs), &evidence,
                     replay->options.filter, aggregator->labels.time_shift);
    stored_usage_merge(aggregator->builder->profile, &aggregator->whole->usage_keys, replay);
}

/* Moves all that the workers have counted into the profile. */
static void merge_workers(struct aggregator *aggregator)
{
    join_whole(aggregator);
    aggregator->builder->detail.labels |= aggregator->detail.labels;
    aggregator->builder->detail.stacks |= aggregator->detail.stacks;
    title_events(aggregator);
    merge_totals(aggregator);
    name_frames(aggregator);
    while (merge_some_entries(aggregator))
        continue;
    if (aggregator->replay->options.request->code)
        collect_spots(aggregator, aggregator->replay->options.request->code);
    merge_unsampled(aggregator);
    off_cpu_tally_move(&aggregator->waits, aggregator->builder, merge_stackless_labels, aggregator);

    frame_merge_free(TAKE(aggregator->frames));
    vector_for_each(worker, &aggregator->workers)
        if (*worker)
            worker_free(TAKE(*worker));
    vector_free(&aggregator->merged_labels);
    vector_free(&aggregator->event_titles);
    arena_free(&aggregator->title_storage);
    label_table_free(&aggregator->labels);
    aggregator->labels = (struct label_table){&aggregator->detail, &aggregator->whole->id_uses,
                                              aggregator->labels.elapsed};
}

static void end_recording(struct consumer *consumer)
{
    struct aggregator *aggregator = aggregator_of(consumer);
    merge_workers(aggregator);
    aggregator->replay = NULL;
}

static struct aggregator *aggregator_of_whole(struct whole_profile *whole,
                                              const struct profile_detail *detail)
{
    static const struct consumer_hooks hooks = {
        .begin = begin_recording,
        .label = label_sample,
        .add_off_cpu = add_off_cpu,
        .add_unsampled = add_unsampled,
        .work = count_batch,
        .end = end_recording,
    };
    struct aggregator *aggregator = NEW(struct aggregator);
    aggregator->consumer = (struct consumer){
        .hooks = &hooks,
        .batch_size = BATCH_SIZE,
        .takes_wakers = detail->explains,
        .can_fork = !numbers_tasks(detail) && !detail->time_step,
    };
    aggregator->detail = *detail;
    aggregator->whole = whole;
    aggregator->builder = &whole->builder;
    return aggregator;
}

struct consumer *aggregator_new(const struct profile_detail *detail)
{
    struct aggregator *aggregator = aggregator_of_whole(NEW(struct whole_profile), detail);
    profile_builder_init(aggregator->builder, detail);
    return &aggregator->consumer;
}

struct consumer *aggregator_fork(struct consumer *consumer)
{
    const struct aggregator *parent = aggregator_of(consumer);
    struct aggregator *fork = aggregator_of_whole(parent->whole, &parent->detail);
    fork->is_fork = true;
    return &fork->consumer;
}

struct profile *aggregator_take(struct consumer *consumer)
{
    struct aggregator *aggregator = aggregator_of(consumer);
    if (aggregator->replay)
        merge_workers(aggregator);
    struct profile *profile = profile_builder_finish(aggregator->builder);
    profile_builder_init(aggregator->builder, &aggregator->detail);
    interner_free(&aggregator->whole->usage_keys);
    usage_finish(&profile->usage);
    return profile;
}

void aggregator_free(struct consumer *consumer)
{
    struct aggregator *aggregator = aggregator_of(consumer);
    vector_free(&aggregator->workers);
    vector_free(&aggregator->group.words);
    if (!aggregator->is_fork) {
        profile_free(profile_builder_finish(aggregator->builder));
        interner_free(&aggregator->whole->usage_keys);
        id_uses_free(&aggregator->whole->id_uses);
        free(aggregator->whole);
    }
    free(aggregator);
}
