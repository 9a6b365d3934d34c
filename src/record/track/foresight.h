/*
 * While the drain is held up, a short job can start, end and be deleted. This shows the target's
 * execs and mappings ahead of their turn, so that what will name them is taken hold of in time.
 */
#pragma once

#include "record/source/source_reader.h"

/* Set the first two fields, and leave the rest zero. */
struct foresight {
    void (*show)(void *context, const struct task_event *event);
    void *context;

    uint64_t round; /* of the reader, which the rest is about */
    size_t arrivals_seen;
    struct id_map shown; /* how many of each pid's */
};

/* At what has been read, and has yet to have its turn. */
void foresight_look(struct foresight *foresight, const struct source_reader *reader);
void foresight_free(struct foresight *foresight);
