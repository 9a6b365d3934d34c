/*
 * When, and on which CPUs, the quotas of the watched threads throttled them. The kernel counts a
 * throttle only as it ends, so the answer comes up to a period late. For the thread that drains the
 * rings.
 */
#pragma once

#include "base/clock.h"
#include "base/hash_set.h"
#include "host/cgroup_usage.h"
#include "record/throttle_solver.h"

/* A shorter wait is taken for time in the run queue without asking. */
#define SHORTEST_THROTTLE (200 * NS_PER_US)
/* How long an answer is worth waiting for. The longest period of a quota is a second. */
#define THROTTLE_PATIENCE (3 * NS_PER_SECOND)

/* A cgroup of the cpu controller, with all above it. NULL stands for one that is not known. */
struct throttle_group;

/* Set the first field, which may be NULL, and leave the rest zero. */
struct throttle_watch {
    const struct cgroup_usage *usage;
    struct hash_set groups;
};

enum throttle_answer {
    THROTTLE_KNOWN,
    THROTTLE_NOT_YET,
    THROTTLE_UNKNOWABLE,
};

void throttle_watch_free(struct throttle_watch *watch);

/* The group that the thread is in now. */
struct throttle_group *throttle_watch_find(struct throttle_watch *watch, int tid);

/*
 * All that happened before `time` has been told. It reads the counts that are due, or with `eager`
 * all. Windows that ended before `needed_since` are forgotten, and so are groups long unused.
 */
void throttle_watch_advance(struct throttle_watch *watch, uint64_t time, uint64_t needed_since,
                            bool eager);

/* A group lasts while it is held, and for longer than THROTTLE_PATIENCE after. */
void throttle_group_hold(struct throttle_group *group);
void throttle_group_release(struct throttle_group *group, uint64_t time);

/* What its threads do, in time order. */
void throttle_group_join_queue(struct throttle_group *group, int cpu, uint64_t time);
void throttle_group_leave_queue(struct throttle_group *group, int cpu, uint64_t time);
void throttle_group_ran(struct throttle_group *group, int cpu, uint64_t from, uint64_t to);

/* If it is known, appends the throttled parts of the wait. They may overlap, and are unsorted. */
enum throttle_answer throttle_group_ask(const struct throttle_group *group, struct stall wait,
                                        stall_list *throttled);
