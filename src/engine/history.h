/* The windows of an agent's directory that a span of time needs. They are read as one recording. */
#pragma once

#include "base/time_parse.h"
#include "format/reader.h"
#include "format/window_folder.h"

struct history {
    const char *path;
    window_files windows; /* by number */
    VECTOR(struct time_span) gaps;
    /* Windows may be of several boots, so their times are shifted to count from this Unix time. */
    uint64_t origin;
};

/* Whether `path` is an agent's directory, even one without windows. */
bool history_exists(const char *path);

/* It fails, saying what the directory covers, if no window touches `span`. */
struct error *history_open(struct history *history, const char *path, struct time_span span)
    MUST_CHECK;
void history_close(struct history *history);

/* NULL if the window has been deleted or has not begun; or, with a warning, if it is unreadable. */
struct reader *history_open_window(const struct history *history, const struct window_file *window);

/* The part of the time from `first` to `last`, since the origin, that no window covers. */
uint64_t history_unrecorded(const struct history *history, uint64_t first, uint64_t last);
