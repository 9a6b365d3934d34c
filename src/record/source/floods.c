#include "record/source/floods.h"

#include "base/vector.h"

enum {
    /* Of a round's records: two full rings are anyone's, and the rest is shared out. */
    FREE_RECORDS = 1 << 14,
    SHARED_RECORDS = 1 << 15,
    PARTS = 16, /* a process gets one of so many parts of what is left */
    FEWEST_RECORDS = 64,
};

void floods_free(struct floods *floods)
{
    id_map_for_each(slot, &floods->by_process)
        free(slot->item);
    id_map_free(&floods->by_process);
    floods_end_round(floods);
}

static bool take_room(struct floods *floods, int32_t pid)
{
    if (floods->kept >= FREE_RECORDS) {
        size_t left = SHARED_RECORDS - MIN(floods->kept - FREE_RECORDS, (size_t)SHARED_RECORDS);
        uintptr_t own = (uintptr_t)id_map_get(&floods->kept_of, (uint32_t)pid);
        if (own >= MAX(left / PARTS, (size_t)FEWEST_RECORDS))
            return false;
        id_map_put(&floods->kept_of, (uint32_t)pid, (void *)(own + 1));
    }
    floods->kept++;
    return true;
}

void floods_add(struct floods *floods, const struct flood *more)
{
    struct flood *flood = id_map_get(&floods->by_process, (uint32_t)more->pid);
    if (!flood) {
        *(flood = NEW(struct flood)) = *more;
        id_map_put(&floods->by_process, (uint32_t)more->pid, flood);
    }
    time_span_widen(&flood->span, more->span);
    flood->has_renames |= more->has_renames;
}

bool floods_absorb(struct floods *floods, const struct task_event *event)
{
    if ((event->kind != TASK_MAP && event->kind != TASK_RENAME) || event->pid <= 0 ||
        take_room(floods, event->pid))
        return false;
    uint64_t time = event->stamp.time;
    floods_add(floods, &(struct flood){event->pid, {time, time}, event->kind == TASK_RENAME});
    return true;
}

void floods_end_round(struct floods *floods)
{
    floods->kept = 0;
    id_map_free(&floods->kept_of);
}

void floods_forget(struct floods *floods, uint64_t time)
{
    CLEANUP(vector_free) int_vector over = {0};
    id_map_for_each(slot, &floods->by_process) {
        const struct flood *flood = slot->item;
        if (flood->span.until <= time)
            vector_push(&over, flood->pid);
    }
    vector_for_each(pid, &over)
        free(id_map_remove(&floods->by_process, (uint32_t)*pid));
}
