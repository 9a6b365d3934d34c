/* What --off-cpu asks of the kernel: the scheduler's tracepoints, and stacks at the switches. */
#pragma once

#include "format/sample.h"
#include "host/perf_event.h"
#include "host/tracefs.h"
#include "record/stack_plan.h"
#include "record/wait_tracker.h"

/* Stacks that are taken in a second on one CPU, at most. The states need none. */
#define WAIT_STACK_RATE 2000

enum scheduler_act {
    ACT_SWITCH,
    ACT_WAKE,
    ACT_WAKE_NEW,
    ACT_MIGRATE,
    ACT_CHANGE_CGROUP,
    ACT_COUNT,
};

struct off_cpu_plan {
    struct scheduler_tracepoint {
        uint64_t id;
        struct tracepoint_field tid, other, state;
    } tracepoints[ACT_COUNT];
    uint64_t scheduler_ring_size;
    struct stack_plan stacks;
};

struct scheduler_news {
    enum scheduler_act act;
    int32_t tid;
    int32_t other; /* the thread that arrives in a switch; else the CPU that `tid` is put on */
    enum departure departure;
};

/* That of its tracepoint. */
const char *scheduler_act_name(enum scheduler_act act);

/* It fails, with the reason, where the scheduler cannot be watched. */
struct error *off_cpu_plan_make(struct off_cpu_plan *plan, const struct perf_rights *rights)
    MUST_CHECK;
/* Returns how much of `lock_limit` the rings take. */
uint64_t off_cpu_plan_size_rings(struct off_cpu_plan *plan, const struct stack_options *options,
                                 size_t cpu_count, uint64_t lock_limit);

/* These change an attr that has what all events of the recording have. */
void off_cpu_plan_set_scheduler_attr(const struct off_cpu_plan *plan, enum scheduler_act act,
                                     struct perf_event_attr *attr);
void off_cpu_plan_set_stack_attr(const struct off_cpu_plan *plan, struct perf_event_attr *attr);
/* Turns a copy of the second into the one to store. */
void off_cpu_plan_set_stored_attr(const struct off_cpu_plan *plan, struct perf_event_attr *attr);

/* False if the sample is too short. */
bool off_cpu_plan_read_news(const struct off_cpu_plan *plan, enum scheduler_act act,
                            const struct sample *sample, struct scheduler_news *news) MUST_CHECK;
