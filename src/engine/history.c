#include "engine/history.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

/* Before the first window, in case that a sample precedes the start in its name. */
#define ORIGIN_MARGIN (3600 * NS_PER_SECOND)
#define SMALLEST_GAP (50 * NS_PER_MS)

static bool folder_has(const char *path, const char *name)
{
    AUTO_FREE char *file = xasprintf("%s/%s", path, name);
    return access(file, F_OK) == 0;
}

bool history_exists(const char *path)
{
    if (text_equal(path, "-") || !folder_has(path, "."))
        return false;
    if (folder_has(path, WINDOW_LOCK_NAME))
        return true;
    CLEANUP(vector_free) window_files windows = {0};
    error_free(window_folder_list(path, &windows));
    return windows.count;
}

static struct error *say_what_is_covered(const char *path, const window_files *windows,
                                         struct time_span span)
{
    uint64_t first = UINT64_MAX, last = 0, gap_start = 0, gap_end = UINT64_MAX;
    vector_for_each(window, windows) {
        first = MIN(first, window->start);
        last = MAX(last, window->end);
        if (window->end < span.since)
            gap_start = MAX(gap_start, window->end);
        else
            gap_end = MIN(gap_end, window->start);
    }
    struct error *error = error_new("%s has nothing from %s until %s", path,
                                    span.since ? time_format(span.since).text : "its start",
                                    span.until ? time_format(span.until).text : "now");
    if (!gap_start || gap_end == UINT64_MAX)
        return error_cure(error, "It covers %s to %s.", time_format(first).text,
                          time_format(last).text);
    return error_cure(error, "It covers %s to %s, but nothing was recorded from %s to %s.",
                      time_format(first).text, time_format(last).text, time_format(gap_start).text,
                      time_format(gap_end).text);
}

static bool may_have_samples_in(const struct window_file *window, struct time_span span)
{
    return window->end >= span.since && (!span.until || window->start < span.until);
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct time_span *)left)->since,
                   ((const struct time_span *)right)->since);
}

static void find_gaps(struct history *history)
{
    CLEANUP(vector_free) VECTOR(struct time_span) spans = {0};
    vector_for_each(window, &history->windows)
        vector_push(&spans, (struct time_span){window->start, window->end});
    vector_sort(&spans, compare_starts);
    uint64_t reached = 0;
    vector_for_each(span, &spans) {
        if (reached && span->since > reached + SMALLEST_GAP)
            vector_push(&history->gaps, (struct time_span){reached, span->since});
        reached = MAX(reached, span->until);
    }
}

struct error *history_open(struct history *history, const char *path, struct time_span span)
{
    *history = (struct history){.path = path, .origin = UINT64_MAX};
    CLEANUP(vector_free) window_files all = {0};
    TRY(window_folder_list(path, &all));
    if (!all.count)
        return error_new("%s is an agent's directory, but has no windows", path);
    vector_for_each(window, &all) {
        if (!may_have_samples_in(window, span))
            continue;
        vector_push(&history->windows, *window);
        history->origin = MIN(history->origin, window->start);
    }
    history->origin = history->origin > ORIGIN_MARGIN ? history->origin - ORIGIN_MARGIN : 1;
    find_gaps(history);
    return history->windows.count ? NULL : say_what_is_covered(path, &all, span);
}

void history_close(struct history *history)
{
    vector_free(&history->windows);
    vector_free(&history->gaps);
}

/* An open window gets another name when it ends. */
static struct reader *open_renamed(const struct history *history, uint64_t number)
{
    CLEANUP(vector_free) window_files windows = {0};
    error_free(window_folder_list(history->path, &windows));
    vector_for_each(window, &windows)
        if (window->number == number && !window->open)
            return history_open_window(history, window);
    return NULL;
}

struct reader *history_open_window(const struct history *history, const struct window_file *window)
{
    const char *separator = text_ends_with(history->path, "/") ? "" : "/";
    AUTO_FREE char *path = xasprintf("%s%s%s", history->path, separator, window->name);
    struct reader *reader = NULL;
    AUTO(error) *error = reader_open_growing(path, &reader);
    if (!error)
        return reader;
    if (error->errnum == ENOENT)
        return window->open ? open_renamed(history, window->number) : NULL;
    if (!window->open || error->errnum)
        log_warning("%s; that window is left out", error->message);
    return NULL;
}

uint64_t history_unrecorded(const struct history *history, uint64_t first, uint64_t last)
{
    uint64_t unrecorded = 0;
    vector_for_each(gap, &history->gaps) {
        uint64_t from = MAX(gap->since, history->origin + first);
        uint64_t to = MIN(gap->until, history->origin + last);
        unrecorded += from < to ? to - from : 0;
    }
    return MIN(unrecorded, last - first);
}
