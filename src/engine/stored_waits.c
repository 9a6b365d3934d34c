#include "engine/stored_waits.h"

#include "engine/replay.h"

struct tally_key {
    const struct cgroup *holder;
    uint32_t label;
    enum waits_kind kind;
};

static const struct event *find_off_cpu_event(struct replay *replay)
{
    for (const struct event_list *list = replay->options.events;
         !replay->off_cpu && replay->events_searched < list->events.count;) {
        const struct event *event = list->events.items[replay->events_searched++];
        replay->off_cpu = event_is_off_cpu(event) ? event : NULL;
    }
    return replay->off_cpu;
}

void stored_waits_queue(struct replay *replay, const struct record *record,
                        struct extension extension)
{
    if (!replay->options.consumer->hooks->add_waits)
        return;
    struct waits_extension waits;
    enum extension_outcome outcome = waits_extension_decode(extension, &waits);
    if (outcome == EXTENSION_TOO_NEW)
        replay->session->newer_extensions++;
    else if (outcome == EXTENSION_DAMAGED || !find_off_cpu_event(replay))
        replay->damaged++;
    else
        order_add(&replay->order, record, replay->off_cpu, waits.stamp.time);
}

static const struct cgroup *cgroup_of(struct session *session, uint64_t id)
{
    return id ? cgroup_table_get(&session->cgroups, id) : NULL;
}

void stored_waits_deliver(struct replay *replay, const struct record *record,
                          const struct event *event)
{
    struct extension extension;
    struct waits_extension waits;
    if (!extension_decode(record, &extension) ||
        waits_extension_decode(extension, &waits) != EXTENSION_APPLIED)
        return;
    struct session *session = replay->session;
    struct work_item item = {
        .event = event,
        .counted = event,
        .task = task_table_view(session->tasks, waits.stamp.pid, waits.stamp.tid),
        .cgroup = cgroup_of(session, waits.cgroup),
    };
    struct filter *filter = replay->options.filter;
    struct consumer *consumer = replay->options.consumer;
    /* These times have no stack, so no selector of code can match them. */
    if (!filter_looks_at_frames(filter) &&
        filter_admits_sample(filter, &waits.stamp, item.task, item.cgroup))
        consumer->hooks->add_waits(consumer, &item, &waits, cgroup_of(session, waits.holder));
}

void waits_tally_add(struct waits_tally *tally, uint32_t label, const struct waits_extension *waits,
                     const struct cgroup *holder)
{
    struct tally_key key = {holder, label, waits->kind};
    uint32_t index = interner_add(&tally->keys, &key, sizeof(key));
    vector_extend_to(&tally->times, (size_t)index + 1);
    tally->times.items[index] += waits->length;
}

static uint32_t add_holder(struct profile_builder *builder, uint32_t waiter,
                           const struct cgroup *holder)
{
    if (!holder)
        return PROFILE_NOT_RECORDED;
    const struct labels *beside = &builder->profile->labels.items[waiter];
    struct labels labels = {
        .event = beside->event, .host = beside->host, .pid = -1, .tid = -1, .cpu = -1};
    CLEANUP(buffer_free) struct buffer scratch = {0};
    cgroup_fill_labels(holder, &labels, &scratch);
    return profile_builder_add_labels(builder, &labels);
}

void waits_tally_move(struct waits_tally *tally, struct profile_builder *builder,
                      uint32_t (*merge_label)(void *context, uint32_t label), void *context)
{
    struct profile *profile = builder->profile;
    for (uint32_t index = 0; index < tally->times.count; index++) {
        const struct tally_key *key = interner_key(&tally->keys, index);
        uint32_t labels = merge_label(context, key->label);
        uint64_t time = tally->times.items[index];
        if (key->kind == WAITS_RAN)
            vector_push(&profile->runs, (struct profile_run){labels, time});
        else if (builder->detail.labels & LABEL_CGROUP)
            vector_push(&profile->contentions,
                        (struct profile_contention){
                            labels, add_holder(builder, labels, key->holder), time});
    }
    interner_free(&tally->keys);
    vector_free(&tally->times);
}
