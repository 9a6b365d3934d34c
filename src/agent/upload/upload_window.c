#include "agent/upload/upload_window.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"
#include "engine/read.h"

/* Pyroscope's limits, which hold for OTLP too. */
enum {
    MAX_PIECE_ENTRIES = 16000,
    MAX_DEPTH = 1000,
};

static const struct labels *labels_of(const struct upload_window *window, uint32_t entry)
{
    return &window->profile->labels.items[window->profile->entries.items[entry].labels];
}

/* Each owner is a series, however many cgroups it has, and so is each image that it ran. */
static bool is_own_series(const struct upload_window *window, const struct labels *labels)
{
    return labels->container || window->protocol->has_cgroup_series;
}

static int compare_series(const struct upload_window *window, uint32_t left, uint32_t right)
{
    const struct labels *first = labels_of(window, left);
    const struct labels *second = labels_of(window, right);
    if (first == second || first->event != second->event)
        return COMPARE(first->event, second->event);
    if (!is_own_series(window, first) || !is_own_series(window, second))
        return COMPARE(is_own_series(window, first), is_own_series(window, second));
    return owner_compare(first->owner, second->owner) ?: text_compare(first->image, second->image);
}

static uint64_t hash_series(const struct upload_window *window, const struct labels *labels)
{
    if (!is_own_series(window, labels))
        return 0;
    CLEANUP(buffer_free) struct buffer identity = {0};
    owner_put_identity(&identity, labels->owner);
    buffer_printf(&identity, "%" PRIu32 ":%s", labels->event, labels->image ?: "");
    return hash_bytes(identity.data, identity.size);
}

static int compare_entries(const void *left, const void *right, void *window)
{
    uint32_t first = *(const uint32_t *)left;
    uint32_t second = *(const uint32_t *)right;
    return compare_series(window, first, second) ?: COMPARE(first, second);
}

/* The receiver would cut off the leaf's end, and so blame the wrong function. */
static void cut_deep_stacks(struct profile *profile)
{
    vector_for_each(entry, &profile->entries) {
        struct profile_stack stack = profile_stack_of(profile, entry);
        if (stack.depth < MAX_DEPTH)
            continue;
        /* One frame is left for the mark of a truncated stack. */
        entry->stack =
            interner_add(&profile->stacks, stack.locations, (MAX_DEPTH - 1) * sizeof(uint32_t));
        vector_push(&profile->labels, profile->labels.items[entry->labels]);
        vector_last(&profile->labels).stack_end = STACK_TOO_MANY_FRAMES;
        entry->labels = (uint32_t)profile->labels.count - 1;
    }
}

static void find_series(struct upload_window *window)
{
    for (uint32_t entry = 0; entry < window->profile->entries.count; entry++)
        vector_push(&window->order, entry);
    vector_sort_with(&window->order, compare_entries, window);
    const uint32_t *order = window->order.items;
    for (uint32_t first = 0, end = 1; first < window->order.count; first = end++) {
        while (end < window->order.count && !compare_series(window, order[first], order[end]))
            end++;
        uint64_t hash = hash_series(window, labels_of(window, order[first]));
        vector_push(&window->series, (struct window_series){first, end, hash});
    }
}

struct error *upload_window_read(struct upload_window *window, const char *directory)
{
    AUTO_FREE char *path = xasprintf("%s/%s", directory, window->file.name);
    static const struct selection everything;
    const struct read_request request = {
        .paths = &(text_vector){(const char *[]){path}, 1},
        .threads = 1,
        .demangle = true,
        .losses_were_told = true,
        .symbols = &(struct symbol_options){.stored_only = true},
        .selection = &everything,
    };
    struct profile_detail detail = export_detail(true);
    detail.labels = window->protocol->labels;
    detail.offsets = false; /* receivers show functions and lines; addresses only add entries */
    TRY(read_profile(&request, &detail, &window->profile));
    cut_deep_stacks(window->profile);
    find_series(window);
    return NULL;
}

void upload_window_free(struct upload_window *window)
{
    cleanup_profile(&window->profile);
    vector_free(&window->order);
    vector_free(&window->series);
    *window = (struct upload_window){0};
}

const struct window_series *upload_window_series_at(const struct upload_window *window,
                                                    uint32_t entry)
{
    const struct window_series *series = window->series.items;
    return &series[COUNT_LEADING(i, window->series.count, series[i].end <= entry)];
}

static struct export_part longest_part(const struct upload_window *window, struct entry_span span,
                                       const struct window_series *series)
{
    const uint32_t *entries = window->order.items + span.first;
    struct export_part part = export_part_of(window->profile, labels_of(window, entries[0])->event);
    part.entries = entries;
    part.entry_count = MIN(MIN(span.end, series->end) - span.first, (uint32_t)MAX_PIECE_ENTRIES);
    part.counts_clock_samples = true;
    if (!part.start_time || profile_may_be_longer(window->profile)) {
        part.start_time = window->file.start;
        part.duration = window->file.end - window->file.start;
    }
    /* A receiver may take two profiles of one series and millisecond for copies. */
    part.start_time += part.duration / (series->end - series->first) * (span.first - series->first);
    return part;
}

struct upload_piece upload_window_cut(const struct upload_window *window, struct entry_span span,
                                      size_t max_size)
{
    const struct window_series *series = upload_window_series_at(window, span.first);
    struct export_part part = longest_part(window, span, series);
    CLEANUP(buffer_free) struct buffer plain = {0};
    for (;; plain.size = 0) {
        window->protocol->encode_piece(&part, &plain);
        if (plain.size <= max_size || part.entry_count == 1 || span.state == SPAN_IN_DOUBT)
            break;
        part.entry_count = part.entry_count * max_size / plain.size * 3 / 4 ?: 1;
    }
    span.end = span.first + (uint32_t)part.entry_count;
    struct upload_piece piece = {span, series->hash, part, plain.size};
    for (size_t i = 0; i < part.entry_count; i++)
        piece.samples += window->profile->entries.items[part.entries[i]].samples;
    return piece;
}
