#include "engine/losses.h"

#include <inttypes.h>

#include "base/log.h"
#include "profile/weight.h"

enum {
    MISC_DROPPED_BY_FILTER = 1 << 15
};

static const struct event *event_named(const struct event_list *events, uint64_t id,
                                       const struct event *otherwise)
{
    const struct event *event = event_list_find_id(events, id);
    return event ? event : otherwise;
}

static bool note_lost(struct losses *losses, const struct event_list *events,
                      const struct event *event, const struct record *record)
{
    struct lost_record lost;
    if (!lost_record_decode(record, &lost))
        return false;
    if (record->type == PERF_RECORD_LOST) {
        losses_tally(losses, event_named(events, lost.id, event))->in_ring += lost.count;
    } else if (!(record->misc & MISC_DROPPED_BY_FILTER)) {
        losses_tally(losses, event)->own += lost.count;
        /* The recorder writes the final counts, so unlike the hardware's they have no time. */
        struct stamp stamp;
        losses->final_counts |= event->attr.read_format & PERF_FORMAT_LOST &&
                                stamp_decode(event, record, &stamp) && !stamp.time;
    }
    return true;
}

static bool note_throttle(struct losses *losses, const struct event_list *events,
                          const struct event *event, const struct record *record)
{
    struct throttle_record throttle;
    if (!throttle_record_decode(record, &throttle))
        return false;
    struct event_tally *tally = losses_tally(losses, event_named(events, throttle.id, event));
    AUTO_FREE uint64_t *since = id_map_remove(&losses->throttled_since, throttle.stream_id);
    if (record->type == PERF_RECORD_THROTTLE) {
        tally->throttles++;
        id_map_put(&losses->throttled_since, throttle.stream_id,
                   xmemdup(&throttle.time, sizeof(throttle.time)));
    } else if (since && throttle.time > *since) {
        tally->throttled_time += throttle.time - *since;
    }
    return true;
}

bool losses_note(struct losses *losses, const struct event_list *events, const struct event *event,
                 const struct record *record)
{
    switch (record->type) {
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        return note_lost(losses, events, event, record);
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        return note_throttle(losses, events, event, record);
    default:
        return true;
    }
}

struct event_losses losses_of(const struct losses *losses, const struct event *event)
{
    if (event->index >= losses->by_event.count)
        return (struct event_losses){0};
    const struct event_tally *tally = &losses->by_event.items[event->index];
    return (struct event_losses){
        .samples = tally->samples,
        .lost = tally->own + (losses->final_counts ? 0 : tally->in_ring),
        .throttles = tally->throttles,
        .throttled_time = tally->throttled_time,
    };
}

void losses_free(struct losses *losses)
{
    id_map_for_each(slot, &losses->throttled_since)
        free(slot->item);
    id_map_free(&losses->throttled_since);
    vector_free(&losses->by_event);
}

void loss_totals_add(struct loss_totals *totals, const struct losses *losses,
                     const struct event_list *events)
{
    vector_for_each(event, &events->events) {
        struct event_losses own = losses_of(losses, *event);
        if (event_is_dummy(*event)) {
            totals->task_records += own.lost;
            continue;
        }
        const char *name = (*event)->name;
        uint32_t index = interner_add(&totals->event_names, name, strlen(name) + 1);
        vector_extend_to(&totals->by_name, (size_t)index + 1);
        totals->by_name.items[index].samples += own.samples;
        totals->by_name.items[index].lost += own.lost;
    }
}

void loss_totals_warn(const struct loss_totals *totals, const char *input)
{
    for (uint32_t i = 0; i < totals->by_name.count; i++) {
        const struct event_losses *event = &totals->by_name.items[i];
        const char *name = interner_key(&totals->event_names, i);
        if (event->lost)
            log_warning("%s: %" PRIu64 " samples of %s were lost while recording, %.1f%% of all (a "
                        "larger -m or a lower -F avoids that)",
                        input, event->lost, name,
                        percent_of(event->lost, event->lost + event->samples));
    }
    if (totals->task_records)
        log_warning("%s: %" PRIu64 " task records were lost while recording, so some samples may "
                    "lack their names, or have those of an earlier program",
                    input, totals->task_records);
}

void loss_totals_free(struct loss_totals *totals)
{
    interner_free(&totals->event_names);
    vector_free(&totals->by_name);
}
