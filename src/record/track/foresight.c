#include "record/track/foresight.h"

enum {
    MOST_FOR_PROCESS = 32
};

/* Where the target is a command or a process, only its own doings hold the drain up. */
static bool is_of_target(const struct event_plan *plan, const struct event *event)
{
    return plan->scope == SCOPE_EVERYTHING || (plan->scope == SCOPE_TWO_TRACKERS &&
                                               event_plan_role(plan, event) == ROLE_INNER_TRACKER);
}

static void look_at(struct foresight *foresight, const struct event_plan *plan,
                    const struct event *event, const void *bytes)
{
    struct record record = record_at(bytes, NULL);
    struct task_event task;
    if (record.type == PERF_RECORD_SAMPLE || !is_of_target(plan, event) ||
        !task_event_decode(event, &record, &task) ||
        (task.kind != TASK_EXEC && task.kind != TASK_MAP))
        return;
    uintptr_t shown = (uintptr_t)id_map_get(&foresight->shown, (uint32_t)task.pid);
    if (shown == MOST_FOR_PROCESS)
        return;
    id_map_put(&foresight->shown, (uint32_t)task.pid, (void *)(shown + 1));
    foresight->show(foresight->context, &task);
}

void foresight_look(struct foresight *foresight, const struct source_reader *reader)
{
    const struct event_plan *plan = &reader->source->plan;
    if (foresight->round != reader->rounds) {
        foresight->round = reader->rounds;
        foresight->arrivals_seen = 0;
        id_map_free(&foresight->shown);
        for (size_t index = reader->order.delivered; index < reader->order.waiting.count; index++) {
            const struct order_entry *entry = &reader->order.waiting.items[index];
            look_at(foresight, plan, entry->event, entry->bytes);
        }
    }
    for (; foresight->arrivals_seen < reader->arrivals.count; foresight->arrivals_seen++) {
        const struct arrival *arrival = &reader->arrivals.items[foresight->arrivals_seen];
        look_at(foresight, plan, arrival->event, reader->bytes.data + arrival->offset);
    }
}

void foresight_free(struct foresight *foresight)
{
    id_map_free(&foresight->shown);
}
