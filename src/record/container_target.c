#include "record/container_target.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/id_map.h"
#include "base/text.h"
#include "container/catalog.h"

enum {
    MAX_NAMES_SHOWN = 20,
    MAX_DOUBTS = 4096,
};

/* How long a runtime may take to name a cgroup that it has made. */
static const uint64_t patience = 5 * NS_PER_SECOND;

struct container_target {
    struct container_catalog *catalog;
    text_vector containers; /* an id prefix is replaced by the whole id */
    text_vector pods;
    text_vector cgroups;
    struct arena storage;
    struct id_map doubts; /* by the hash of a path, when it was first asked about */
    struct arena doubt_storage;
};

DEFINE_AUTO(container_target, container_target_close)

static bool matches_any(const text_vector *selectors, const struct container *container,
                        bool (*matches)(const struct container *, const char *))
{
    for (size_t i = 0; i < selectors->count; i++)
        if (matches(container, selectors->items[i]))
            return true;
    return !selectors->count;
}

static bool is_chosen(const struct container_target *target, const struct container *container)
{
    return matches_any(&target->containers, container, container_matches_exactly) &&
           matches_any(&target->pods, container, container_matches_pod);
}

static struct error *error_no_match(const running_containers *running, bool pod,
                                    const char *selector)
{
    CLEANUP(arena_free) struct arena storage = {0};
    CLEANUP(vector_free) text_vector names = {0};
    for (size_t i = 0; i < running->count; i++) {
        const struct container *container = &running->items[i].container;
        AUTO_FREE char *label = container_pod_label(container);
        const char *name = pod ? label : container->name;
        if (name && !container_is_service(container) &&
            !(names.count && !strcmp(vector_last(&names), name)))
            vector_push(&names, arena_copy_text(&storage, name));
    }
    const char *kind = pod ? "pod" : "container";
    struct error *error = error_new("no running %s matches '%s'", kind, selector);
    AUTO_FREE char *list = text_join(&names, ", ", MAX_NAMES_SHOWN);
    const char *hint = geteuid() != 0 ? "The runtimes' files usually need root."
                                      : "If its runtime's files were moved, give --runtime-dir.";
    return names.count ? error_cure(error, "These are running: %s. %s", list, hint)
                       : error_cure(error, "No %s was found at all. %s", kind, hint);
}

static struct error *add_container(struct container_target *target,
                                   const running_containers *running, const char *selector)
{
    const char *id = NULL;
    bool ambiguous = false;
    for (size_t i = 0; i < running->count; i++) {
        const struct container *container = &running->items[i].container;
        if (container_matches_exactly(container, selector)) {
            vector_push(&target->containers, arena_copy_text(&target->storage, selector));
            return NULL;
        }
        if (container_matches(container, selector)) {
            ambiguous |= id && strcmp(id, container->id) != 0;
            id = container->id;
        }
    }
    if (!id)
        return error_no_match(running, false, selector);
    if (ambiguous)
        return error_cure(
            error_new("several containers have an id that starts with '%s'", selector),
            "Give more of the id, or a name: see `cgperf list containers`.");
    vector_push(&target->containers, arena_copy_text(&target->storage, id));
    return NULL;
}

static struct error *add_pod(struct container_target *target, const running_containers *running,
                             const char *selector)
{
    for (size_t i = 0; i < running->count; i++) {
        if (container_matches_pod(&running->items[i].container, selector)) {
            vector_push(&target->pods, arena_copy_text(&target->storage, selector));
            return NULL;
        }
    }
    return error_no_match(running, true, selector);
}

/* A restart makes a new cgroup beside the container's, or beside its pod's. */
static void watch_around(struct container_target *target, const struct running_container *entry)
{
    size_t length = entry->pod_length ? entry->pod_length : strlen(entry->cgroup);
    const char *slash = memrchr(entry->cgroup, '/', length);
    const char *parent = arena_copy(&target->storage, entry->cgroup,
                                    MAX((size_t)(slash - entry->cgroup), (size_t)1));
    size_t kept = 0;
    vector_for_each(watched, &target->cgroups)
        if (path_is_within(parent, *watched))
            return;
    vector_for_each(watched, &target->cgroups)
        if (!path_is_within(*watched, parent))
            target->cgroups.items[kept++] = *watched;
    target->cgroups.count = kept;
    vector_push(&target->cgroups, parent);
}

struct error *container_target_open(const struct container_target_options *options,
                                    UNUSED const struct cgroupfs *cgroupfs,
                                    struct container_target **opened)
{
    AUTO(container_target) *target = NEW(struct container_target);
    TRY(container_catalog_open(options->host_root, options->runtime_directories, &target->catalog));
    CLEANUP(running_containers_free) running_containers running = {0};
    TRY(container_catalog_list(target->catalog, &running));
    for (size_t i = 0; options->containers && i < options->containers->count; i++)
        TRY(add_container(target, &running, options->containers->items[i]));
    for (size_t i = 0; options->pods && i < options->pods->count; i++)
        TRY(add_pod(target, &running, options->pods->items[i]));

    vector_for_each(entry, &running)
        if (is_chosen(target, &entry->container))
            watch_around(target, entry);
    if (!target->cgroups.count)
        return error_cure(error_new("none of those containers is in one of those pods"),
                          "See `cgperf list containers`.");
    *opened = TAKE(target);
    return NULL;
}

static void forget_doubts(struct container_target *target)
{
    id_map_free(&target->doubts);
    arena_free(&target->doubt_storage);
}

void container_target_close(struct container_target *target)
{
    if (!target)
        return;
    cleanup_container_catalog(&target->catalog);
    vector_free(&target->containers);
    vector_free(&target->pods);
    vector_free(&target->cgroups);
    arena_free(&target->storage);
    forget_doubts(target);
    free(target);
}

const text_vector *container_target_cgroups(const struct container_target *target)
{
    return &target->cgroups;
}

static bool is_worth_waiting_for(struct container_target *target, const char *path)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC), hash = hash_text(path);
    uint64_t *first_asked = id_map_get(&target->doubts, hash);
    if (!first_asked) {
        if (id_map_count(&target->doubts) == MAX_DOUBTS)
            forget_doubts(target);
        id_map_put(&target->doubts, hash, arena_copy(&target->doubt_storage, &now, sizeof(now)));
        return true;
    }
    if (now - *first_asked < patience)
        return true;
    id_map_remove(&target->doubts, hash);
    return false;
}

enum container_verdict container_target_judge(struct container_target *target, const char *path)
{
    CLEANUP(container_clear) struct container container = {0};
    bool final = container_catalog_find(target->catalog, path, &container);
    bool chosen = is_chosen(target, &container);
    if (!chosen && !final)
        return is_worth_waiting_for(target, path) ? CONTAINER_UNDECIDED : CONTAINER_NOT_CHOSEN;
    /* runc gives a restarted container the same path. */
    id_map_remove(&target->doubts, hash_text(path));
    return chosen ? CONTAINER_CHOSEN : CONTAINER_NOT_CHOSEN;
}
