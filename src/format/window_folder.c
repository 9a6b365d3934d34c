#include "format/window_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    LISTING_ATTEMPTS = 5
};

/* A file's time lags by a tick, and a window's first samples were taken before it was made. */
#define OPEN_WINDOW_MARGIN (200 * NS_PER_MS)

struct window_file window_file_make(uint64_t number, uint64_t start, uint64_t end, bool open)
{
    struct window_file window = {
        .number = number, .start = start - start % NS_PER_MS, .open = open};
    uint64_t length = end > window.start ? (end - window.start + NS_PER_MS - 1) / NS_PER_MS : 0;
    window.end = window.start + length * NS_PER_MS;

    time_t seconds = (time_t)(start / NS_PER_SECOND);
    struct tm utc;
    char date[20], ending[24] = "open";
    strftime(date, sizeof(date), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &utc));
    if (!open)
        snprintf(ending, sizeof(ending), "%" PRIu64 "ms", length);
    snprintf(window.name, sizeof(window.name), "cgperf-%08" PRIu64 "-%s.%03uZ-%s.data", number,
             date, (unsigned)(start / NS_PER_MS % 1000), ending);
    return window;
}

bool window_file_parse(const char *name, struct window_file *window)
{
    const char *digits = text_after_prefix(name, "cgperf-");
    if (!digits)
        return false;
    char *rest;
    uint64_t number = strtoull(digits, &rest, 10);
    struct tm utc = {0};
    const char *fraction = strptime(rest, "-%Y%m%dT%H%M%S.", &utc);
    if (!fraction)
        return false;
    uint64_t start = (uint64_t)timegm(&utc) * NS_PER_SECOND;
    start += strtoull(fraction, &rest, 10) * NS_PER_MS;
    const char *ending = text_after_prefix(rest, "Z-");
    if (!ending)
        return false;
    *window = window_file_make(number, start, start + strtoull(ending, NULL, 10) * NS_PER_MS,
                               text_starts_with(ending, "open"));
    return text_equal(window->name, name);
}

static uint64_t change_time(int folder, const char *name)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return 0;
    return (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec;
}

static void list_once(DIR *folder, window_files *windows)
{
    windows->count = 0;
    rewinddir(folder);
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct window_file window;
        if (entry->d_type == DT_DIR || !window_file_parse(entry->d_name, &window))
            continue;
        if (window.open) {
            uint64_t changed = change_time(dirfd(folder), window.name);
            window.end = MAX(window.start, changed) + OPEN_WINDOW_MARGIN;
            window.start -= MIN(window.start, OPEN_WINDOW_MARGIN);
        }
        vector_push(windows, window);
    }
}

static int compare_windows(const void *left, const void *right)
{
    const struct window_file *first = left, *second = right;
    return COMPARE(first->number, second->number) ?: strcmp(first->name, second->name);
}

struct error *window_folder_list(const char *path, window_files *windows)
{
    DIR *folder = opendir(path);
    if (!folder)
        return error_errno(errno, "cannot list %s", path);
    /* A window that is renamed meanwhile may be listed twice, or not at all. */
    for (int attempt = 0; attempt < LISTING_ATTEMPTS; attempt++) {
        uint64_t before = change_time(dirfd(folder), ".");
        list_once(folder, windows);
        if (change_time(dirfd(folder), ".") == before)
            break;
    }
    closedir(folder);
    vector_sort(windows, compare_windows);
    return NULL;
}
