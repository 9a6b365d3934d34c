#include "container/oci_states.h"

#include "base/clock.h"
#include "base/text.h"
#include "container/cgroup_path.h"

/* A container's folder comes first, and its file once the container is set up. */
static const uint64_t time_to_wait_for_file = 60 * NS_PER_SECOND;

/* runc stores a folder for each hierarchy, and the empty key stands for v2. */
static const char *cgroup_of_runc(const json_t *state)
{
    const json_t *folders = json_object_get(state, "cgroup_paths");
    const char *v1 = json_text(folders, "perf_event"), *v2 = json_text(folders, "");
    if (v1) {
        const char *mount = strstr(v1, "perf_event");
        return mount ? strchr(mount, '/') : NULL;
    }
    const char *path = v2 ? text_after_prefix(v2, "/sys/fs/cgroup") : NULL;
    /* Only a hybrid host has v1 beside it. */
    if (path && json_object_size(folders) > 1 && path_is_within(path, "/unified"))
        return path + strlen("/unified");
    return path;
}

static void state_load(struct oci_state *state, const struct runtime_folder *folder)
{
    AUTO_FREE char *runc_file = xasprintf("%s/state.json", state->id);
    AUTO_FREE char *crun_file = xasprintf("%s/status", state->id);
    struct file_stamp stamp = runtime_folder_stamp(folder, runc_file);
    bool is_runc = stamp.inode != 0;
    if (!is_runc)
        stamp = runtime_folder_stamp(folder, crun_file);
    if (!file_stamp_changed(&state->stamp, stamp))
        return;

    json_auto_t *json = runtime_folder_read_json(folder, is_runc ? runc_file : crun_file);
    const char *cgroup = is_runc ? cgroup_of_runc(json) : json_text(json, "cgroup-path");
    free(state->cgroup);
    state->cgroup = cgroup ? xasprintf("/%.4096s", cgroup + strspn(cgroup, "/")) : NULL;
    state->runtime = is_runc ? "runc" : "crun";
    state->written = stamp.time;
}

static bool has_id(const void *state, const void *id)
{
    return !strcmp(((const struct oci_state *)state)->id, id);
}

static void free_states(struct hash_set *set)
{
    hash_set_for_each(slot, set) {
        struct oci_state *state = slot->item;
        free(state->id);
        free(state->cgroup);
        free(state);
    }
    hash_set_free(set);
}

static void list_again(struct oci_states *states, const struct runtime_folder *folder,
                       bool named_only)
{
    CLEANUP(name_list_free) struct name_list ids = {0};
    runtime_folder_list(folder, "", &ids);
    struct hash_set old = states->by_id;
    states->by_id = (struct hash_set){0};
    vector_for_each(id, &ids.names) {
        if (named_only && is_container_id(*id))
            continue;
        uint64_t hash = hash_text(*id);
        struct oci_state *state = hash_set_find(&old, hash, has_id, *id);
        if (state) {
            hash_set_remove(&old, hash, state);
        } else {
            state = NEW(struct oci_state);
            state->id = xstrdup(*id);
        }
        hash_set_add(&states->by_id, hash, state);
        state_load(state, folder);
    }
    free_states(&old);
}

void oci_states_refresh(struct oci_states *states, const struct runtime_folder *folder,
                        bool named_only)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (file_stamp_changed(&states->stamp, runtime_folder_stamp(folder, ""))) {
        states->changed = now;
        list_again(states, folder, named_only);
    } else if (now - states->changed < time_to_wait_for_file) {
        hash_set_for_each(slot, &states->by_id)
            if (!((struct oci_state *)slot->item)->cgroup)
                state_load(slot->item, folder);
    }
}

const struct oci_state *oci_states_find(const struct oci_states *states, const char *cgroup)
{
    /* A container that was never deleted may have left the same path behind. */
    const struct oci_state *newest = NULL;
    hash_set_for_each(slot, &states->by_id) {
        const struct oci_state *state = slot->item;
        if (text_equal(state->cgroup, cgroup) && (!newest || state->written > newest->written))
            newest = state;
    }
    return newest;
}

void oci_states_free(struct oci_states *states)
{
    free_states(&states->by_id);
}
