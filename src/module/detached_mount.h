/* An open file keeps its mount busy, unless it was opened through a mount of its own. */
#pragma once

#include "base/compiler.h"

/*
 * An O_PATH descriptor for the same file or folder, on a new mount that is attached nowhere. It is
 * -1 without CAP_SYS_ADMIN, and for a mount of another namespace.
 */
int detached_mount_of(int descriptor) MUST_CHECK;

/* The same for a mount in the namespace of a living task. It costs a thread. */
int detached_mount_in_task(int descriptor, int pid) MUST_CHECK;
