/* The thread that does a store's slow work: it syncs finished windows, and merges old ones. */
#pragma once

#include "agent/upload/push.h"
#include "agent/window_store.h"

struct window_keeper {
    struct window_store *store;
    const struct pusher *pusher; /* may be NULL */
    pthread_t thread;
    atomic_bool stopping;
    _Atomic uint64_t merges;
    struct problem cannot_sync, cannot_merge;
};

struct error *window_keeper_start(struct window_keeper *keeper, struct window_store *store,
                                  const struct pusher *pusher) MUST_CHECK;
/* It gives up a merge, and syncs what is left. A zeroed one may be stopped. */
void window_keeper_stop(struct window_keeper *keeper);
