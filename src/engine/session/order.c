#include "engine/session/order.h"

enum {
    /* From here on, sorting by digits is quicker than merging. */
    MANY_RUNS = 16,
    MANY_ENTRIES = 512,
    NEAR_ENTRIES = 4,
    PREFETCH_ENTRIES = 8,
    DIGIT_BITS = 9,
    DIGIT_COUNT = 1 << DIGIT_BITS,
};

/* An interrupt puts a ring's records a little out of order. False if the last one is further out.
 */
static bool move_back(struct order *order)
{
    if (order->waiting.count - (order->runs ? order->sorted : 0) <= NEAR_ENTRIES)
        return false;
    struct order_entry *at = &vector_last(&order->waiting), late = *at;
    if (at[-NEAR_ENTRIES].time > late.time)
        return false;
    for (; at[-1].time > late.time; at--)
        *at = at[-1];
    *at = late;
    return true;
}

void order_add(struct order *order, const struct record *record, const struct event *event,
               uint64_t time)
{
    if (unlikely(time == 0 || time == UINT64_MAX)) {
        order->deliver(order->context, record, event, time);
        return;
    }
    order->latest = MAX(order->latest, time);
    chunk_hold(record->chunk);
    struct order_entry entry = {time, record->bytes, record->chunk, event};
    bool is_late = order->waiting.count && time < vector_last(&order->waiting).time;
    vector_push(&order->waiting, entry);
    if (unlikely(is_late) && !move_back(order))
        order->runs++;
    order->sorted += !order->runs;
}

static size_t end_of_run(const struct order_entry *entries, size_t start, size_t count)
{
    size_t end = MIN(start + 1, count);
    while (end < count && entries[end - 1].time <= entries[end].time)
        end++;
    return end;
}

static void merge_runs(const struct order_entry *from, struct order_entry *to, size_t start,
                       size_t middle, size_t end)
{
    for (size_t left = start, right = middle, out = start; out < end; out++) {
        bool take_left = right == end || (left < middle && from[left].time <= from[right].time);
        to[out] = from[take_left ? left++ : right++];
    }
}

/* It is stable, and leaves them in either array. */
static struct order_entry *sort_by_digits(struct order_entry *from, struct order_entry *to,
                                          size_t count)
{
    uint64_t earliest = UINT64_MAX, latest = 0;
    for (size_t i = 0; i < count; i++) {
        earliest = MIN(earliest, from[i].time);
        latest = MAX(latest, from[i].time);
    }
    for (unsigned shift = 0; shift < 64 && (latest - earliest) >> shift; shift += DIGIT_BITS) {
        size_t starts[DIGIT_COUNT + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[((from[i].time - earliest) >> shift) % DIGIT_COUNT + 1]++;
        for (size_t digit = 1; digit < DIGIT_COUNT; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[((from[i].time - earliest) >> shift) % DIGIT_COUNT]++] = from[i];
        struct order_entry *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

/* Each ring gives a sorted run, so merging those is quicker than a general sort, and stable. */
static void order_sort(struct order *order)
{
    size_t count = order->waiting.count;
    vector_reserve(&order->spare, count);
    if (order->runs >= MANY_RUNS && count - order->sorted >= MANY_ENTRIES) {
        struct order_entry *fresh = order->waiting.items + order->sorted;
        size_t fresh_count = count - order->sorted;
        memmove(fresh, sort_by_digits(fresh, order->spare.items, fresh_count),
                fresh_count * sizeof(*fresh));
    }
    while (end_of_run(order->waiting.items, 0, count) < count) {
        for (size_t start = 0, end; start < count; start = end) {
            size_t middle = end_of_run(order->waiting.items, start, count);
            end = end_of_run(order->waiting.items, middle, count);
            merge_runs(order->waiting.items, order->spare.items, start, middle, end);
        }
        __typeof__(order->waiting) merged = order->spare;
        order->spare = order->waiting;
        order->waiting = merged;
        order->waiting.count = count;
    }
    order->sorted = count;
    order->runs = 0;
}

void order_deliver_until(struct order *order, uint64_t time)
{
    if (order->runs)
        order_sort(order);
    size_t done = 0;
    for (; done < order->waiting.count && order->waiting.items[done].time <= time; done++) {
        const struct order_entry *entry = &order->waiting.items[done];
        if (done + 2 * PREFETCH_ENTRIES < order->waiting.count) {
            /* A sample has its stamp at the start, and its cgroup at the end. */
            struct record soon = record_at(entry[PREFETCH_ENTRIES].bytes, NULL);
            __builtin_prefetch(soon.bytes + soon.size - 1);
            memory_prefetch((uintptr_t)entry[2 * PREFETCH_ENTRIES].bytes, 2 * CACHE_LINE_SIZE);
        }
        struct record record = record_at(entry->bytes, entry->chunk);
        order->delivered = done + 1;
        order->deliver(order->context, &record, entry->event, entry->time);
        chunk_release(entry->chunk);
    }
    if (done)
        vector_remove_run(&order->waiting, 0, done);
    order->sorted -= done;
    order->delivered = 0;
}

void order_end_round(struct order *order)
{
    order_deliver_until(order, order->settled);
    order->settled = order->latest;
}

void order_free(struct order *order)
{
    vector_for_each(entry, &order->waiting)
        chunk_release(entry->chunk);
    vector_free(&order->waiting);
    vector_free(&order->spare);
}
