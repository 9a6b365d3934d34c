#include "agent/merge/digest.h"

#include "agent/merge/kept_usage.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "format/ext/off_cpu_extension.h"

/* These bound the agent's memory. */
enum {
    BATCH_SIZE = 1024,
    MOST_SAMPLES = 170000,
    MOST_FRAMES = 3000000, /* in all stacks */
    ENOUGH_SAMPLES = 100000,
    ENOUGH_PLACES = 100000,
    ENOUGH_READINGS = 50000,
};

/* Each window is tied to the wall clock anew. Past this, the clock was set, or it is another boot.
 */
#define CLOCK_JITTER (100 * NS_PER_MS)

static struct digest *digest_of(struct consumer *consumer)
{
    return container_of(consumer, struct digest, consumer);
}

static const char *keep_text(struct digest *digest, const char *text)
{
    return interner_text(&digest->code.texts, text);
}

static uint32_t keep_task(struct digest *digest, const struct task_view *view)
{
    uintptr_t known = (uintptr_t)id_map_get(&digest->task_ids, view->id);
    if (known)
        return (uint32_t)known - 1;
    struct task_facts task = {
        view->pid,
        view->tid,
        task_birth_if_known(view->birth),
        task_birth_if_known(view->process_birth),
        keep_text(digest, view->comm),
        keep_text(digest, view->process_comm),
        view->namespaces,
    };
    uint32_t id = interner_add(&digest->tasks, &task, sizeof(task));
    id_map_put(&digest->task_ids, view->id, (void *)((uintptr_t)id + 1));
    return id;
}

static void push_frame(struct digest *digest, uint32_t frame)
{
    vector_extend_to(&digest->frames, (size_t)frame + 1);
    uint32_t *kept = &digest->frames.items[frame];
    if (unlikely(!*kept))
        *kept = kept_code_add(&digest->code, &digest->reader.index, frame) + 1;
    vector_push(&digest->stack, *kept - 1);
}

/* Its stack is the one in hand. */
static void keep(struct digest *digest, const struct work_item *item, enum kept_kind kind,
                 struct kept_sample sample)
{
    struct sample_group group = {
        item->cgroup ? item->cgroup->id : 0,
        item->counted->index,
        kind,
        event_is_off_cpu(item->counted) ? sample.misc & MISC_STATE_MASK : 0,
    };
    struct kept_samples *samples = &digest->samples;
    uint32_t known = interner_count(&samples->groups);
    sample.group = interner_add(&samples->groups, &group, sizeof(group));
    /* Thinning needs the path, and may come before the window's end. */
    if (sample.group == known && item->cgroup && item->cgroup->path)
        cgroup_table_set_path(&digest->cgroups, group.cgroup, item->cgroup->path);
    sample.stack = interner_add(&samples->stacks, digest->stack.items ?: (const void *)"",
                                digest->stack.count * sizeof(uint32_t));
    sample.task = keep_task(digest, item->task);
    vector_push(&samples->all, sample);
    digest->stack.count = 0;
    if (samples->all.count > digest->samples_left + MOST_SAMPLES ||
        samples->stacks.storage.size > digest->stack_bytes_left + MOST_FRAMES * sizeof(uint32_t))
        digest_thin(digest, samples->all.count / 3);
}

/* A waker may come before its wait, so it is only told which site that has when all is read. */
static uint64_t note_wait_site(struct digest *digest, const struct work_item *item,
                               const struct sample *sample)
{
    uint64_t stored = hash_pair(digest->replay->options.window->number, sample->stamp.stream_id);
    if (event_is_waking(item->counted))
        return stored;
    if (item->state != THREAD_BLOCKED || !sample->stamp.stream_id)
        return 0;
    uint64_t stack = hash_bytes(digest->stack.items, digest->stack.count * sizeof(uint32_t));
    uint64_t site = hash_pair(hash_pair(stack, sample->cgroup), digest->merged.span.since) | 1;
    id_map_put(&digest->wait_sites, stored, (void *)(uintptr_t)site);
    return site;
}

static bool keep_sample(struct digest *digest, const struct work_item *item)
{
    struct stack_reader *reader = &digest->reader;
    struct sample sample;
    if (!work_item_decode(item, &sample))
        return false;
    bool is_idle =
        sample_is_of_idle_task(&sample) && idle_tally_take(&digest->idle, reader, item, &sample);
    enum stack_end end = stack_reader_read(reader, item, &sample);
    push_frame(digest, stack_reader_leaf(reader, item, &sample));
    vector_for_each(frame, &reader->frames)
        push_frame(digest, *frame);
    keep(digest, item,
         is_idle                          ? KEPT_IDLE
         : event_is_waking(item->counted) ? KEPT_WAKER
                                          : KEPT_SAMPLE,
         (struct kept_sample){
             .time = sample.stamp.time,
             .count = merged_sample_count(&reader->index.session->merged, &sample),
             .period = sample.period,
             .about = note_wait_site(digest, item, &sample),
             .cpu = sample.stamp.cpu,
             .misc = misc_with_stack_end(sample.misc, end),
         });
    return true;
}

