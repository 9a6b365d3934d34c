#include "module/held_files.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/id_map.h"
#include "base/vector.h"
#include "foreign/file_server.h"
#include "host/confined.h"
#include "host/descriptor_limit.h"
#include "module/detached_mount.h"
#include "module/mapped_file.h"
#include "module/module_name.h"

/* How long a file waits for a record that was drained and never applied. */
#define PROMISE_LIFETIME (30 * NS_PER_SECOND)
/* A file that was written this recently is being worked on, and may soon be overwritten. */
#define YOUNG_AGE (60 * NS_PER_SECOND)

enum {
    MAX_COPY_SIZE = 4 << 20,
    MAX_YOUNG_COPY_SIZE = 1 << 20,
    COST_OF_HOLDING = 1024, /* with its module, and without the three copies of its path */
};

struct held_files {
    struct task_roots *roots;
    struct foreseen_files *foreseen;
    uint64_t our_mount; /* of our root, which nobody can unmount */
    _Atomic uint64_t last_number;

    pthread_mutex_t lock; /* guards the three indexes, and the counts of their files */
    struct id_map by_number;
    struct hash_set by_inode;
    struct hash_set by_content;
};

struct held_files *held_files_new(void)
{
    struct file_marks root;
    struct held_files *files = NEW(struct held_files);
    files->roots = task_roots_new();
    files->foreseen = foreseen_files_new();
    files->our_mount = file_marks_read(AT_FDCWD, "/", &root) ? root.mount : 0;
    pthread_mutex_init(&files->lock, NULL);
    return files;
}

static void held_file_free(struct held_file *file)
{
    share_give_back(file->holder, RESOURCE_COPIES, file->copy >= 0 ? file->marks.size : 0);
    share_give_back(file->holder, RESOURCE_FILES, 1);
    share_release(file->holder);
    bill_release(file->bill);
    cleanup_descriptor(&file->copy);
    cleanup_descriptor(&file->original);
    free((char *)file->facts.path);
    free(file);
}

void held_files_free(struct held_files *files)
{
    id_map_for_each(slot, &files->by_number)
        held_file_free(slot->item);
    id_map_free(&files->by_number);
    hash_set_free(&files->by_inode);
    hash_set_free(&files->by_content);
    task_roots_free(files->roots);
    foreseen_files_free(files->foreseen);
    pthread_mutex_destroy(&files->lock);
    free(files);
}

struct task_roots *held_files_roots(struct held_files *files)
{
    return files->roots;
}

struct foreseen_files *held_files_foreseen(struct held_files *files)
{
    return files->foreseen;
}

uint64_t held_files_new_number(struct held_files *files)
{
    return ++files->last_number;
}

/* A file that cannot be read for now has not changed by that. */
static bool has_other_fingerprint(const struct held_file *file, uint64_t size)
{
    errno = 0;
    return file_fingerprint(file->original, size) != file->fingerprint && errno != ETIMEDOUT;
}

/* Renaming, deleting and touching change its times too, but not as a write does. */
static bool was_written(const struct held_file *file, const struct file_marks *now)
{
    return now->size != file->marks.size ||
           (now->modified != file->marks.modified && now->modified == now->changed &&
            now->modified != now->accessed) ||
           ((now->changed != file->marks.changed || !file->is_settled) &&
            has_other_fingerprint(file, now->size));
}

uint64_t held_file_overwritten_at(struct held_file *file)
{
    struct file_marks now;
    uint64_t time = clock_now(CLOCK_REALTIME);
    if (file->overwritten_at || file->original < 0 || !file_marks_read(file->original, "", &now))
        return file->overwritten_at;
    if (was_written(file, &now))
        file->overwritten_at = now.changed;
    else
        file->is_settled = time > file_time_at_most(now.changed);
    return file->overwritten_at;
}

/* Stricter than the above, since a wrong doubt here only costs a second capture. */
static bool is_untouched(const struct held_file *file)
{
    struct file_marks now;
    return !file->overwritten_at && file_marks_read(file->original, "", &now) &&
           now.modified == file->marks.modified && !was_written(file, &now);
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
           elf_image_has_code_in(&file->image, facts->file_offset, facts->size) &&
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
           held->image.start == file->image.start && !strcmp(held->facts.path, file->facts.path) &&
           (same_inode || path_is_runtime_copy(file->facts.path)) &&
           (held->copy >= 0 || is_untouched(held));
}

