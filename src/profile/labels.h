/* Who a sample belongs to. */
#pragma once

#include "base/namespace.h"
#include "base/stack_end.h"
#include "profile/thread_state.h"

enum label {
    LABEL_HOST = 1 << 0,
    LABEL_CGROUP = 1 << 1, /* with its container, pod and image */
    LABEL_COMM = 1 << 2,
    LABEL_PID = 1 << 3,
    LABEL_TID = 1 << 4,
    LABEL_CPU = 1 << 5,
    LABEL_NAMESPACES = 1 << 6,
    LABEL_STATE = 1 << 7, /* which is kept even if it is not asked for */
};

/* What was not recorded, or not asked for, is NULL, -1 (pid, tid, cpu) or zero. */
struct labels {
    uint32_t event; /* an index into the profile's events */
    enum stack_end stack_end;
    enum thread_state state; /* running, unless the event is off the CPU */
    uint32_t unused;         /* labels are compared as bytes, so there must be no padding */
    const char *host;
    const char *cgroup; /* its path; "[cgroup ID]" if the recording has the id alone */
    const char *container;
    const char *container_id;
    const char *runtime;
    const char *pod; /* NAMESPACE/NAME */
    const char *image;
    const char *comm;
    int32_t pid;
    int32_t tid;
    int32_t cpu;
    uint32_t input; /* which of several recordings, if pids or namespaces were asked for */
    struct namespaces namespaces;
    uint64_t time; /* the start of its step, if steps were asked for */
};
