/* All that the recorder's threads share. */
#pragma once

#include <stdatomic.h>

#include "base/queue.h"

struct handover {
    struct queue batches;
    _Atomic(struct feed_batch *) spent; /* one that was written, whose memory can serve again */
    atomic_size_t backlog;              /* bytes of records in them */

    /* Requests to the drain, which `wake`, an eventfd, makes it notice. */
    atomic_bool stop;
    atomic_bool restart;
    int wake;

    int ended; /* an eventfd that the thread that writes sets when it is done, or has given up */

    _Atomic uint64_t samples;
    _Atomic uint64_t truncated;
    _Atomic uint64_t lost_samples;
    _Atomic uint64_t lost_task_records;
};
