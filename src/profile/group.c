/*
 * A row is a class of labels and a class of code. Taking one class of labels at a time lets a plain
 * array lead from code to row, so that no frame needs a hash lookup.
 */
#include "profile/group.h"

#define NONE UINT32_MAX

struct code_slot {
    uint32_t row;        /* stale if it is of an earlier class of labels */
    uint32_t last_entry; /* that was counted for the row */
};

/* Numbers the labels, or the locations, so that those with equal values get equal numbers. */
static uint32_t *classify(const struct grouping *grouping, bool labels, uint32_t *class_count)
{
    const struct profile *profile = grouping->profile;
    const struct group_request *request = &grouping->request;
    size_t count = labels ? profile->labels.count : profile->locations.count;
    uint32_t *classes = xcalloc(count, sizeof(*classes));
    CLEANUP(interner_free) struct interner seen = {0};
    for (uint32_t at = 0; at < count; at++) {
        struct key_value values[SORT_KEY_COUNT];
        size_t used = 0;
        for (size_t i = 0; i < request->keys.count; i++) {
            enum sort_key key = request->keys.items[i];
            if ((sort_key_traits(key)->labels != 0) == labels)
                values[used++] = key_value_of(profile, key, request->style, at, at);
        }
        classes[at] = used ? interner_add(&seen, values, used * sizeof(*values)) : 0;
    }
    *class_count = MAX(interner_count(&seen), 1);
    return classes;
}

/* Links the event's entries into a list for each class of labels, and returns the lists' heads. */
static uint32_t *link_by_labels(const struct grouping *grouping, uint32_t *next,
                                uint32_t *class_count)
{
    const struct profile *profile = grouping->profile;
    AUTO_FREE uint32_t *classes = classify(grouping, true, class_count);
    uint32_t *heads = xreallocarray(NULL, *class_count, sizeof(*heads));
    memset(heads, 0xff, *class_count * sizeof(*heads));
    for (uint32_t entry = (uint32_t)profile->entries.count; entry-- > 0;) {
        uint32_t labels = profile->entries.items[entry].labels;
        if (profile->labels.items[labels].event == grouping->request.event) {
            next[entry] = heads[classes[labels]];
            heads[classes[labels]] = entry;
        }
    }
    return heads;
}

static void count_entry(struct grouping *grouping, struct code_slot *slots, size_t first_row,
                        uint32_t index)
{
    const struct profile_entry *entry = &grouping->profile->entries.items[index];
    struct profile_stack stack = profile_stack_of(grouping->profile, entry);
    uint32_t depth = grouping->request.children ? stack.depth : 1;
    for (uint32_t level = 0; level < depth; level++) {
        uint32_t location = stack.locations[level];
        struct code_slot *slot = &slots[grouping->code_classes[location]];
        if (slot->last_entry == index) {
            if (grouping->request.keep_entries) {
                struct row_entry *kept = &vector_last(&grouping->rows.items[slot->row].entries);
                kept->depth = MAX(kept->depth, level + 1);
            }
            continue;
        }
        slot->last_entry = index;
        if (slot->row == NONE || slot->row < first_row) {
            slot->row = (uint32_t)grouping->rows.count;
            vector_push(&grouping->rows,
                        (struct group_row){.labels = entry->labels, .location = location});
        }
        struct group_row *row = &grouping->rows.items[slot->row];
        weight_add(&row->total, weight_of_entry(entry));
        if (level == 0)
            weight_add(&row->self, weight_of_entry(entry));
        if (grouping->request.keep_entries)
            vector_push(&row->entries, (struct row_entry){index, level ? level + 1 : stack.depth});
    }
}

static int compare_rows(const void *left_row, const void *right_row, void *context)
{
    const struct grouping *grouping = context;
    const struct group_row *left = left_row;
    const struct group_row *right = right_row;
    int order = weight_compare_heaviest_first(left->total, right->total);
    for (size_t i = 0; !order && i < grouping->request.keys.count; i++) {
        enum sort_key key = grouping->request.keys.items[i];
        struct key_value left_value = group_row_value(grouping, left, key);
        struct key_value right_value = group_row_value(grouping, right, key);
        order = key_value_compare(&left_value, &right_value);
    }
    return order;
}

void grouping_build(struct grouping *grouping, const struct profile *profile,
                    const struct group_request *request)
{
    *grouping = (struct grouping){.profile = profile, .request = *request};
    uint32_t code_count;
    grouping->code_classes = classify(grouping, false, &code_count);
    AUTO_FREE struct code_slot *slots = xreallocarray(NULL, code_count, sizeof(*slots));
    memset(slots, 0xff, code_count * sizeof(*slots));

    uint32_t list_count;
    AUTO_FREE uint32_t *next = xcalloc(profile->entries.count, sizeof(*next));
    AUTO_FREE uint32_t *heads = link_by_labels(grouping, next, &list_count);
    for (uint32_t list = 0; list < list_count; list++) {
        size_t first_row = grouping->rows.count;
        for (uint32_t entry = heads[list]; entry != NONE; entry = next[entry])
            count_entry(grouping, slots, first_row, entry);
    }
    vector_sort_with(&grouping->rows, compare_rows, grouping);
}

void grouping_free(struct grouping *grouping)
{
    vector_for_each(row, &grouping->rows)
        vector_free(&row->entries);
    vector_free(&grouping->rows);
    free(TAKE(grouping->code_classes));
}

size_t grouping_count_at_least(const struct grouping *grouping, double percent)
{
    uint64_t whole = grouping->profile->events.items[grouping->request.event].period;
    size_t count = 0;
    while (count < grouping->rows.count &&
           percent_of(grouping->rows.items[count].total.period, whole) >= percent)
        count++;
    return count;
}