static size_t keep_batch(struct consumer *consumer, UNUSED unsigned worker, struct batch *batch)
{
    size_t damaged = 0;
    vector_for_each(item, &batch->items)
        damaged += !keep_sample(digest_of(consumer), item);
    return damaged;
}

static void keep_off_cpu(struct consumer *consumer, const struct work_item *item,
                         const struct off_cpu_extension *waits, UNUSED const struct cgroup *holder)
{
    keep(digest_of(consumer), item, waits->kind == OFF_CPU_RAN ? KEPT_RAN : KEPT_QUEUED_BEHIND,
         (struct kept_sample){.time = waits->stamp.time,
                              .period = waits->length,
                              .about = waits->holder,
                              .cpu = waits->stamp.cpu});
}

static void keep_unsampled(struct consumer *consumer, const struct work_item *item,
                           const struct stamp *stamp, uint64_t length)
{
    keep(digest_of(consumer), item, KEPT_UNSAMPLED,
         (struct kept_sample){.time = stamp->time, .period = length});
}

static struct error *begin_window(struct consumer *consumer, struct replay *replay)
{
    struct digest *digest = digest_of(consumer);
    digest->replay = replay;
    digest->samples.is_thinned |= replay->session->merged.is_thinned;
    uint64_t share = replay->session->merged.stacks;
    if (share)
        digest->samples.share = MIN(digest->samples.share ?: share, share);
    stack_reader_init(&digest->reader, replay->session);
    return NULL;
}

static void keep_cgroups(struct digest *digest, const struct session *session)
{
    id_map_for_each(slot, &session->cgroups.by_id) {
        const struct cgroup *cgroup = slot->item;
        if (cgroup->path)
            cgroup_table_set_path(&digest->cgroups, cgroup->id, cgroup->path);
        container_update(&cgroup_table_get(&digest->cgroups, cgroup->id)->container,
                         &cgroup->container);
    }
}

static void keep_loss(struct digest *digest, struct loss_extension loss)
{
    if (loss.count)
        vector_push(&digest->losses, loss);
}

static void keep_totals(struct digest *digest, const struct event *event, struct time_span span)
{
    struct event_losses losses = losses_of(&digest->replay->losses, event);
    uint64_t others = losses.lost - losses.unwritten - losses.backlogged;
    keep_loss(digest, (struct loss_extension){event->index, others, span});
    keep_loss(digest, (struct loss_extension){event->index, losses.unwritten, span, true});
    keep_loss(digest, (struct loss_extension){event->index, losses.backlogged, span, false, true});
    vector_extend_to(&digest->merged.events, (size_t)event->index + 1);
    struct merged_event *sum = &digest->merged.events.items[event->index];
    uint64_t grain = merged_event_at(&digest->replay->session->merged, event->index).grain;
    *sum =
        (struct merged_event){event->index, sum->throttles + losses.throttles,
                              sum->throttled_time + losses.throttled_time, MAX(sum->grain, grain)};
}

static struct time_span span_of(const struct digest *digest, const struct window_file *window)
{
    uint64_t offset = features_wall_clock_offset(&digest->features);
    return (struct time_span){MAX(window->start, offset + 1) - offset,
                              MAX(window->end, offset + 1) - offset};
}

static void end_window(struct consumer *consumer)
{
    struct digest *digest = digest_of(consumer);
    const struct replay *replay = digest->replay;
    const struct session *session = replay->session;
    digest->recorder.by_root |= session->recorder.by_root;
    digest->recorder.stack_copy_size =
        MAX(digest->recorder.stack_copy_size, session->recorder.stack_copy_size);
    digest->boot_id = digest->boot_id ?: session->boot_id;
    digest->found_damage |= !session->ours || replay->damaged || replay->orphans ||
                            session->damaged_records || session->newer_extensions;
    keep_cgroups(digest, session);
    vector_for_each(reading, &session->usage)
        vector_push(&digest->usage, *reading);
    if (digest->samples.is_thinned)
        kept_usage_thin(&digest->usage);
    vector_for_each(event, &session->events->events)
        keep_totals(digest, *event, span_of(digest, replay->options.window));
    struct profile_input input = {.watched = digest->merged.watched};
    watched_time_add(&input,
                     &(struct watch_evidence){session, replay->clues, replay->options.window},
                     replay->options.filter, 0);
    digest->merged.watched = input.watched;

    stack_reader_free(&digest->reader);
    idle_tally_free(&digest->idle);
    vector_free(&digest->frames);
    id_map_free(&digest->task_ids);
    digest->replay = NULL;
}

void digest_init(struct digest *digest, bool thins)
{
    static const struct consumer_hooks hooks = {
        .begin = begin_window,
        .add_off_cpu = keep_off_cpu,
        .add_unsampled = keep_unsampled,
        .work = keep_batch,
        .end = end_window,
    };
    *digest = (struct digest){.consumer = {&hooks, BATCH_SIZE, .takes_wakers = true}};
    digest->samples.is_thinned = thins;
}

