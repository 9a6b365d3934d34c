/* Which container, pod or service a cgroup belongs to. */
#pragma once

#include "base/compiler.h"

/* It owns its text. What is not known is NULL, and a zeroed one is no container. */
struct container {
    char *name;    /* the short id if there is no better one; a unit's for a plain service */
    char *id;      /* in full */
    char *runtime; /* "docker", "podman", "systemd" and so on */
    char *image;
    char *pod; /* its UID if there is no better name */
    char *pod_namespace;
};

/* Fills an empty one with what the path alone tells. False if it tells nothing. */
bool container_from_cgroup_path(const char *path, struct container *container);

/* By name, full id or id prefix; and by [NAMESPACE/]NAME. */
bool container_matches(const struct container *container, const char *selector);
bool container_matches_pod(const struct container *container, const char *selector);
/* The same without the id prefix, which should count only where no container matches this way. */
bool container_matches_exactly(const struct container *container, const char *selector);

/* Whether it is a plain systemd service. */
bool container_is_service(const struct container *container);

/* NAMESPACE/NAME, for the caller to free; or NULL. */
char *container_pod_label(const struct container *container) MUST_CHECK;

/* Replaces one field with a copy of `text`, unless that is NULL or empty. */
void container_set(char **field, const char *text);
/* Replaces each field that `known` has. */
void container_update(struct container *container, const struct container *known);
bool container_equal(const struct container *left, const struct container *right);

/* Leaves it zeroed. */
void container_clear(struct container *container);
