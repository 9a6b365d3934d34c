#include "module/foreseen_files.h"

#include <fcntl.h>
#include <pthread.h>

#include "base/vector.h"
#include "foreign/file_server.h"
#include "host/confined.h"
#include "host/descriptor_limit.h"
#include "module/detached_mount.h"

enum {
    MOST_FILES = 256,
    LIMIT_SHARE = 8, /* of the files that may be held, these are one part in so many at most */
};

struct foreseen_file {
    struct module_facts facts; /* of its latest mapping, without the path */
    int located;
    uint64_t changed;
    uint64_t fingerprint; /* 0 if it has a server */
};

struct foreseen_files {
    pthread_mutex_t lock;
    VECTOR(struct foreseen_file) all;
};

struct foreseen_files *foreseen_files_new(void)
{
    struct foreseen_files *files = NEW(struct foreseen_files);
    pthread_mutex_init(&files->lock, NULL);
    return files;
}

void foreseen_files_free(struct foreseen_files *files)
{
    foreseen_files_sweep(files, UINT64_MAX);
    vector_free(&files->all);
    pthread_mutex_destroy(&files->lock);
    free(files);
}

static struct foreseen_file *find(struct foreseen_files *files, const struct module_facts *facts)
{
    vector_for_each(file, &files->all) {
        if (file->facts.inode == facts->inode && file->facts.generation == facts->generation &&
            file->facts.major == facts->major && file->facts.minor == facts->minor)
            return file;
    }
    return NULL;
}

static bool locate(const struct module_facts *facts, struct foreseen_file *file)
{
    AUTO_CLOSE int located = mapped_file_locate(facts->pid, facts);
    struct file_marks marks;
    if (located < 0 || !file_marks_read(located, "", &marks))
        return false;
    AUTO_CLOSE int opened = file_has_server(located) ? -1 : confined_reopen(located);
    int detached = detached_mount_of(located);
    *file = (struct foreseen_file){*facts, detached >= 0 ? detached : take_descriptor(&located),
                                   marks.changed,
                                   opened < 0 ? 0 : file_fingerprint(opened, marks.size)};
    file->facts.path = NULL;
    return true;
}

void foreseen_files_add(struct foreseen_files *files, const struct module_facts *facts)
{
    pthread_mutex_lock(&files->lock);
    struct foreseen_file *known = find(files, facts);
    if (known)
        known->facts.time = MAX(known->facts.time, facts->time);
    size_t count = files->all.count;
    pthread_mutex_unlock(&files->lock);
    if (known || count >= MIN((uint64_t)MOST_FILES, descriptor_limit_in_files() / LIMIT_SHARE))
        return;
    struct foreseen_file file;
    if (!locate(facts, &file))
        return;
    pthread_mutex_lock(&files->lock);
    vector_push(&files->all, file);
    pthread_mutex_unlock(&files->lock);
}

bool foreseen_files_open(struct foreseen_files *files, const struct module_facts *facts,
                         struct mapped_file *opened)
{
    pthread_mutex_lock(&files->lock);
    const struct foreseen_file *file = find(files, facts);
    int located = file ? fcntl(file->located, F_DUPFD_CLOEXEC, 0) : -1;
    struct foreseen_file then = file ? *file : (struct foreseen_file){0};
    pthread_mutex_unlock(&files->lock);
    if (!mapped_file_open_located(located, facts, opened))
        return false;
    /* Its deletion is a change too, and a write can leave its other times as they were. */
    opened->last_write = then.changed;
    if (opened->marks.changed == then.changed ||
        (then.fingerprint &&
         file_fingerprint(opened->descriptor, opened->marks.size) == then.fingerprint))
        return true;
    cleanup_descriptor(&opened->descriptor);
    return false;
}

void foreseen_files_sweep(struct foreseen_files *files, uint64_t time)
{
    /* Closing the last descriptor of a mount can take long. */
    CLEANUP(vector_free) int_vector unused = {0};
    pthread_mutex_lock(&files->lock);
    for (size_t index = files->all.count; index--;) {
        if (files->all.items[index].facts.time > time)
            continue;
        vector_push(&unused, files->all.items[index].located);
        vector_remove(&files->all, index);
    }
    pthread_mutex_unlock(&files->lock);
    vector_for_each(descriptor, &unused)
        cleanup_descriptor(descriptor);
}
