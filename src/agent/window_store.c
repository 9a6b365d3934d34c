#include "agent/window_store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

#define PATIENCE_WITH_KEEPER (3 * NS_PER_SECOND)

enum {
    BLOCK_SIZE = 4096,
    SPARE_SPACE = 64 << 10,
    UNSYNCED_WINDOWS = 4,
    SMALLEST_RECORDING = 104, /* its header */
};

static struct error *make_directory(const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    for (char *slash = copy; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (slash[1 + strspn(slash + 1, "/")])
            mkdir(copy, 0755);
        *slash = '/';
    }
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        return error_errno(errno, "cannot make the directory %s", path);
    return NULL;
}

/* The lock's file holds the last number, which so outlives the windows. */
static void note_last_number(const struct window_store *store)
{
    char line[32];
    int length = snprintf(line, sizeof(line), "%020" PRIu64 "\n", store->last_number);
    UNUSED ssize_t ignored = pwrite(store->lock, line, (size_t)length, 0);
}

static struct error *take_lock(struct window_store *store)
{
    store->lock =
        openat(store->folder, WINDOW_LOCK_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (store->lock < 0)
        return error_errno(errno, "cannot write in %s", store->path);
    /* The directory too, since whoever empties it deletes the file. */
    if (flock(store->lock, LOCK_EX | LOCK_NB) != 0 ||
        (flock(store->folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK))
        return errno == EWOULDBLOCK
                   ? error_cure(
                         error_new("another agent is already recording into %s", store->path),
                         "Stop it, or give this one another --dir.")
                   : error_errno(errno, "cannot lock %s/" WINDOW_LOCK_NAME, store->path);
    char line[32] = "";
    if (pread(store->lock, line, sizeof(line) - 1, 0) > 0)
        store->last_number = strtoull(line, NULL, 10);
    return NULL;
}

/* 0 unless it is an ordinary file. */
static uint64_t size_of(const struct window_store *store, const struct window_file *window)
{
    struct stat status;
    bool found = fstatat(store->folder, window->name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    return found && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
}

/* Windows may overlap a little, and that time counts once. */
static uint64_t time_added_by(const struct window_store *store, const struct window_file *window)
{
    uint64_t reached = store->windows.count ? vector_last(&store->windows).file.end : 0;
    bool overlaps = reached > window->start && reached <= window->end;
    return window->end - (overlaps ? reached : window->start);
}

static void remember(struct window_store *store, const struct window_file *window,
                     uint64_t finished_at)
{
    uint64_t size = align_up(size_of(store, window), BLOCK_SIZE);
    if (!size)
        return;
    uint64_t length = time_added_by(store, window);
    vector_push(&store->windows, (struct stored_window){*window, size, length, finished_at});
    store->size += size;
    store->length += length;
}

static void delete_file(struct window_store *store, const struct window_file *window)
{
    if (unlinkat(store->folder, window->name, 0) != 0 && errno != ENOENT)
        problem_report(&store->cannot_delete,
                       error_errno(errno, "cannot delete %s/%s", store->path, window->name));
}

static void delete_oldest(struct window_store *store)
{
    const struct stored_window *oldest = store->windows.items;
    delete_file(store, &oldest->file);
    store->size -= oldest->size;
    store->length -= oldest->length;
    store->deleted++;
    vector_remove(&store->windows, 0);
}

static void delete_what_is_too_old(struct window_store *store)
{
    while (store->windows.count &&
           store->length - store->windows.items[0].length >= store->retention.keep)
        delete_oldest(store);
}

/* In a tiny directory one round may be most of it, and is not worth all of the history. */
static bool is_too_large(const struct window_store *store)
{
    uint64_t most = store->retention.max_size;
    return store->windows.count &&
           store->size + MIN(store->open_size, most / 2) > most + store->backlog;
}

static void call_keeper(struct window_store *store)
{
    store->keeper_is_called = store->keeper_has_work = store->has_keeper;
    pthread_cond_broadcast(&store->changed);
}

void window_store_call_keeper(struct window_store *store)
{
    pthread_mutex_lock(&store->mutex);
    call_keeper(store);
    pthread_mutex_unlock(&store->mutex);
}

bool window_store_wait(struct window_store *store, uint64_t deadline)
{
    struct timespec until = timespec_of(deadline);
    return pthread_cond_clockwait(&store->changed, &store->mutex, CLOCK_MONOTONIC, &until) == 0;
}

void window_store_rest(struct window_store *store)
{
    if (store->keeper_is_called)
        return;
    store->keeper_has_work = false;
    store->backlog = 0;
    pthread_cond_broadcast(&store->changed);
    while (!store->keeper_is_called)
        pthread_cond_wait(&store->changed, &store->mutex);
}

struct merge_plan window_store_plan(const struct window_store *store, uint64_t oldest_waiting)
{
    return merge_plan_make(&(struct merge_situation){
        .windows = &store->windows,
        .used = store->size + store->open_size,
        .max_size = MIN(store->retention.max_size, store->room),
        .keep = store->retention.keep,
        .oldest_waiting = oldest_waiting,
        .now = clock_now(CLOCK_MONOTONIC),
    });
}

struct stored_window *window_store_find(struct window_store *store, uint64_t number)
{
    vector_for_each(window, &store->windows)
        if (window->file.number == number)
            return window;
    return NULL;
}

void window_store_replace(struct window_store *store, const struct window_file *merged,
                          size_t count, bool ends_run)
{
    struct stored_window *first = window_store_find(store, merged->number);
    struct stored_window made = {
        .file = *merged,
        .size = align_up(size_of(store, merged), BLOCK_SIZE),
        .finished_at = first->finished_at ?: 1,
        .is_synced = true,
        .ends_run = ends_run || first[count - 1].ends_run,
    };
    for (size_t i = 0; i < count; i++) {
        made.length += first[i].length;
        store->size -= first[i].size;
    }
    store->size += made.size;
    store->backlog = store->size > store->retention.max_size ? store->backlog : 0;
    *first = made;
    vector_remove_run(&store->windows, (size_t)(first - store->windows.items) + 1, count - 1);
}

struct window_file window_store_finish(struct window_store *store, const struct window_file *window,
                                       uint64_t start, uint64_t end)
{
    struct window_file finished = window_file_make(window->number, start, end, false);
    if (renameat(store->folder, window->name, store->folder, finished.name) != 0) {
        problem_report(&store->cannot_rename,
                       error_errno(errno, "cannot rename %s/%s", store->path, window->name));
        memcpy(finished.name, window->name, sizeof(finished.name));
    }
    pthread_mutex_lock(&store->mutex);
    remember(store, &finished, clock_now(CLOCK_MONOTONIC));
    store->open_size = 0;
    delete_what_is_too_old(store);
    call_keeper(store);
    pthread_mutex_unlock(&store->mutex);
    return finished;
}

static void recover(struct window_store *store, const struct window_file *window)
{
    if (size_of(store, window) < SMALLEST_RECORDING) {
        delete_file(store, window);
        return;
    }
    log_note("the last agent did not finish %s; what it had written is kept", window->name);
    window_store_finish(store, window, window->start,
                        MIN(window->end, window->start + LONGEST_WINDOW));
}

struct error *window_store_open(struct window_store *store, const char *path,
                                struct retention retention)
{
    *store = (struct window_store){
        .path = path,
        .retention = retention,
        .folder = -1,
        .lock = -1,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .room = UINT64_MAX,
    };
    TRY(make_directory(path));
    store->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->folder < 0)
        return error_errno(errno, "cannot open the directory %s", path);
    TRY(take_lock(store));

    CLEANUP(vector_free) window_files found = {0};
    CLEANUP(vector_free) window_files replaced = {0};
    TRY(window_folder_survey(path, &found, &replaced));
    /* The last agent was stopped in a merge. What replaces them must outlast a loss of power. */
    if (replaced.count && fsync(store->folder) != 0)
        return error_errno(errno, "cannot sync %s", path);
    vector_for_each(window, &replaced)
        delete_file(store, window);
    unlinkat(store->folder, WINDOW_DRAFT_NAME, 0);
    vector_for_each(window, &found) {
        store->last_number = MAX(store->last_number, window->last);
        if (window->open)
            recover(store, window);
        else
            remember(store, window, 0);
    }
    delete_what_is_too_old(store);
    /* A killed agent may not have synced its last few. */
    for (size_t i = 0; i + UNSYNCED_WINDOWS < store->windows.count; i++)
        store->windows.items[i].is_synced = true;
    store->backlog = store->size > retention.max_size ? store->size : 0;
    return NULL;
}

void window_store_close(struct window_store *store)
{
    if (!store->path)
        return;
    cleanup_descriptor(&store->lock);
    cleanup_descriptor(&store->folder);
    vector_free(&store->windows);
}

struct error *window_store_create(struct window_store *store, uint64_t start,
                                  struct window_file *window, int *descriptor)
{
    *window = window_file_make(store->last_number + 1, start, start, true);
    *descriptor =
        openat(store->folder, window->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (*descriptor < 0)
        return error_errno(errno, "cannot make a window in %s", store->path);
    store->last_number++;
    note_last_number(store);
    return NULL;
}

void window_store_discard(struct window_store *store, const struct window_file *window)
{
    delete_file(store, window);
    store->last_number--;
    note_last_number(store);
}

static uint64_t free_space(const struct window_store *store)
{
    struct statvfs disk;
    if (fstatvfs(store->folder, &disk) != 0 || !disk.f_blocks)
        return UINT64_MAX;
    return disk.f_files && !disk.f_favail ? 0 : (uint64_t)disk.f_bavail * disk.f_frsize;
}

static void stay_within_max_size(struct window_store *store)
{
    if (!is_too_large(store))
        return;
    call_keeper(store);
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + PATIENCE_WITH_KEEPER;
    while (is_too_large(store) && store->keeper_has_work && window_store_wait(store, deadline))
        continue;
    while (is_too_large(store))
        delete_oldest(store);
}

static void stay_within_disk(struct window_store *store, uint64_t wanted, uint64_t available)
{
    /* Thinning never goes on and on to make way for whatever else is filling the disk. */
    store->largest_size = MAX(store->largest_size, store->size);
    uint64_t spare = available > SPARE_SPACE ? available - SPARE_SPACE : 0;
    store->room = MAX(store->size + MIN(spare, UINT64_MAX / 2), store->largest_size);
    if (available >= wanted) {
        if (available / 2 > wanted + store->least_size)
            store->least_size = 0;
        return;
    }
    /* Whatever else is filling the disk would take all that we gave up, so we keep half. */
    store->least_size = store->least_size ?: store->size / 2;
    while (available < wanted && store->windows.count > 1 &&
           store->size - store->windows.items[0].size >= store->least_size) {
        available += store->windows.items[0].size;
        delete_oldest(store);
        problem_report(&store->short_of_space,
                       error_new("the disk of %s is full, so the oldest windows are deleted early",
                                 store->path));
    }
}

void window_store_make_room(struct window_store *store, uint64_t size, uint64_t more)
{
    uint64_t available = free_space(store);
    pthread_mutex_lock(&store->mutex);
    store->open_size = align_up(size + more, BLOCK_SIZE);
    stay_within_max_size(store);
    stay_within_disk(store, more + SPARE_SPACE, available);
    pthread_mutex_unlock(&store->mutex);
}
