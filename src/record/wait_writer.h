/* --off-cpu on the thread that writes: it turns wait rounds into records. */
#pragma once

#include "base/interner.h"
#include "record/annotator.h"
#include "record/wait_round.h"

/* Set the first two fields, and leave the rest zero. */
struct wait_writer {
    const struct event *event; /* the stored one */
    struct session *session;

    struct interner kernel_addresses;
    VECTOR(bool) in_scheduler; /* for each of those */
};

void wait_writer_free(struct wait_writer *writer);

/*
 * Takes the scheduler's own frames off an unwound sample, so that its leaf is the function that
 * waited, and keeps its stack in `site`. The new callchain lasts as long as the site.
 */
void wait_writer_fill_site(struct wait_writer *writer, const struct task_view *task,
                           struct sample *sample, struct wait_site *site);

/* Appends the round's records, with equal waits merged. Returns how many are samples. */
size_t wait_writer_encode(const struct wait_writer *writer, const struct wait_round *round,
                          struct buffer *out);
