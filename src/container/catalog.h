/*
 * The containers of this machine, from cgroup paths and the runtimes' own files. It asks no daemon.
 * One thread at a time may use a catalog.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "container/cgroup_path.h"

struct container_catalog;

/*
 * `host_root` is where the host's files are, or NULL to find out. `runtime_directories` may be
 * NULL. It fails only if one of those is not a folder.
 */
struct error *container_catalog_open(const char *host_root, const text_vector *runtime_directories,
                                     struct container_catalog **opened) MUST_CHECK;
void container_catalog_close(struct container_catalog *catalog);
DEFINE_AUTO(container_catalog, container_catalog_close)

/*
 * Fills an empty `container` with all that is known about the cgroup now, which may be nothing.
 * Returns whether that is final: a runtime writes its files some time after it makes the cgroup.
 */
bool container_catalog_find(struct container_catalog *catalog, const char *path,
                            struct container *container);

struct running_container {
    struct container container;
    char *cgroup;
    size_t pod_length; /* of the part of that path which is its pod's, or 0 */
};

typedef VECTOR(struct running_container) running_containers;

/* Appends the containers and services that have tasks, by pod and name. */
struct error *container_catalog_list(struct container_catalog *catalog, running_containers *running)
    MUST_CHECK;
void running_containers_free(running_containers *running);
