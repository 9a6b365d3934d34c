/*
 * Decides which task records concern the target, and feeds those. A task is described when it is
 * first seen inside the target, and then followed until it execs outside it. For the thread that
 * drains the rings; records come in time order.
 */
#pragma once

#include "record/cgroup_watch.h"
#include "record/task_description.h"

struct task_watch {
    struct task_describer describer;
    struct cgroup_watch *cgroups;
    struct task_memory memory;
    uint64_t sweeps;
};

void task_watch_free(struct task_watch *watch);

/* A thread that is in the target from the start. `pid` is 0 if it is not known. */
void task_watch_add_existing(struct task_watch *watch, int32_t pid, int32_t tid);
/* A command that is held before its exec. */
void task_watch_add_held(struct task_watch *watch, int32_t pid);

/* A FORK, EXIT, COMM, MMAP2 or NAMESPACES from the tracker. */
void task_watch_tracked(struct task_watch *watch, const struct record *record,
                        const struct stamp *stamp);
/* A copy of one of those from the witness. */
void task_watch_witnessed(struct task_watch *watch, const struct stamp *stamp);
/* The task ran inside the target. */
void task_watch_saw(struct task_watch *watch, const struct stamp *stamp);

bool task_watch_is_described(const struct task_watch *watch, int32_t tid);

/* After task records were missed: each task will be described afresh when it is next seen. */
void task_watch_distrust(struct task_watch *watch);

/* About once a second: forgets the tasks that have gone. */
void task_watch_sweep(struct task_watch *watch);
