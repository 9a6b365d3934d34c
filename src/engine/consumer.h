/* What becomes of the selected samples: a profile, or text. */
#pragma once

#include "engine/session/pipeline.h"

struct consumer;
struct replay;
struct off_cpu_extension;

struct consumer_hooks {
    /* Before the first item of a recording, and at its end if it has none. */
    struct error *(*begin)(struct consumer *consumer, struct replay *replay);
    /* On the serial thread, for each sample. May be NULL. */
    uint32_t (*label)(struct consumer *consumer, const struct work_item *item,
                      const struct stamp *stamp);
    /* The same for each selected EXTENSION_OFF_CPU, whose item has no bytes. May be NULL. */
    void (*add_off_cpu)(struct consumer *consumer, const struct work_item *item,
                        const struct off_cpu_extension *waits, const struct cgroup *holder);
    /* The same for each selected EXTENSION_UNSAMPLED. May be NULL. */
    void (*add_unsampled)(struct consumer *consumer, const struct work_item *item,
                          const struct stamp *stamp, uint64_t length);
    /* Returns how many of the batch's samples were damaged. */
    size_t (*work)(struct consumer *consumer, unsigned worker, struct batch *batch);
    /* On the serial thread, in order. False if there is no point in going on. May be NULL. */
    bool (*retire)(struct consumer *consumer, struct batch *batch);
    /* After each begin that did not fail, with no worker running and the session still there. */
    void (*end)(struct consumer *consumer);
};

/* Each kind embeds this, and finds itself with container_of(). */
struct consumer {
    const struct consumer_hooks *hooks;
    size_t batch_size;
    uint32_t record_types; /* a bit for each PERF_RECORD_ type that it wants besides samples */
    bool takes_wakers;     /* the samples of the threads that ended waits */
    bool can_fork;         /* it is an aggregator whose labels do not depend on earlier samples */
};
