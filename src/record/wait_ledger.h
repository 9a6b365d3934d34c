/*
 * Adds up the spans of the watched threads. One in which a thread was runnable is kept until its
 * quotas have told which part was throttled; the rest is put down to whoever had the CPU. For the
 * thread that drains the rings.
 */
#pragma once

#include "base/interner.h"
#include "record/throttle_watch.h"
#include "record/wait_round.h"

/* Besides cgroup ids. */
#define HOLDER_NOT_RECORDED 0
#define HOLDER_NOBODY UINT64_MAX

/* A time in which a thread was running, runnable, blocked, or lost from sight. */
struct thread_span {
    struct waiter waiter;
    enum thread_state state;
    uint64_t from;
    uint64_t to;
    struct wait_site *site;
    struct throttle_group *group;
};

struct cpu_tenure {
    uint64_t from;
    uint64_t holder;
};

typedef VECTOR(struct cpu_tenure) cpu_history;

/* Of the whole recording, in nanoseconds of thread time. */
struct wait_totals {
    uint64_t waited;
    uint64_t without_stack;
    uint64_t unknown;
};

/* Set `round`, and leave the rest zero. */
struct wait_ledger {
    struct wait_round *round; /* the one that is being filled */
    struct wait_totals totals;

    struct interner keys; /* of the round's amounts */
    VECTOR(struct thread_span) unsettled;
    VECTOR(cpu_history) cpus;
    stall_list throttled;
};

void wait_ledger_free(struct wait_ledger *ledger);

/* A site with one hold, for the next sample of the off-CPU event that goes into the batch. */
struct wait_site *wait_ledger_new_site(struct wait_ledger *ledger) NEVER_NULL;
/* `site` may be NULL. */
void wait_ledger_release_site(struct wait_ledger *ledger, struct wait_site *site);

void wait_ledger_note_holder(struct wait_ledger *ledger, int cpu, uint64_t from, uint64_t holder);
void wait_ledger_add(struct wait_ledger *ledger, const struct thread_span *span);

/*
 * Enters the spans that can be told now, and gives up on those that ended before `deadline`. No
 * span to come begins before `open_since`. Returns the start of the earliest that is still needed.
 */
uint64_t wait_ledger_settle(struct wait_ledger *ledger, uint64_t deadline, uint64_t open_since);

/* Just before the round is handed over. No span to come ends before `time`. */
void wait_ledger_end_round(struct wait_ledger *ledger, uint64_t time);
