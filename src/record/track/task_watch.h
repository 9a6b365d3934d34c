/*
 * Decides which task records concern the target, and tells those. A task is described when it is
 * first seen inside the target, and then followed until it execs outside it, or is muted because
 * its container has used its share. For the thread that drains the rings; records come in time
 * order.
 */
#pragma once

#include "format/sample.h"
#include "record/track/cgroup_watch.h"
#include "record/track/task_description.h"

struct task_watch {
    struct task_describer describer;
    struct cgroup_watch *cgroups;
    struct task_memory memory;
    uint64_t sweeps;
    uint64_t last_map; /* when the target last mapped something */
    int32_t held_pid;  /* a command whose events are on before its exec, until then; or 0 */
};

void task_watch_free(struct task_watch *watch);

/* A thread that is in the target from the start. `pid` is 0 if it is not known. */
void task_watch_add_existing(struct task_watch *watch, int32_t pid, int32_t tid);
/* A command that is held before its exec. */
void task_watch_add_held(struct task_watch *watch, int32_t pid);

/* Each task that may have changed since then is described afresh when it is next seen. */
void task_watch_lose(struct task_watch *watch, uint64_t since);
/* Ahead of each record: its task is forgotten if some of what it did was passed over. */
void task_watch_check_flood(struct task_watch *watch, const struct stamp *stamp);
/* The same for all tasks, before the floods are forgotten. */
void task_watch_check_floods(struct task_watch *watch);
/* From the tracker. */
void task_watch_tracked(struct task_watch *watch, const struct task_event *event);
/* The inner tracker's copy of the next of those. */
void task_watch_made_inside(struct task_watch *watch, const struct stamp *stamp);
/* The task ran inside the target. */
void task_watch_saw(struct task_watch *watch, const struct stamp *stamp);
/* The same, ahead of a sample, whose code is checked. */
void task_watch_sampled(struct task_watch *watch, const struct sample *sample);
/* Before an output ends: checks the code of all samples that have yet to be. */
void task_watch_check_code(struct task_watch *watch);

/* Until its exec, a command runs our code and not the user's. */
static inline bool task_watch_is_held(const struct task_watch *watch, int32_t pid)
{
    return unlikely(watch->held_pid) && pid == watch->held_pid;
}

bool task_watch_is_described(const struct task_watch *watch, int32_t tid);

/* About once a second: forgets the tasks that have gone. */
void task_watch_sweep(struct task_watch *watch);
