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

/* Samples on their way into the tally. Each step is taken for all, so that cache misses overlap. */
struct sample_group {
    size_t count;
    struct profile_entry entries[STACK_GROUP_SIZE];
    uint64_t numbers[STACK_GROUP_SIZE];
    struct leaf {
        const struct task_view *task;
        uint64_t time;
        uint64_t ip;
        uint32_t mode;
    } leaves[STACK_GROUP_SIZE];
};

static void add_sample_to_group(struct stack_tally *tally, struct sample_group *group,
                                const struct work_item *item, uint64_t number, bool whole_stacks)
{
    struct sample sample;
    if (unlikely(!work_item_decode(item, &sample)))
        return;
    enum stack_end end;
    if (whole_stacks) {
        end = add_stack_to_group(tally, item, &sample);
    } else {
        end = stack_reader_stored_end(&tally->reader, item, &sample);
        uint32_t mode = sample.misc & ADDRESS_MODE_MASK;
        group->leaves[group->count] = (struct leaf){item->task, sample.stamp.time, sample.ip, mode};
        __builtin_prefetch(
            frame_index_slot(&tally->reader.index, sample.ip, address_cache_key(item->task, mode)));
    }
    group->numbers[group->count] = number;
    group->entries[group->count++] =
        (struct profile_entry){item->label * STACK_END_COUNT + end, 0, 1, sample.period};
}

static void number_leaves(struct stack_tally *tally, const struct sample_group *group,
                          uint32_t *stacks)
{
    for (size_t i = 0; i < group->count; i++) {
        const struct leaf *leaf = &group->leaves[i];
        stacks[i] =
            frame_index_locate(&tally->reader.index, leaf->task, leaf->time, leaf->ip, leaf->mode);
    }
    for (size_t i = 0; i < group->count; i++)
        stacks[i] = leaf_stack(tally, stacks[i]);
}

static void count_group(struct stack_tally *tally, struct sample_group *group, bool whole_stacks)
{
    uint32_t stacks[STACK_GROUP_SIZE] = {0};
    if (whole_stacks)
        stack_counts_intern_group(&tally->counts, &tally->group, stacks);
    else
        number_leaves(tally, group, stacks);
    for (size_t i = 0; i < group->count; i++) {
        group->entries[i].stack = stacks[i];
        stack_counts_prefetch(&tally->counts, stacks[i]);
    }
    for (size_t i = 0; i < group->count; i++) {
        stack_counts_add(&tally->counts, &group->entries[i]);
        if (tally->first_numbers.count < tally->counts.entries.count)
            vector_push(&tally->first_numbers, group->numbers[i]);
    }
}

size_t stack_tally_add(struct stack_tally *tally, const struct batch *batch, bool whole_stacks)
{
    size_t total = batch->items.count, counted = 0;
    struct sample_group group;
    for (size_t next = 0; next < total; counted += group.count) {
        for (group.count = 0; next < total && group.count < STACK_GROUP_SIZE; next++)
            add_sample_to_group(tally, &group, batch_item_ahead(batch, next),
                                batch->first_number + next, whole_stacks);
        count_group(tally, &group, whole_stacks);
    }
    return total - counted;
}
