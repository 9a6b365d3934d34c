/* What the path of a cgroup tells about the container in it. */
#pragma once

#include <sys/types.h>

#include "container/container.h"

enum {
    CONTAINER_ID_LENGTH = 64,
    CONTAINER_SHORT_ID_LENGTH = 12,
};

/* The lengths are of leading parts of the path, and 0 where there is no such part. */
struct cgroup_path {
    struct container container; /* the innermost */
    size_t container_length;    /* its own cgroup; the rest of the path is inside it */
    size_t host_length;         /* the container that it runs in, as a pod does under kind */
    size_t pod_length;
    bool monitor; /* it holds a runtime's helper, such as conmon */
};

void cgroup_path_parse(const char *path, struct cgroup_path *parsed);
void cgroup_path_clear(struct cgroup_path *parsed);

/* The user to whom systemd hands that part of the tree, or 0. */
uid_t cgroup_path_user(const char *path);

/* Whether it is 64 lower-case hex digits. */
bool is_container_id(const char *text);
