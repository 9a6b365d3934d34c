#include "engine/aggregation.h"

#include "engine/frames/spot_collector.h"
#include "engine/stored_usage.h"
#include "profile/event_titles.h"

enum {
    UNSELECTED = UINT32_MAX
};

static bool continues_input(const struct replay_options *options)
{
    return options->turn && !options->turn->is_first;
}

void aggregation_join_whole(struct aggregator *aggregator)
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

static void worker_free(struct counting_worker *worker)
{
    stack_tally_free(&worker->tally);
    free(worker->stacks);
    free(worker);
}

static void name_frames(struct aggregator *aggregator)
{
    aggregator->frames =
        frame_merge_new(aggregator->builder, aggregator->replay->options.request->demangle);
    vector_for_each(each, &aggregator->workers) {
        struct counting_worker *worker = *each;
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
static bool translate_stack(struct aggregator *aggregator, struct counting_worker *worker,
                            uint32_t own)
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
static struct counting_worker *next_to_merge(const struct aggregator *aggregator)
{
    struct counting_worker *next = NULL;
    vector_for_each(each, &aggregator->workers) {
        struct counting_worker *worker = *each;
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
    for (struct counting_worker *worker;
         count < STACK_GROUP_SIZE && (worker = next_to_merge(aggregator)); count++) {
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

static void collect_spots_of(struct aggregator *aggregator, struct counting_worker *worker,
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

void aggregation_merge(struct aggregator *aggregator)
{
    aggregation_join_whole(aggregator);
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
