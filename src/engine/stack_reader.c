#include "engine/stack_reader.h"

void stack_reader_init(struct stack_reader *reader, struct session *session)
{
    *reader = (struct stack_reader){0};
    frame_index_init(&reader->index, session);
}

void stack_reader_free(struct stack_reader *reader)
{
    if (reader->walker)
        user_stack_walker_free(reader->walker);
    frame_index_free(&reader->index);
    vector_free(&reader->frames);
    vector_free(&reader->addresses);
    vector_free(&reader->unwound);
}

static uint32_t mode_after_marker(uint64_t marker)
{
    switch (marker) {
    case PERF_CONTEXT_KERNEL:
        return PERF_RECORD_MISC_KERNEL;
    case PERF_CONTEXT_USER:
        return PERF_RECORD_MISC_USER;
    case PERF_CONTEXT_HV:
        return PERF_RECORD_MISC_HYPERVISOR;
    case PERF_CONTEXT_GUEST_KERNEL:
        return PERF_RECORD_MISC_GUEST_KERNEL;
    case PERF_CONTEXT_GUEST:
    case PERF_CONTEXT_GUEST_USER:
        return PERF_RECORD_MISC_GUEST_USER;
    default:
        return PERF_RECORD_MISC_CPUMODE_UNKNOWN;
    }
}

/* With `up_to_user`, it stops where the user part starts. */
static void add_callchain(struct stack_reader *reader, const struct task_view *task, uint64_t time,
                          struct sample_words chain, uint32_t origin, bool up_to_user)
{
    size_t count = reader->frames.count;
    vector_reserve(&reader->frames, count + chain.count);
    vector_reserve(&reader->addresses, count + chain.count);
    uint32_t *frames = reader->frames.items;
    uint64_t *addresses = reader->addresses.items;
    uint32_t known = interner_count(&reader->index.places);

    uint64_t key = address_cache_key(task, PERF_RECORD_MISC_USER | origin);
    for (uint64_t i = 0; i < chain.count; i++) {
        uint64_t address = sample_word(&chain, i);
        if (unlikely(address >= PERF_CONTEXT_MAX)) {
            if (address == CONTEXT_USER_DEFERRED || (up_to_user && address == PERF_CONTEXT_USER))
                break;
            key = address_cache_key(task, mode_after_marker(address) | origin);
            continue;
        }
        frames[count] = frame_index_locate_keyed(&reader->index, task, time, address, key);
        addresses[count++] = address;
        key |= ADDRESS_RETURN;
    }
    reader->frames.count = reader->addresses.count = count;
    if (unlikely(interner_count(&reader->index.places) > known))
        frame_index_note_callees(&reader->index, frames, count, known);
}

static bool reaches_frame_limit(const struct event *event, const struct sample *sample)
{
    uint64_t limit =
        event->attr.sample_max_stack ? event->attr.sample_max_stack : PERF_MAX_STACK_DEPTH;
    if (likely(sample->callchain.count < limit))
        return false;
    uint64_t frames = 0;
    for (uint64_t i = 0; i < sample->callchain.count; i++)
        frames += sample_word(&sample->callchain, i) < PERF_CONTEXT_MAX;
    return frames == limit;
}

enum stack_end stack_reader_stored_end(const struct stack_reader *reader,
                                       const struct work_item *item, const struct sample *sample)
{
    if (reader->index.session->ours && sample->misc & MISC_STACK_END_MASK)
        return (sample->misc & MISC_STACK_END_MASK) >> MISC_STACK_END_SHIFT;
    return reaches_frame_limit(item->event, sample) ? STACK_TOO_MANY_FRAMES : STACK_UNCHECKED;
}

enum stack_end stack_reader_read(struct stack_reader *reader, const struct work_item *item,
                                 const struct sample *sample)
{
    reader->frames.count = reader->addresses.count = 0;
    bool raw = event_has_raw_stacks(item->event);
    if (!raw) {
        add_callchain(reader, item->task, sample->stamp.time, sample->callchain, 0, false);
        return stack_reader_stored_end(reader, item, sample);
    }
    if (!reader->walker)
        reader->walker = user_stack_walker_new(reader->index.session->features);
    reader->unwound.count = 0;
    enum stack_end end =
        user_stack_walk(reader->walker, item->event, sample, item->task->user, &reader->unwound);
    struct sample_words unwound = {(const uint8_t *)reader->unwound.items, reader->unwound.count};
    add_callchain(reader, item->task, sample->stamp.time, sample->callchain, 0, unwound.count > 0);
    add_callchain(reader, item->task, sample->stamp.time, unwound, ADDRESS_UNWOUND, false);
    return end;
}
