#include "agent/upload_window.h"

#include "base/clock.h"
#include "base/gzip.h"
#include "engine/read.h"

static const struct labels *labels_of(const struct upload_window *window, uint32_t entry)
{
    return &window->profile->labels.items[window->profile->entries.items[entry].labels];
}

/* 0 if the entries may share a request. */
static int compare_requests(const struct upload_window *window, uint32_t left, uint32_t right)
{
    const struct labels *first = labels_of(window, left);
    const struct labels *second = labels_of(window, right);
    if (first == second || first->event != second->event || !window->protocol->compare_series)
        return COMPARE(first->event, second->event);
    return window->protocol->compare_series(first, second);
}

static int compare_entries(const void *left, const void *right, void *window)
{
    uint32_t first = *(const uint32_t *)left;
    uint32_t second = *(const uint32_t *)right;
    return compare_requests(window, first, second) ?: COMPARE(first, second);
}

/* The receiver would cut off the leaf's end, and so blame the wrong function. */
static void cut_deep_stacks(struct profile *profile, uint32_t max_depth)
{
    vector_for_each(entry, &profile->entries) {
        struct profile_stack stack = profile_stack_of(profile, entry);
        if (stack.depth < max_depth)
            continue;
        /* One frame is left for the mark of a truncated stack. */
        entry->stack =
            interner_add(&profile->stacks, stack.locations, (max_depth - 1) * sizeof(uint32_t));
        vector_push(&profile->labels, profile->labels.items[entry->labels]);
        vector_last(&profile->labels).stack_end = STACK_TOO_MANY_FRAMES;
        entry->labels = (uint32_t)profile->labels.count - 1;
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
        .symbols = &(struct symbol_options){.stored_only = true},
        .selection = &everything,
    };
    struct profile_detail detail = export_detail(true);
    detail.labels = window->protocol->labels;
    detail.offsets = false; /* receivers show functions and lines; addresses only add entries */
    TRY(read_profile(&request, &detail, &window->profile));
    if (window->protocol->max_depth)
        cut_deep_stacks(window->profile, window->protocol->max_depth);

    for (uint32_t entry = 0; entry < window->profile->entries.count; entry++)
        vector_push(&window->order, entry);
    vector_sort_with(&window->order, compare_entries, window);
    return NULL;
}

void upload_window_free(struct upload_window *window)
{
    cleanup_profile(&window->profile);
    vector_free(&window->order);
}

static struct export_part longest_part(const struct upload_window *window,
                                       const struct upload_position *from)
{
    const uint32_t *entries = window->order.items + from->entries;
    size_t most = MIN(window->order.count - from->entries, window->protocol->max_entries);
    size_t count = 1;
    while (count < most && !compare_requests(window, entries[0], entries[count]))
        count++;
    /* A receiver may take two profiles of one series and millisecond for copies. */
    uint64_t duration = window->file.end - window->file.start;
    uint64_t delay = from->requests * NS_PER_MS % MAX(duration, 1);
    return (struct export_part){
        .profile = window->profile,
        .event = labels_of(window, entries[0])->event,
        .entries = entries,
        .entry_count = count,
        .by = FLAME_BY_NONE,
        .start_time = window->file.start + delay,
        .duration = duration - delay,
    };
}

void upload_window_encode(struct upload_window *window, const struct upload_position *from,
                          size_t max_size, struct upload_request *request)
{
    struct export_part part = longest_part(window, from);
    if (window->fitting)
        part.entry_count = MIN(part.entry_count, 2 * window->fitting);
    struct buffer plain = {0};
    for (;; window->fitting = part.entry_count /= 2) {
        plain.size = 0;
        window->protocol->encode(&part, &plain);
        if (plain.size <= max_size || part.entry_count == 1)
            break;
    }
    if (plain.size < max_size / 4)
        window->fitting = 0;
    *request = (struct upload_request){.part = part, .plain_size = plain.size};
    for (size_t i = 0; i < part.entry_count; i++)
        request->samples += window->profile->entries.items[part.entries[i]].samples;
    if (!window->protocol->gzip) {
        request->body = plain;
        return;
    }
    gzip_append(&request->body, plain.data, plain.size);
    buffer_free(&plain);
}

void upload_request_free(struct upload_request *request)
{
    buffer_free(&request->body);
}
