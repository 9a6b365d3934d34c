#include "engine/aggregator.h"

#include "engine/aggregation.h"

enum {
    BATCH_SIZE = 4096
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
            aggregation_join_whole(aggregator);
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

static struct counting_worker *worker_get(struct aggregator *aggregator, unsigned number)
{
    struct counting_worker **worker = &aggregator->workers.items[number];
    if (!*worker) {
        *worker = NEW(struct counting_worker);
        stack_tally_init(&(*worker)->tally, aggregator->replay->session);
        const struct read_request *request = aggregator->replay->options.request;
        (*worker)->tally.sets_idle_aside = !request->perf_rows;
        (*worker)->tally.hides_interpreters = !request->perf_rows && !request->native;
    }
    return *worker;
}

static size_t count_batch(struct consumer *consumer, unsigned number, struct batch *batch)
{
    struct aggregator *aggregator = aggregator_of(consumer);
    return stack_tally_add(&worker_get(aggregator, number)->tally, batch,
                           aggregator->detail.stacks);
}

static void end_recording(struct consumer *consumer)
{
    struct aggregator *aggregator = aggregator_of(consumer);
    aggregation_merge(aggregator);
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
        aggregation_merge(aggregator);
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
