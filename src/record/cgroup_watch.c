#include "record/cgroup_watch.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"

/* The whole stream waits this long for a runtime to name a container. */
#define LONGEST_WAIT (700 * NS_PER_MS)
#define JUDGE_INTERVAL (5 * NS_PER_MS)

struct known_cgroup {
    uint64_t id;
    char *path; /* NULL if it was gone before we looked */
    enum container_verdict verdict;
    uint64_t judged_at;
    uint64_t waiting_since;
    uint64_t samples_left_out; /* while it was undecided */
    bool fed;
    bool gone;
};

/* Takes over `path`. */
static struct known_cgroup *learn(struct cgroup_watch *watch, uint64_t id, char *path)
{
    struct known_cgroup *cgroup = id_map_get(&watch->known, id);
    if (!cgroup) {
        cgroup = NEW(struct known_cgroup);
        *cgroup = (struct known_cgroup){.id = id, .verdict = CONTAINER_UNDECIDED};
        id_map_put(&watch->known, id, cgroup);
    }
    free(cgroup->path);
    cgroup->path = path;
    return cgroup;
}

static void forget(struct known_cgroup *cgroup)
{
    free(cgroup->path);
    free(cgroup);
}

static void reconsider(struct cgroup_watch *watch, struct known_cgroup *cgroup)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (cgroup->judged_at && now - cgroup->judged_at < JUDGE_INTERVAL)
        return;
    cgroup->judged_at = now;
    if (cgroup->path)
        cgroup->verdict = target_judge_cgroup(watch->target, cgroup->path);
    else
        cgroup->verdict = watch->target->containers ? CONTAINER_NOT_CHOSEN : CONTAINER_CHOSEN;
    if (cgroup->verdict == CONTAINER_CHOSEN && cgroup->samples_left_out)
        log_warning("the first %" PRIu64 " samples of %s were left out, because its runtime was "
                    "slow to name it",
                    cgroup->samples_left_out, cgroup->path);
}

static enum container_verdict admit(struct cgroup_watch *watch, struct known_cgroup *cgroup)
{
    if (unlikely(cgroup->verdict == CONTAINER_UNDECIDED))
        reconsider(watch, cgroup);
    if (unlikely(cgroup->verdict == CONTAINER_CHOSEN && !cgroup->fed && cgroup->path)) {
        struct record_encoder encoder = feed_encoder(watch->feed, 0, 0);
        cgroup_record_encode(&encoder, &(struct cgroup_record){cgroup->id, cgroup->path});
        feed_add_made(watch->feed);
        cgroup->fed = true;
    }
    return cgroup->verdict;
}

static void learn_existing(void *context, uint64_t id, const char *path)
{
    cgroup_watch_created(context, &(struct cgroup_record){id, path}, false);
}

void cgroup_watch_begin(struct cgroup_watch *watch)
{
    const struct target *target = watch->target;
    if (target->kind != TARGET_CGROUPS)
        cgroupfs_walk(target->cgroupfs, "/", learn_existing, watch);
    vector_for_each(cgroup, &target->cgroups)
        cgroupfs_walk(target->cgroupfs, cgroup->path, learn_existing, watch);
    vector_for_each(thread, &target->threads) {
        if (thread->tid == thread->pid)
            cgroup_watch_judge_task(watch, thread->tid);
    }
}

void cgroup_watch_free(struct cgroup_watch *watch)
{
    id_map_for_each(slot, &watch->known)
        forget(slot->item);
    id_map_free(&watch->known);
}

void cgroup_watch_created(struct cgroup_watch *watch, const struct cgroup_record *created,
                          bool by_target)
{
    struct known_cgroup *cgroup = learn(watch, created->id, xstrdup(created->path));
    if (watch->feeds_all || by_target)
        admit(watch, cgroup);
}

enum container_verdict cgroup_watch_judge_sample(struct cgroup_watch *watch, uint64_t id)
{
    struct known_cgroup *cgroup = id_map_get(&watch->known, id);
    if (unlikely(!cgroup))
        cgroup = learn(watch, id, cgroupfs_path_of_id(watch->target->cgroupfs, id));
    enum container_verdict verdict = admit(watch, cgroup);
    if (likely(verdict != CONTAINER_UNDECIDED))
        return verdict;

    if (!cgroup->waiting_since)
        cgroup->waiting_since = cgroup->judged_at;
    /* The sample's own age counts too, so that the waits for several cgroups do not add up. */
    if (cgroup->judged_at < MIN(cgroup->waiting_since, watch->feed->time) + LONGEST_WAIT)
        return CONTAINER_UNDECIDED;
    cgroup->samples_left_out++;
    return CONTAINER_NOT_CHOSEN;
}

enum container_verdict cgroup_watch_judge_anyone(struct cgroup_watch *watch, uint64_t id)
{
    /* Those of the target have all been learnt, by the walk or as they were made. */
    bool known = id_map_get(&watch->known, id);
    return known ? cgroup_watch_judge_sample(watch, id) : CONTAINER_NOT_CHOSEN;
}

uint64_t cgroup_watch_find_task(struct cgroup_watch *watch, int tid)
{
    AUTO_FREE char *path = cgroupfs_path_of_task(watch->target->cgroupfs, tid);
    uint64_t id = path ? cgroupfs_id_of_path(watch->target->cgroupfs, path) : 0;
    if (id)
        learn(watch, id, TAKE(path));
    return id;
}

enum container_verdict cgroup_watch_judge_task(struct cgroup_watch *watch, int tid)
{
    uint64_t id = cgroup_watch_find_task(watch, tid);
    return id ? admit(watch, id_map_get(&watch->known, id)) : CONTAINER_UNDECIDED;
}

struct thread_listing {
    struct target *target;
    int_vector *tids;
};

static void list_if_chosen(void *context, UNUSED uint64_t id, const char *path)
{
    const struct thread_listing *listing = context;
    if (target_judge_cgroup(listing->target, path) == CONTAINER_CHOSEN)
        cgroupfs_list_threads(listing->target->cgroupfs, path, listing->tids);
}

void cgroup_watch_list_threads(struct cgroup_watch *watch, int_vector *tids)
{
    struct thread_listing listing = {watch->target, tids};
    vector_for_each(cgroup, &watch->target->cgroups)
        cgroupfs_walk(watch->target->cgroupfs, cgroup->path, list_if_chosen, &listing);
}

void cgroup_watch_sweep(struct cgroup_watch *watch)
{
    CLEANUP(vector_free) u64_vector removed = {0};
    id_map_for_each(slot, &watch->known) {
        struct known_cgroup *cgroup = slot->item;
        if (cgroup->gone)
            vector_push(&removed, cgroup->id);
        else
            cgroup->gone = !cgroup->path ||
                           cgroupfs_id_of_path(watch->target->cgroupfs, cgroup->path) != cgroup->id;
    }
    vector_for_each(id, &removed) {
        forget(id_map_remove(&watch->known, *id));
        vector_push(&watch->feed->batch.removed_cgroups, *id);
    }
}
