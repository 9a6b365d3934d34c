#include "module/detached_mount.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

struct visit {
    int namespace;
    int descriptor;
    int detached;
};

int detached_mount_of(int descriptor)
{
    return (int)syscall(SYS_open_tree, descriptor, "",
                        OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
}

/* The thread ends in the other namespace, and looks up no path there. */
static void *visit_namespace(void *argument)
{
    struct visit *visit = argument;
    if (unshare(CLONE_FS) == 0 && setns(visit->namespace, CLONE_NEWNS) == 0)
        visit->detached = detached_mount_of(visit->descriptor);
    return NULL;
}

int detached_mount_in_task(int descriptor, int pid)
{
    char link[32];
    snprintf(link, sizeof(link), "/proc/%d/ns/mnt", pid);
    AUTO_CLOSE int namespace = open(link, O_RDONLY | O_CLOEXEC);
    struct visit visit = {namespace, descriptor, .detached = -1};
    pthread_t visitor;
    if (namespace >= 0 && pthread_create(&visitor, NULL, visit_namespace, &visit) == 0)
        pthread_join(visitor, NULL);
    return visit.detached;
}
