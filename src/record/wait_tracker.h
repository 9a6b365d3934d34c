/*
 * Follows each watched thread through running, runnable and blocked, and gives the ledger its
 * spans. It is told what the scheduler does, in time order. For the thread that drains the rings.
 */
#pragma once

#include "base/id_map.h"
#include "record/wait_ledger.h"

/* Why a thread left the CPU. */
enum departure {
    DEPARTURE_PREEMPTED,
    DEPARTURE_SLEEPS,
    DEPARTURE_SLEEPS_SOUNDLY, /* uninterruptibly, as for a disk or a kernel lock */
    DEPARTURE_DIED,
};

struct watched_thread {
    struct thread_span span; /* the open one, so without an end */
    uint64_t serial;         /* changes with its state */
    bool presumed;           /* the state came from /proc, and gives way to the scheduler's word */
    bool in_kernel;          /* it is a kernel thread */
    bool idle;               /* a kernel thread without work, whose time is not counted */
    bool probed;             /* /proc has been asked for this wait's stack */
    bool probe_is_pending;
};

struct watched_cpu {
    bool known; /* which thread it runs */
    int32_t tid;
    uint64_t since; /* 0 before its first switch */
};

/* Set the ledger's round, and leave the rest zero. */
struct wait_tracker {
    struct wait_ledger ledger;
    struct id_map threads;
    VECTOR(struct watched_cpu) cpus;
    uint64_t last_serial;
    bool stopped; /* threads are still followed, for the quotas' sake, but nothing is booked */
};

void wait_tracker_free(struct wait_tracker *tracker);

static inline struct watched_thread *wait_tracker_find(const struct wait_tracker *tracker,
                                                       int32_t tid)
{
    return id_map_get(&tracker->threads, (uint32_t)tid);
}

const struct watched_cpu *wait_tracker_cpu(struct wait_tracker *tracker, int cpu);

/* The span has no site and no end. A thread that had the same tid is forgotten. */
struct watched_thread *wait_tracker_add(struct wait_tracker *tracker,
                                        const struct thread_span *span);
/* Books its time up to `time`, and frees it. */
void wait_tracker_forget(struct wait_tracker *tracker, struct watched_thread *thread,
                         uint64_t time);
/* From `time` on it is in these cgroups. */
void wait_tracker_move(struct wait_tracker *tracker, struct watched_thread *thread, uint64_t time,
                       uint64_t cgroup, struct throttle_group *group);
/* Ends the open span and begins another like it. */
void wait_tracker_book(struct wait_tracker *tracker, struct watched_thread *thread, uint64_t time);

/* These take any thread, watched or not. */
void wait_tracker_switch(struct wait_tracker *tracker, int cpu, uint64_t time, int32_t leaving,
                         enum departure departure, int32_t arriving);
void wait_tracker_wake(struct wait_tracker *tracker, int32_t tid, int cpu, uint64_t time);
void wait_tracker_migrate(struct wait_tracker *tracker, int32_t tid, int cpu, uint64_t time);

/* Signs of a thread's state other than the scheduler's. They make up for records missed. */
void wait_tracker_saw_running(struct wait_tracker *tracker, struct watched_thread *thread, int cpu,
                              uint64_t time);
void wait_tracker_saw_blocked(struct wait_tracker *tracker, struct watched_thread *thread,
                              uint64_t time);

/* What happened on this CPU after `time` was lost. */
void wait_tracker_lose(struct wait_tracker *tracker, int cpu, uint64_t time);
/* Books all open spans for the last time. */
void wait_tracker_stop(struct wait_tracker *tracker, uint64_t time);
/* Whether it is presumed runnable, but may be running. */
bool wait_tracker_is_in_doubt(struct wait_tracker *tracker, const struct watched_thread *thread);
