/* Records into a directory of windows, until a signal comes or the target's tasks have exited. */
#pragma once

#include "agent/upload/push.h"
#include "agent/window_store.h"
#include "live/target.h"
#include "record/source/sampling.h"

struct agent_options {
    struct target_options target;
    struct sampling_options sampling;
    struct push_options push;
    const char *directory;
    const char *metrics; /* NULL for cgperf.prom in the directory */
    uint64_t interval;
    struct retention retention;
    bool stores_source;
};

/* `command_line` goes into each window, so it must hold no secret. */
struct error *agent_run(const struct agent_options *options, char *const *command_line) MUST_CHECK;
