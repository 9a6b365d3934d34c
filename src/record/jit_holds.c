#include "record/jit_holds.h"

#include <pthread.h>

enum {
    /* A hold takes two descriptors, or four with a jitdump file. */
    MAX_UNCLAIMED = 128,
    MAX_HOLDS = 512,
};

struct jit_hold {
    struct jit_writer writer;
    struct jit_file *files[JIT_SOURCE_COUNT];
    uint64_t since;
    uint64_t until; /* UINT64_MAX while the program runs */
    bool claimed;
    bool gone; /* it was at the last sweep */
};

struct jit_holds {
    pthread_mutex_t lock;
    VECTOR(struct jit_hold *) all;
    size_t unclaimed;
};

struct jit_holds *jit_holds_new(void)
{
    struct jit_holds *holds = NEW(struct jit_holds);
    pthread_mutex_init(&holds->lock, NULL);
    return holds;
}

static void remove_at(struct jit_holds *holds, size_t index)
{
    struct jit_hold *hold = holds->all.items[index];
    holds->all.items[index] = holds->all.items[--holds->all.count];
    holds->unclaimed -= !hold->claimed;
    for (size_t source = 0; source < JIT_SOURCE_COUNT; source++)
        jit_file_release(hold->files[source]);
    free(hold);
}

void jit_holds_free(struct jit_holds *holds)
{
    while (holds->all.count)
        remove_at(holds, 0);
    vector_free(&holds->all);
    pthread_mutex_destroy(&holds->lock);
    free(holds);
}

/* The first hold on `pid` whose program had not ended before `time`. */
static struct jit_hold *find(const struct jit_holds *holds, int pid, uint64_t time)
{
    struct jit_hold *found = NULL;
    for (size_t i = 0; i < holds->all.count; i++) {
        struct jit_hold *hold = holds->all.items[i];
        if (hold->writer.pid == pid && hold->until >= time &&
            (!found || hold->until < found->until))
            found = hold;
    }
    return found;
}

/* A time of 0 means now. */
static struct jit_hold *take_hold(struct jit_holds *holds, int pid, uint64_t time)
{
    struct jit_writer writer;
    if (holds->all.count >= MAX_HOLDS || !jit_writer_read(pid, &writer) ||
        (time && writer.started > time))
        return NULL;
    /* After an exec, what the program before it wrote is as stale as another process's. */
    vector_for_each(earlier, &holds->all)
        if ((*earlier)->writer.pid == pid && (*earlier)->until != UINT64_MAX)
            writer.started = MAX(writer.started, (*earlier)->until);
    struct jit_file *map = jit_file_hold_perf_map(&writer);
    struct jit_hold *hold = NEW(struct jit_hold);
    *hold = (struct jit_hold){writer, {[JIT_SOURCE_PERF_MAP] = map}, time, .until = UINT64_MAX};
    vector_push(&holds->all, hold);
    holds->unclaimed++;
    return hold;
}

static void add_jitdump(struct jit_hold *hold, const char *path)
{
    if (hold && path && !hold->files[JIT_SOURCE_JITDUMP] && hold->until == UINT64_MAX)
        hold->files[JIT_SOURCE_JITDUMP] = jit_file_hold(&hold->writer, path);
}

void jit_holds_note_code(struct jit_holds *holds, int pid, uint64_t time, const char *jitdump)
{
    pthread_mutex_lock(&holds->lock);
    struct jit_hold *hold = find(holds, pid, time ? time : UINT64_MAX);
    if (!hold && holds->unclaimed < MAX_UNCLAIMED)
        hold = take_hold(holds, pid, time);
    add_jitdump(hold, jitdump);
    pthread_mutex_unlock(&holds->lock);
}

void jit_holds_note_fork(struct jit_holds *holds, int parent_pid, int pid, uint64_t time)
{
    pthread_mutex_lock(&holds->lock);
    if (find(holds, parent_pid, time) && !find(holds, pid, time) &&
        holds->unclaimed < MAX_UNCLAIMED)
        take_hold(holds, pid, time);
    pthread_mutex_unlock(&holds->lock);
}

void jit_holds_note_end(struct jit_holds *holds, int pid, uint64_t time)
{
    pthread_mutex_lock(&holds->lock);
    struct jit_hold *hold = find(holds, pid, UINT64_MAX);
    if (hold && hold->since < time) {
        hold->until = time;
        for (size_t source = 0; source < JIT_SOURCE_COUNT; source++)
            jit_file_freeze(hold->files[source]);
    }
    pthread_mutex_unlock(&holds->lock);
}

struct jit_hold *jit_holds_claim(struct jit_holds *holds, int pid, uint64_t time,
                                 const char *jitdump)
{
    pthread_mutex_lock(&holds->lock);
    struct jit_hold *hold = find(holds, pid, time);
    if (!hold)
        hold = take_hold(holds, pid, time);
    if (hold && (hold->claimed || hold->writer.started > time))
        hold = NULL;
    if (hold) {
        hold->claimed = true;
        holds->unclaimed--;
        add_jitdump(hold, jitdump);
    }
    pthread_mutex_unlock(&holds->lock);
    return hold;
}

void jit_holds_release(struct jit_holds *holds, struct jit_hold *hold)
{
    pthread_mutex_lock(&holds->lock);
    for (size_t i = holds->all.count; i-- > 0;)
        if (holds->all.items[i] == hold)
            remove_at(holds, i);
    pthread_mutex_unlock(&holds->lock);
}

void jit_holds_drop(struct jit_holds *holds, int pid, uint64_t time)
{
    pthread_mutex_lock(&holds->lock);
    for (size_t i = holds->all.count; i-- > 0;) {
        const struct jit_hold *hold = holds->all.items[i];
        if (!hold->claimed && hold->writer.pid == pid && hold->since < time)
            remove_at(holds, i);
    }
    pthread_mutex_unlock(&holds->lock);
}

void jit_holds_sweep(struct jit_holds *holds)
{
    /* One at a time, so that the thread that drains the rings never waits for all of them. */
    for (size_t i = MAX_HOLDS; i-- > 0;) {
        pthread_mutex_lock(&holds->lock);
        struct jit_hold *hold = i < holds->all.count ? holds->all.items[i] : NULL;
        if (hold && !hold->claimed) {
            if (hold->gone)
                remove_at(holds, i);
            else
                hold->gone = !jit_writer_count_threads(&hold->writer);
        }
        pthread_mutex_unlock(&holds->lock);
    }
}

const struct jit_writer *jit_hold_writer(const struct jit_hold *hold)
{
    return &hold->writer;
}

struct jit_file_view jit_holds_view(struct jit_holds *holds, struct jit_hold *hold,
                                    enum jit_source source)
{
    pthread_mutex_lock(&holds->lock);
    struct jit_file_view view = jit_file_view(hold->files[source]);
    pthread_mutex_unlock(&holds->lock);
    return view;
}

void jit_holds_resume(struct jit_holds *holds, struct jit_hold *hold)
{
    pthread_mutex_lock(&holds->lock);
    hold->until = UINT64_MAX;
    for (size_t source = 0; source < JIT_SOURCE_COUNT; source++)
        jit_file_thaw(hold->files[source]);
    pthread_mutex_unlock(&holds->lock);
}
