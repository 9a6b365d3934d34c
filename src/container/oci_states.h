/* The state folder of runc or crun, which tells a container by its cgroup, whatever the path. */
#pragma once

#include "base/hash_set.h"
#include "container/runtime_folder.h"

struct oci_state {
    char *id;
    const char *runtime;
    char *cgroup; /* NULL until the runtime has written its file */
    struct file_stamp stamp;
    uint64_t written;
};

/* A zeroed one is empty. */
struct oci_states {
    struct hash_set by_id;
    struct file_stamp stamp; /* of the folder */
    uint64_t changed;        /* when that last changed */
};

/* With `named_only`, it passes over generated ids: their engines put those in the cgroup's path. */
void oci_states_refresh(struct oci_states *states, const struct runtime_folder *folder,
                        bool named_only);
/* It lasts until the next refresh. */
const struct oci_state *oci_states_find(const struct oci_states *states, const char *cgroup);
void oci_states_free(struct oci_states *states);