struct file_query {
    hash_match_fn *matches;
    const void *key;
    struct share *share;
};

/* One that turns newcomers away may stand before the second capture that was made for them. */
static bool matches_and_admits(const void *item, const void *key)
{
    const struct held_file *file = item;
    const struct file_query *query = key;
    return query->matches(file, query->key) && bill_add_payer(file->bill, query->share);
}

/* The number of a file that is held already, or 0. */
static uint64_t promise_known(struct held_files *files, const struct hash_set *index, uint64_t hash,
                              hash_match_fn *matches, const void *key, int32_t pid,
                              struct share *share)
{
    uint64_t number = 0;
    pthread_mutex_lock(&files->lock);
    struct held_file *file =
        hash_set_find(index, hash, matches_and_admits, &(struct file_query){matches, key, share});
    if (file) {
        file->promises++;
        file->last_used = clock_now(CLOCK_MONOTONIC);
        file->latest_pid = pid;
        number = file->number;
    }
    pthread_mutex_unlock(&files->lock);
    return number;
}

static void make_copy(struct held_file *file, uint64_t max_size)
{
    uint64_t size = file->marks.size;
    if (file->copy >= 0 || size > max_size || size > share_room(file->holder, RESOURCE_COPIES))
        return;
    AUTO_CLOSE int copy = foreign_copy(file->original, size);
    if (copy >= 0 && (file->is_settled || file_fingerprint(copy, size) == file->fingerprint) &&
        is_untouched(file)) {
        file->copy = take_descriptor(&copy);
        share_spend(file->holder, RESOURCE_COPIES, size);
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

static bool move_to_memory(struct held_file *file)
{
    make_copy(file, MAX_COPY_SIZE);
    if (file->copy < 0)
        return false;
    cleanup_descriptor(&file->original);
    file->pins_inode = false;
    return true;
}

/* Holds the file so that it keeps no mount busy, and so that no server can make us wait. */
static void hold_harmlessly(struct held_files *files, struct held_file *file, uint64_t task_mount)
{
    if (file_has_server(file->original) && move_to_memory(file))
        return;
    if (file->marks.changed + YOUNG_AGE > clock_now(CLOCK_REALTIME))
        make_copy(file, MAX_YOUNG_COPY_SIZE);
    /* The root of another mount namespace goes lazily, with its last task. */
    if (file->marks.mount == files->our_mount || path_is_runtime_copy(file->facts.path) ||
        move_to_mount(file, detached_mount_of(file->original)) || file->marks.mount == task_mount)
        return;
    if (!move_to_memory(file))
        move_to_mount(file, task_roots_detach_mount(files->roots, file->facts.pid, file->original));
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
                                       int32_t tid, struct share *share, uint64_t *number)
{
    uint64_t task_mount = task_roots_observe(files->roots, facts->pid, share);
    *number = promise_known(files, &files->by_inode, inode_hash(facts), inode_matches, facts,
                            facts->pid, share);
    if (*number)
        return UNKNOWN_NONE;

    struct mapped_file mapped;
    enum unknown_reason why_not = mapped_file_open(files->roots, facts, tid, &mapped);
    if (why_not && !foreseen_files_open(files->foreseen, facts, &mapped))
        return why_not;
    AUTO_CLOSE int descriptor = mapped.descriptor;
    bool is_settled = clock_now(CLOCK_REALTIME) > file_time_at_most(mapped.marks.changed);
    struct elf_image image;
    errno = 0;
    bool is_elf = elf_image_find(descriptor, facts->file_offset, facts->size, &image);
    if (errno == ETIMEDOUT)
        return UNKNOWN_SERVER_SILENT;
    if (!is_elf)
        return mapped.marks.size > facts->file_offset ? UNKNOWN_NOT_ELF : UNKNOWN_FILE_MISSED;
    struct held_file file = {
        .original = descriptor,
        .copy = -1,
        .marks = mapped.marks,
        .fingerprint = file_fingerprint(descriptor, mapped.marks.size),
        .facts = *facts,
        .image = image,
        .last_write = mapped.last_write,
        .pins_inode = mapped.match == INODE_SAME,
        .is_settled = is_settled,
    };
    if (!file.fingerprint)
        return errno == ETIMEDOUT ? UNKNOWN_SERVER_SILENT : UNKNOWN_FILE_UNREADABLE;
    if (!is_untouched(&file))
        return UNKNOWN_FILE_MISSED;
    file.content_hash = content_hash(&file);
    *number = promise_known(files, &files->by_content, file.content_hash, content_matches, &file,
                            facts->pid, share);
    if (*number)
        return UNKNOWN_NONE;
    AUTO(bill) *bill = bill_new(share);
    if (!bill_take(bill, COST_OF_HOLDING + 3 * strlen(facts->path), false))
        return UNKNOWN_OVER_SHARE;
    if (!share_take(share, RESOURCE_FILES, 1))
        return descriptor_limit_is_low() ? UNKNOWN_TOO_MANY_FILES : UNKNOWN_OVER_SHARE;

    file.bill = TAKE(bill);
    file.holder = share_hold(share);
    file.original = take_descriptor(&descriptor);
    hold_harmlessly(files, &file, task_mount);
    *number = promise_new(files, &file);
    return UNKNOWN_NONE;
}

uint64_t held_files_certain_since(struct held_files *files, uint64_t number)
{
    pthread_mutex_lock(&files->lock);
    const struct held_file *file = id_map_get(&files->by_number, number);
    /* A runtime's copy of itself is sealed. */
    uint64_t changed = file && !path_is_runtime_copy(file->facts.path) ? file->last_write : 0;
    pthread_mutex_unlock(&files->lock);
    return file_time_is_after(changed, 0) ? monotonic_time_of_wall(file_time_at_most(changed)) : 0;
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

struct elf_file *held_files_open_elf(struct held_files *files, uint64_t number)
{
    pthread_mutex_lock(&files->lock);
    const struct held_file *file = id_map_get(&files->by_number, number);
    int descriptor = file ? fcntl(held_file_descriptor(file), F_DUPFD_CLOEXEC, 0) : -1;
    AUTO(bill) *bill = file ? bill_hold(file->bill) : NULL;
    pthread_mutex_unlock(&files->lock);
    AUTO(elf_file) *elf = NULL;
    if (descriptor >= 0)
        error_free(elf_file_open(descriptor, &elf));
    return elf && elf_file_set_bill(elf, bill) ? TAKE(elf) : NULL;
}

void held_files_sweep(struct held_files *files, uint64_t now, uint64_t applied_until)
{
    CLEANUP(vector_free) VECTOR(struct held_file *) unused = {0};
    pthread_mutex_lock(&files->lock);
    id_map_for_each(slot, &files->by_number) {
        struct held_file *file = slot->item;
        bool forgotten = MIN(now, applied_until) >= file->last_used + PROMISE_LIFETIME;
        if (!file->claims && (!file->promises || forgotten))
            vector_push(&unused, file);
    }
    vector_for_each(file, &unused) {
        id_map_remove(&files->by_number, (*file)->number);
        hash_set_remove(&files->by_content, (*file)->content_hash, *file);
        hash_set_remove(&files->by_inode, inode_hash(&(*file)->facts), *file);
    }
    pthread_mutex_unlock(&files->lock);
    vector_for_each(file, &unused)
        held_file_free(*file);
    task_roots_sweep(files->roots, now);
}

int held_files_open_beside(struct held_files *files, const struct held_file *file, const char *path)
{
    int32_t pid = file->latest_pid;
    struct held_file other = {
        .copy = -1, .facts = {.path = path, .pid = pid}, .holder = file->holder};
    other.original = task_roots_open(files->roots, pid, ROOT_LIVING, path);
    if (other.original < 0)
        other.original = task_roots_open(files->roots, pid, ROOT_REMEMBERED, path);
    if (other.original < 0 || !file_marks_read(other.original, "", &other.marks))
        return other.original;

    hold_harmlessly(files, &other, task_roots_observe(files->roots, pid, file->holder));
    if (other.copy < 0)
        return other.original;
    /* The copy is the caller's now, and lasts about as long as the file that it serves. */
    share_give_back(file->holder, RESOURCE_COPIES, other.marks.size);
    bool keeps_copy = bill_take(file->bill, other.marks.size, other.original >= 0);
    cleanup_descriptor(keeps_copy ? &other.original : &other.copy);
    return keeps_copy ? other.copy : other.original;
}
