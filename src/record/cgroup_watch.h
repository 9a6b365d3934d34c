/*
 * The paths of cgroups, learnt while they exist and fed to the recording once they concern it, and
 * whether each belongs to the target. For the thread that drains the rings.
 */
#pragma once

#include "record/feed.h"
#include "record/target.h"

/* Set the first three fields, and leave the rest zero. */
struct cgroup_watch {
    struct feed *feed;
    struct target *target;
    bool feeds_all; /* that lie in the target, even where nothing is sampled */

    struct id_map known;
};

/* Learns the cgroups that exist. */
void cgroup_watch_begin(struct cgroup_watch *watch);
void cgroup_watch_free(struct cgroup_watch *watch);

void cgroup_watch_created(struct cgroup_watch *watch, const struct cgroup_record *created,
                          bool by_target);

/* Feeds its path if it is chosen. It stays undecided only for a moment. */
enum container_verdict cgroup_watch_judge_sample(struct cgroup_watch *watch, uint64_t id);
/* The same for the cgroup that a task is in now; undecided if the task has gone. */
enum container_verdict cgroup_watch_judge_task(struct cgroup_watch *watch, int tid);

/* The id of the cgroup that a task is in now, or 0. It feeds nothing. */
uint64_t cgroup_watch_find_task(struct cgroup_watch *watch, int tid);
/* As for a sample, but the cgroup may be any stranger's. */
enum container_verdict cgroup_watch_judge_anyone(struct cgroup_watch *watch, uint64_t id);

/* Appends the threads that are in a target of cgroups now. */
void cgroup_watch_list_threads(struct cgroup_watch *watch, int_vector *tids);

/* Forgets the cgroups that were already gone at the previous call. */
void cgroup_watch_sweep(struct cgroup_watch *watch);
