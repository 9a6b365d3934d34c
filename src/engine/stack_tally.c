#include "engine/stack_tally.h"

void stack_tally_init(struct stack_tally *tally, struct session *session)
{
    *tally = (struct stack_tally){0};
    stack_reader_init(&tally->reader, session);
}

void stack_tally_free(struct stack_tally *tally)
{
    stack_reader_free(&tally->reader);
    stack_counts_free(&tally->counts);
    vector_free(&tally->first_numbers);
    vector_free(&tally->group.words);
    vector_free(&tally->leaf_stacks);
}

static uint32_t leaf_stack(struct stack_tally *tally, uint32_t frame)
{
    vector_extend_to(&tally->leaf_stacks, (size_t)frame + 1);
    uint32_t *stack = &tally->leaf_stacks.items[frame];
    if (unlikely(!*stack))
        *stack = interner_add(&tally->counts.stacks, &frame, sizeof(frame)) + 1;
    return *stack - 1;
}

/* The stack starts at the ip, even if the callchain does not. */
static enum stack_end add_stack_to_group(struct stack_tally *tally, const struct work_item *item,
                                         const struct sample *sample)
{
    struct stack_reader *reader = &tally->reader;
    enum stack_end end = stack_reader_read(reader, item, sample);
    bool has_ip = item->event->attr.sample_type & PERF_SAMPLE_IP;
    if (!reader->frames.count || (has_ip && reader->addresses.items[0] != sample->ip))
        vector_push(&tally->group.words, stack_reader_leaf(reader, item, sample));
    stack_group_append(&tally->group, reader->frames.items, reader->frames.count);
    stack_group_end_stack(&tally->group);
    return end;
}

/* Returns how many of them were whole. */
static size_t add_items(struct stack_tally *tally, const struct batch *batch, size_t first,
                        size_t end, bool whole_stacks)
{
    struct profile_entry entries[STACK_GROUP_SIZE];
    uint64_t numbers[STACK_GROUP_SIZE];
    size_t count = 0;
    for (size_t i = first; i < end; i++) {
        const struct work_item *item = batch_item_ahead(batch, i);
        struct sample sample;
        if (unlikely(!work_item_decode(item, &sample)))
            continue;
        struct profile_entry entry = {item->label * STACK_END_COUNT, 0, 1, sample.period};
        if (whole_stacks) {
            entry.labels += add_stack_to_group(tally, item, &sample);
        } else {
            entry.labels += stack_reader_stored_end(&tally->reader, item, &sample);
            entry.stack = leaf_stack(tally, stack_reader_leaf(&tally->reader, item, &sample));
        }
        numbers[count] = batch->first_number + i;
        entries[count++] = entry;
    }

    uint32_t stacks[STACK_GROUP_SIZE];
    size_t interned = stack_counts_intern_group(&tally->counts, &tally->group, stacks);
    for (size_t i = 0; i < MIN(interned, count); i++)
        entries[i].stack = stacks[i];
    for (size_t i = 0; i < count; i++)
        stack_counts_prefetch(&tally->counts, entries[i].stack);
    for (size_t i = 0; i < count; i++) {
        stack_counts_add(&tally->counts, &entries[i]);
        if (tally->first_numbers.count < tally->counts.entries.count)
            vector_push(&tally->first_numbers, numbers[i]);
    }
    return count;
}

size_t stack_tally_add(struct stack_tally *tally, const struct batch *batch, bool whole_stacks)
{
    size_t total = batch->items.count, whole = 0;
    for (size_t first = 0; first < total; first += STACK_GROUP_SIZE)
        whole += add_items(tally, batch, first, MIN(first + STACK_GROUP_SIZE, total), whole_stacks);
    return total - whole;
}
