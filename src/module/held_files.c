#include "module/held_files.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>

#include "base/clock.h"
#include "base/id_map.h"
#include "base/vector.h"
#include "host/confined.h"
#include "host/file_server.h"
#include "module/detached_mount.h"
#include "module/mapped_file.h"
#include "module/module_name.h"

/* How long a file waits for a record that was drained and never applied. */
#define PROMISE_LIFETIME (30 * NS_PER_SECOND)
/* A file that was written this recently is being worked on, and may soon be overwritten. */
#define YOUNG_AGE (60 * NS_PER_SECOND)

enum {
    MAX_FILES = 16384,
    MAX_COPY_SIZE = 4 << 20,
    MAX_YOUNG_COPY_SIZE = 1 << 20,
    MAX_COPIED_BYTES = 16 << 20,
};

struct held_files {
    struct task_roots *roots;
    uint64_t our_mount; /* of our root, which nobody can unmount */
    size_t max_files;
    _Atomic uint64_t last_number;
    _Atomic uint64_t copied_bytes;

    pthread_mutex_t lock; /* guards the three indexes, and the counts of their files */
    struct id_map by_number;
    struct hash_set by_inode;
    struct hash_set by_content;
};

struct held_files *held_files_new(void)
{
    struct rlimit limit = {.rlim_cur = 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct file_marks root;

