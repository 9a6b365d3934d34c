/* Time off the CPU in a recording (docs/file-format.md). */
#pragma once

#include "format/extension.h"
#include "format/sample.h"

#define OFF_CPU_EVENT_NAME "off-cpu"
/* Its attr is that of context switches with this config1, which no software event uses. */
#define OFF_CPU_EVENT_MARK UINT64_C(0x6f66662d637075)

/* In a sample of that event, these otherwise unused bits of misc hold its enum thread_state. */
enum {
    MISC_STATE_SHIFT = 4,
    MISC_STATE_MASK = 0xf << MISC_STATE_SHIFT,
};

enum waits_kind {
    WAITS_RAN = 0,
    WAITS_QUEUED_BEHIND = 1,
};

/* What the samples of the off-CPU event cannot carry. */
struct waits_extension {
    enum waits_kind kind;
    struct stamp stamp; /* without ids */
    uint64_t cgroup;
    uint64_t length;
    uint64_t holder; /* the cgroup that had the CPU, or 0 for tasks that were not recorded */
};

void waits_extension_encode(struct buffer *out, const struct waits_extension *waits);
enum extension_outcome waits_extension_decode(struct extension extension,
                                              struct waits_extension *waits);

static inline bool event_is_off_cpu(const struct event *event)
{
    return unlikely(event->attr.config1 == OFF_CPU_EVENT_MARK) &&
           event->attr.type == PERF_TYPE_SOFTWARE;
}