void digest_free(struct digest *digest)
{
    event_list_free(&digest->events);
    features_free(&digest->features);
    kept_code_free(&digest->code);
    kept_samples_free(&digest->samples);
    interner_free(&digest->tasks);
    cgroup_table_free(&digest->cgroups);
    vector_free(&digest->usage);
    vector_free(&digest->losses);
    merged_extension_free(&digest->merged);
    id_map_free(&digest->wait_sites);
    vector_free(&digest->stack);
}

static bool has_stacks(const struct event *event)
{
    return event->attr.sample_type & PERF_SAMPLE_CALLCHAIN || event_has_raw_stacks(event);
}

static bool is_same_event(const struct event *left, const struct event *right)
{
    return text_equal(left->name, right->name) && left->attr.freq == right->attr.freq &&
           left->attr.sample_period == right->attr.sample_period &&
           has_stacks(left) == has_stacks(right) &&
           !((left->attr.sample_type ^ right->attr.sample_type) & PERF_SAMPLE_CGROUP);
}

bool digest_can_take(const struct digest *digest, const struct reader *reader)
{
    const struct event_list *events = reader_events(reader);
    const struct features *features = reader_features(reader);
    if (!digest->events.events.count)
        return true;
    uint64_t step =
        features_wall_clock_offset(features) - features_wall_clock_offset(&digest->features);
    bool same = MIN(step, -step) < CLOCK_JITTER &&
                text_equal(features->hostname, digest->features.hostname) &&
                events->events.count == digest->events.events.count;
    for (size_t i = 0; same && i < events->events.count; i++)
        same = is_same_event(events->events.items[i], digest->events.events.items[i]);
    return same;
}

bool digest_has_enough(const struct digest *digest)
{
    return digest->code.places.count > ENOUGH_PLACES || digest->usage.count > ENOUGH_READINGS ||
           (!digest->samples.is_thinned && digest->samples.all.count > ENOUGH_SAMPLES);
}

static struct error *describe(struct digest *digest, const struct reader *reader)
{
    vector_for_each(event, &reader_events(reader)->events)
        TRY(event_list_add(&digest->events, &(*event)->attr, (*event)->name, NULL));
    const struct features *from = reader_features(reader);
    digest->features = (struct features){
        .hostname = keep_text(digest, from->hostname),
        .os_release = keep_text(digest, from->os_release),
        .arch = keep_text(digest, from->arch),
        .cpus_available = from->cpus_available,
        .cpus_online = from->cpus_online,
        .wall_clock_time = from->wall_clock_time,
        .sample_clock_time = from->sample_clock_time,
        .clock_id = from->clock_id,
    };
    buffer_put(&digest->features.tracing_data, from->tracing_data.data, from->tracing_data.size);
    vector_for_each(entry, &from->build_ids) {
        if (entry->cpu_mode == PERF_RECORD_MISC_USER)
            continue;
        vector_push(&digest->features.build_ids, *entry);
        vector_last(&digest->features.build_ids).path = keep_text(digest, entry->path);
    }
    return NULL;
}

static struct error *replay_window(struct digest *digest, struct reader *reader,
                                   const struct window_file *window)
{
    static const struct selection everything;
    AUTO(filter) *filter = filter_new(&everything);
    const struct read_request request = {
        .threads = 1,
        .symbols = &(struct symbol_options){.stored_only = true},
        .selection = &everything,
    };
    struct replay *replay = replay_new(&(struct replay_options){
        .name = reader_name(reader),
        .reader = reader,
        .events = reader_events(reader),
        .features = reader_features(reader),
        .request = &request,
        .filter = filter,
        .consumer = &digest->consumer,
        .window = window,
    });
    struct error *error;
    for (struct record record; !(error = reader_next(reader, &record)) && record.bytes;)
        replay_feed(replay, &record);
    return error_first(error, replay_finish(replay));
}

struct error *digest_take(struct digest *digest, struct reader *reader,
                          const struct window_file *window)
{
    if (!digest->events.events.count)
        TRY(describe(digest, reader));
    struct time_span span = span_of(digest, window), *all = &digest->merged.span;
    time_span_widen(all, span);
    TRY(replay_window(digest, reader, window));
    struct reader_counts counts = reader_counts(reader);
    if (digest->found_damage || counts.warnings || counts.unknown_records)
        return error_new("%s is damaged, or of a later cgperf", reader_name(reader));
    return NULL;
}

uint64_t digest_wait_site(const struct digest *digest, const struct kept_sample *sample)
{
    bool is_waker = kept_group_of(&digest->samples, sample)->kind == KEPT_WAKER;
    return (is_waker ? (uintptr_t)id_map_get(&digest->wait_sites, sample->about) : 0)
               ?: sample->about;
}

void digest_thin(struct digest *digest, size_t budget)
{
    vector_for_each(sample, &digest->samples.all)
        sample->about = digest_wait_site(digest, sample);
    kept_samples_thin(&digest->samples, &digest->code, &digest->cgroups, budget);
    digest->samples_left = digest->samples.all.count;
    digest->stack_bytes_left = digest->samples.stacks.storage.size;
    kept_usage_thin(&digest->usage);
}
