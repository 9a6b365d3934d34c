/* Which recordings to read, and which of their samples. */
#pragma once

#include "base/time_parse.h"
#include "profile/selection.h"
#include "symbol/symbolizer.h"

struct reader;

struct read_request {
    const text_vector *paths;
    unsigned threads;
    bool demangle;
    bool show_progress;
    bool losses_were_told;       /* by an earlier read of the same records */
    const char *name_for_losses; /* NULL for that of the recording */
    bool native;    /* interpreters' own frames are not hidden; nor are they with the next */
    bool perf_rows; /* the idle loop is counted, and time that has no samples is not */
    struct code_library *code; /* if it is set, a profile gets spots, which point into it */
    const struct symbol_options *symbols;
    const struct selection *selection;
    struct container_values *known; /* NULL, or from earlier reads, and this one adds to it */
    struct time_span span;          /* on the wall clock */
    /* For a profile. */
    const char *event; /* that the user named, or NULL */
    bool drops_other_events;
    uint64_t max_stack; /* 0 for whole stacks */
    /* If it is set, it is shown each recording before that is read, but for an agent's windows. */
    void (*opened)(void *context, struct reader *reader);
    void *context;
};
