/* Makes up the records that introduce a task to the recording, from memory or else from /proc. */
#pragma once

#include "record/event_plan.h"
#include "record/feed.h"
#include "record/task_memory.h"

struct task_describer {
    struct feed *feed;
    struct task_memory *memory;
    const struct event_plan *plan;
    /* Whether records still to come give `pid` another program, so that /proc shows the future. */
    bool (*exec_is_pending)(void *context, int32_t pid);
    void *context;
};

/* Describes the thread, and its process first, unless the recording knows them. */
void task_describe(const struct task_describer *describer, struct known_thread *thread);

/* The FORK of a thread of the process in the encoder's stamp. */
void task_start_encode(const struct record_encoder *encoder, int32_t tid);

/* The FORK, COMM and NAMESPACES of the thread in the encoder's stamp. `namespaces` may be NULL. */
void task_introduction_encode(const struct record_encoder *encoder, const char *comm,
                              const struct namespaces *namespaces);
