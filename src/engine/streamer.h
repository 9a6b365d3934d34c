/* The consumer that has each worker print its batches, and writes their text in order. */
#pragma once

#include "base/output.h"
#include "engine/consumer.h"
#include "profile/stream.h"

/* The arguments outlive it. */
struct consumer *streamer_new(const struct stream_printer *printer,
                              struct output *output) NEVER_NULL;
void streamer_free(struct consumer *consumer);
