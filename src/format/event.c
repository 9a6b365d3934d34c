#include "format/event.h"

#include "format/event_name.h"

struct error *event_list_rename(struct event_list *list, struct event *event, const char *name)
{
    if (strlen(name) > MAX_EVENT_NAME_LENGTH)
        return error_new("an event's name is longer than the limit of %d bytes",
                         MAX_EVENT_NAME_LENGTH);
    if (strcmp(name, event->name) != 0)
        event->name = arena_copy_text(&list->names, name);
    event->name_is_stored = true;
    return NULL;
}

struct error *event_list_add(struct event_list *list, const struct perf_event_attr *attr,
                             const char *name, struct event **added)
{
    if (list->events.count == MAX_EVENTS)
        return error_new("there are more events than the limit of %d", MAX_EVENTS);

    CLEANUP(buffer_free) struct buffer made_name = {0};
    event_name_from_attr(&made_name, attr);
    struct event event = {
        .attr = *attr,
        .name = arena_copy_text(&list->names, buffer_text(&made_name)),
        .index = (uint32_t)list->events.count,
        .leader = (uint32_t)list->events.count,
    };
    if (name)
        TRY(event_list_rename(list, &event, name));
    vector_push(&list->events, xmemdup(&event, sizeof(event)));
    if (added)
        *added = vector_last(&list->events);
    return NULL;
}

struct error *event_list_check_id_limit(const struct event_list *list, uint64_t more)
{
    if (more > MAX_EVENT_IDS || list->id_count + more > MAX_EVENT_IDS)
        return error_new("there are more event ids than the limit of %d", MAX_EVENT_IDS);
    return NULL;
}

void event_list_add_id(struct event_list *list, struct event *event, uint64_t id)
{
    if (id_map_put(&list->by_id, id, event) == event)
        return;
    vector_push(&event->ids, id);
    list->id_count++;
}

void event_list_free(struct event_list *list)
{
    vector_for_each(event, &list->events) {
        vector_free(&(*event)->ids);
        free(*event);
    }
    vector_free(&list->events);
    id_map_free(&list->by_id);
    arena_free(&list->names);
    list->id_count = 0;
}

const struct event *event_list_find_id(const struct event_list *list, uint64_t id)
{
    if (list->events.count == 1 || (id == 0 && list->events.count))
        return list->events.items[0];
    return id_map_get(&list->by_id, id);
}

/* How many words lie between the id and the start of a sample, or the end of another record. */
static size_t words_outside_id(uint64_t fields, bool is_sample)
{
    if (fields & PERF_SAMPLE_IDENTIFIER)
        return 0;
    if (!is_sample)
        return !!(fields & PERF_SAMPLE_STREAM_ID) + !!(fields & PERF_SAMPLE_CPU);
    return !!(fields & PERF_SAMPLE_IP) + !!(fields & PERF_SAMPLE_TID) +
           !!(fields & PERF_SAMPLE_TIME) + !!(fields & PERF_SAMPLE_ADDR);
}

bool event_list_read_id(const struct event_list *list, const struct record *record, uint64_t *id)
{
    if (unlikely(!list->events.count))
        return false;
    /* The format demands that all events keep the id in the same place. */
    const struct perf_event_attr *attr = &list->events.items[0]->attr;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    bool has_id = attr->sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID);
    *id = 0;
    if (!has_id || (!is_sample && !attr->sample_id_all))
        return !is_sample || list->events.count == 1;

    size_t outside = words_outside_id(attr->sample_type, is_sample) * sizeof(*id);
    if (unlikely(RECORD_HEADER_SIZE + outside + sizeof(*id) > record->size))
        return list->events.count == 1;
    size_t offset = is_sample ? RECORD_HEADER_SIZE + outside : record->size - outside - sizeof(*id);
    *id = load_u64(record->bytes + offset);
    return true;
}

const struct event *event_list_find_owner(const struct event_list *list,
                                          const struct record *record)
{
    if (list->events.count == 1)
        return list->events.items[0];
    uint64_t id;
    return event_list_read_id(list, record, &id) ? event_list_find_id(list, id) : NULL;
}