    struct held_files *files = NEW(struct held_files);
    /* A file that is sampled is opened again, and so is its debug file. */
    files->max_files = MIN(limit.rlim_cur / 3, (rlim_t)MAX_FILES);
    files->roots = task_roots_new(files->max_files / 4);
    files->our_mount = file_marks_read(AT_FDCWD, "/", &root) ? root.mount : 0;
    pthread_mutex_init(&files->lock, NULL);
    return files;
}

static void held_file_free(struct held_files *files, struct held_file *file)
{
    if (file->copy >= 0)
        files->copied_bytes -= file->marks.size;
    cleanup_descriptor(&file->copy);
    cleanup_descriptor(&file->original);
    free((char *)file->facts.path);
    free(file);
}

void held_files_free(struct held_files *files)
{
    id_map_for_each(slot, &files->by_number)
        held_file_free(files, slot->item);
    id_map_free(&files->by_number);
    hash_set_free(&files->by_inode);
    hash_set_free(&files->by_content);
    task_roots_free(files->roots);
    pthread_mutex_destroy(&files->lock);
    free(files);
}

struct task_roots *held_files_roots(struct held_files *files)
{
    return files->roots;
}

uint64_t held_files_new_number(struct held_files *files)
{
    return ++files->last_number;
}

uint64_t held_file_overwritten_at(const struct held_file *file)
{
    struct file_marks now;
    if (file->original < 0 || !file_marks_read(file->original, "", &now))
        return 0;
    /* Renaming, deleting and touching change its times too. */
    bool same = now.size == file->marks.size &&
                (now.changed == file->marks.changed ||
                 file_fingerprint(file->original, now.size) == file->fingerprint);
    return same ? 0 : now.changed;
}

/* Stricter than the above, since a wrong doubt here only costs a second capture. */
static bool is_untouched(const struct held_file *file)
{
    struct file_marks now;
    return file_marks_read(file->original, "", &now) && now.modified == file->marks.modified &&
           (now.changed == file->marks.changed || !held_file_overwritten_at(file));
}

static uint64_t inode_hash(const struct module_facts *facts)
{
    return hash_pair(facts->inode, (uint64_t)facts->major << 32 | facts->minor);
}

/* No other file can have the numbers of one that is open, but one may have had them before. */
static bool inode_matches(const void *item, const void *key)
{
    const struct held_file *file = item;
    const struct module_facts *held = &file->facts;
    const struct module_facts *facts = key;
    return held->inode == facts->inode && held->major == facts->major &&
           held->minor == facts->minor && !strcmp(held->path, facts->path) &&
           (!held->generation || !facts->generation || held->generation == facts->generation) &&
           !file_changed_after_mapping(&file->marks, facts) && is_untouched(file);
}

/* Containers of one image see one file through many overlays, and share its names. */
static uint64_t content_hash(const struct held_file *file)
{
    const struct file_marks *marks = &file->marks;
    uint64_t hash = hash_pair(file->fingerprint, marks->size);
    if (path_is_runtime_copy(file->facts.path))
        return hash;
    hash = hash_pair(hash, file_is_on_overlay(file->original) ? 0 : marks->device);
    return hash_pair(hash_pair(hash, marks->inode), marks->changed);
}

static bool content_matches(const void *item, const void *key)
{
    const struct held_file *held = item;
    const struct held_file *file = key;
    bool same_inode = held->marks.inode == file->marks.inode &&
                      held->marks.changed == file->marks.changed &&
                      held->marks.modified == file->marks.modified;
    return held->fingerprint == file->fingerprint && held->marks.size == file->marks.size &&
           !strcmp(held->facts.path, file->facts.path) &&
           (same_inode || path_is_runtime_copy(file->facts.path)) &&
           (held->copy >= 0 || is_untouched(held));
}

/* The number of a file that is held already, or 0. */
static uint64_t promise_known(struct held_files *files, const struct hash_set *index, uint64_t hash,
                              hash_match_fn *matches, const void *key, int32_t pid)
{
    uint64_t number = 0;
    pthread_mutex_lock(&files->lock);
    struct held_file *file = hash_set_find(index, hash, matches, key);
    if (file) {
        file->promises++;
        file->last_used = clock_now(CLOCK_MONOTONIC);
        file->latest_pid = pid;
        number = file->number;
    }
    pthread_mutex_unlock(&files->lock);
    return number;
}

static void make_copy(struct held_files *files, struct held_file *file, uint64_t max_size)
{
    uint64_t size = file->marks.size;
    if (file->copy >= 0 || size > max_size || files->copied_bytes + size > MAX_COPIED_BYTES)
        return;
    AUTO_CLOSE int copy = memfd_create("cgperf-copy", MFD_CLOEXEC);
    if (copy >= 0 && sendfile(copy, file->original, &(off_t){0}, size) == (ssize_t)size &&
        is_untouched(file)) {
        file->copy = take_descriptor(&copy);
        files->copied_bytes += size;
    }
}

/* Takes over the descriptor of the mount, which may be -1. */
static bool move_to_mount(struct held_file *file, int detached_mount)
{
    AUTO_CLOSE int mount = detached_mount;
    int detached = mount < 0 ? -1 : confined_reopen(mount);
    if (detached < 0)
        return false;
    cleanup_descriptor(&file->original);
    file->original = detached;
    return true;
}

static bool move_to_memory(struct held_files *files, struct held_file *file)
{
    make_copy(files, file, MAX_COPY_SIZE);
    if (file->copy < 0)
        return false;
    cleanup_descriptor(&file->original);
    file->pins_inode = false;
    return true;
}

/* Holds the file so that it keeps no mount busy, and so that no server can make us wait. */
static void hold_harmlessly(struct held_files *files, struct held_file *file, uint64_t task_mount)
{
    if (file_has_server(file->original) && move_to_memory(files, file))
        return;
    if (file->marks.changed + YOUNG_AGE > clock_now(CLOCK_REALTIME))
        make_copy(files, file, MAX_YOUNG_COPY_SIZE);
    /* The root of another mount namespace goes lazily, with its last task. */
    if (file->marks.mount == files->our_mount || path_is_runtime_copy(file->facts.path) ||
        move_to_mount(file, detached_mount_of(file->original)) || file->marks.mount == task_mount)
        return;
    if (!move_to_memory(files, file))
        move_to_mount(file, task_roots_detach_mount(files->roots, file->facts.pid, file->original));
}

static bool has_room(struct held_files *files)
{
    pthread_mutex_lock(&files->lock);
    bool room = id_map_count(&files->by_number) < files->max_files;
    pthread_mutex_unlock(&files->lock);
    return room;
}

static uint64_t promise_new(struct held_files *files, const struct held_file *captured)
{
    struct held_file *file = xmemdup(captured, sizeof(*captured));
    uint64_t number = file->number = held_files_new_number(files);
    file->facts.path = xstrdup(file->facts.path);
    file->promises = 1;
    file->last_used = clock_now(CLOCK_MONOTONIC);
    file->latest_pid = file->facts.pid;

    pthread_mutex_lock(&files->lock);
    id_map_put(&files->by_number, number, file);
    hash_set_add(&files->by_content, file->content_hash, file);
    if (file->pins_inode)
        hash_set_add(&files->by_inode, inode_hash(&file->facts), file);
    pthread_mutex_unlock(&files->lock);
    return number;
}

enum unknown_reason held_files_capture(struct held_files *files, const struct module_facts *facts,
                                       int32_t tid, uint64_t *number)
{
    uint64_t task_mount = task_roots_observe(files->roots, facts->pid);
    *number =
        promise_known(files, &files->by_inode, inode_hash(facts), inode_matches, facts, facts->pid);
    if (*number)
        return UNKNOWN_NONE;

    struct mapped_file mapped;
    enum unknown_reason why_not = mapped_file_open(files->roots, facts, tid, &mapped);
    if (why_not)
        return why_not;
    AUTO_CLOSE int descriptor = mapped.descriptor;
    struct held_file file = {
        .original = descriptor,
        .copy = -1,
        .marks = mapped.marks,
        .fingerprint = file_fingerprint(descriptor, mapped.marks.size),
        .facts = *facts,
        .pins_inode = mapped.match == INODE_SAME,
    };
    if (!file.fingerprint)
        return UNKNOWN_FILE_UNREADABLE;
    file.content_hash = content_hash(&file);
    *number = promise_known(files, &files->by_content, file.content_hash, content_matches, &file,
                            facts->pid);
    if (*number)
        return UNKNOWN_NONE;
    if (!has_room(files))
        return UNKNOWN_TOO_MANY_FILES;

    file.original = take_descriptor(&descriptor);
    hold_harmlessly(files, &file, task_mount);
    *number = promise_new(files, &file);
    return UNKNOWN_NONE;
}

struct held_file *held_files_claim(struct held_files *files, uint64_t number)
{
    pthread_mutex_lock(&files->lock);
    struct held_file *file = id_map_get(&files->by_number, number);
    if (file) {
        file->promises -= file->promises > 0;
        file->claims++;
    }
    pthread_mutex_unlock(&files->lock);
    return file;
}

void held_files_release(struct held_files *files, struct held_file *file)
{
    pthread_mutex_lock(&files->lock);
    file->claims--;
    pthread_mutex_unlock(&files->lock);
}

void held_files_sweep(struct held_files *files, uint64_t now)
{
    CLEANUP(vector_free) VECTOR(struct held_file *) unused = {0};
    pthread_mutex_lock(&files->lock);
    id_map_for_each(slot, &files->by_number) {
        struct held_file *file = slot->item;
        if (!file->claims && (!file->promises || now >= file->last_used + PROMISE_LIFETIME))
            vector_push(&unused, file);
    }
    vector_for_each(file, &unused) {
        id_map_remove(&files->by_number, (*file)->number);
        hash_set_remove(&files->by_content, (*file)->content_hash, *file);
        hash_set_remove(&files->by_inode, inode_hash(&(*file)->facts), *file);
    }
    pthread_mutex_unlock(&files->lock);
    vector_for_each(file, &unused)
        held_file_free(files, *file);
    task_roots_sweep(files->roots, now);
}

int held_files_open_beside(struct held_files *files, const struct held_file *file, const char *path)
{
    int32_t pid = file->latest_pid;
    struct held_file other = {.copy = -1, .facts = {.path = path, .pid = pid}};
    other.original = task_roots_open(files->roots, pid, ROOT_LIVING, path);
    if (other.original < 0)
        other.original = task_roots_open(files->roots, pid, ROOT_REMEMBERED, path);
    if (other.original < 0 || !file_marks_read(other.original, "", &other.marks))
        return other.original;

    hold_harmlessly(files, &other, task_roots_observe(files->roots, pid));
    if (other.copy < 0)
        return other.original;
    files->copied_bytes -= other.marks.size; /* it is the caller's now */
    cleanup_descriptor(&other.original);
    return other.copy;
}
