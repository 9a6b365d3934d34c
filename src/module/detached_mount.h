/* An open file keeps its mount busy, unless it was opened through a mount of its own. */
#pragma once

#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * An O_PATH descriptor for the same file or folder, on a new mount that is attached nowhere. It is
 * -1 without CAP_SYS_ADMIN, and for a mount of another namespace.
 */
static inline int detached_mount_of(int descriptor)
{
    return (int)syscall(SYS_open_tree, descriptor, "",
                        OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
}
