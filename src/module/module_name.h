/* The names by which modules are shown, which are perf's but for the container runtime's. */
#pragma once

#include "module/module.h"

/*
 * For the caller to free. `listed_as` is the module's path in perf's build-id table, or NULL.
 * `ours` says that cgperf made the recording.
 */
char *module_shown_path(const struct module_facts *facts, const char *listed_as,
                        bool ours) NEVER_NULL;

/* The kernel's name for it, "snd_pcm" for "/lib/../snd-pcm.ko.xz"; the caller frees it. */
char *kernel_module_name(const char *path) NEVER_NULL;

/* runc and crun start a container from a copy of themselves that has no proper path. */
bool path_is_runtime_copy(const char *path);
