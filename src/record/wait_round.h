/* What the drain tells the thread that writes about time off the CPU, with each batch. */
#pragma once

#include "base/vector.h"
#include "profile/thread_state.h"

/* Where a thread left the CPU. The drain makes it, and the thread that writes frees it. */
struct wait_site {
    size_t holds; /* the drain's */

    /* The other thread's, from the site's sample on. */
    uint16_t misc;
    uint64_t ip;
    u64_vector callchain;
};

/* It is part of keys, and has no padding. */
struct waiter {
    int32_t pid;
    int32_t tid;
    int32_t cpu;
    uint32_t renames; /* so that time before and after an exec is never merged */
    uint64_t cgroup;
};

/* Time that one thread spent in one state, or else in the run queue behind one cgroup. */
struct wait_amount {
    struct wait_key {
        struct waiter waiter;
        const struct wait_site *site; /* may be NULL */
        uint64_t holder;
        uint32_t is_contention;
        enum thread_state state;
    } key;
    uint64_t length;
    uint64_t end; /* of its last part */
};

typedef VECTOR(struct wait_site *) wait_site_list;

/* A zeroed one is empty. */
struct wait_round {
    wait_site_list new_sites; /* one for each sample of the off-CPU event in the batch, in order */
    VECTOR(struct wait_amount) amounts;
    wait_site_list retired_sites; /* which no later round uses */
    uint64_t unsettled_since;     /* later rounds may have amounts that end this early; or 0 */
};

/* It frees the retired sites too. */
void wait_round_free(struct wait_round *round);
