/* Which container, pod or service a cgroup belongs to. */
#pragma once

#include "base/compiler.h"

/* It owns its text. What is not known is NULL, and a zeroed one is no container. */
struct container {
    char *name;    /* the short id if there is no better one; a unit's for a plain service */
    char *id;      /* in full */
    char *runtime; /* "docker", "podman", "systemd" and so on */
    char *image;
    char *pod;
    char *pod_namespace;
};

/* Fills in what the path alone tells. False if it tells nothing. */
bool container_from_cgroup_path(const char *path, struct container *container);

/* By name, full id or id prefix; and by [NAMESPACE/]NAME. */
bool container_matches(const struct container *container, const char *selector);
bool container_matches_pod(const struct container *container, const char *selector);

/* Leaves it zeroed. */
void container_clear(struct container *container);
