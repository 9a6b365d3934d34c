/* The names of the kubelet's log files, which are the same under every runtime. None is opened. */
#pragma once

#include "container/container.h"
#include "container/runtime_folder.h"

/* `logs` is /var/log. This gives the container's name and its pod's, by its id. */
bool kubelet_logs_find_container(const struct runtime_folder *logs, struct container *container);
/* Replaces the pod's UID with its name and namespace. */
bool kubelet_logs_find_pod(const struct runtime_folder *logs, struct container *container);
