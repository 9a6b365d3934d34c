/* A tracepoint's payload as text. Each thread needs a printer of its own. */
#pragma once

#include "format/features.h"
#include "format/sample.h"

struct tracepoint_printer;

/* NULL if the recording has no tracing data. */
struct tracepoint_printer *tracepoint_printer_new(const struct features *features) MUST_CHECK;
void tracepoint_printer_free(struct tracepoint_printer *printer);

/* Appends what perf script prints, escaped for a terminal. */
void tracepoint_print(struct tracepoint_printer *printer, const struct event *event,
                      const struct sample *sample, struct buffer *out);
