/*
 * Reads recordings, one after another, into a profile or through a printer. Lost samples and damage
 * are warned about here. A selector that matches nothing is an error that lists what exists.
 */
#pragma once

#include "base/output.h"
#include "base/time_parse.h"
#include "profile/profile.h"
#include "profile/selection.h"
#include "profile/stream.h"
#include "symbol/symbolizer.h"

struct read_request {
    const text_vector *paths;
    unsigned threads;
    bool demangle;
    bool show_progress;
    bool losses_were_told; /* by an earlier read of the same records */
    const struct symbol_options *symbols;
    const struct selection *selection;
    struct time_span span; /* on the wall clock */
};

struct error *read_profile(const struct read_request *request, const struct profile_detail *detail,
                           struct profile **profile) MUST_CHECK;

/* It stops early, with no error, once `output` has failed. */
struct error *read_stream(const struct read_request *request, const struct stream_printer *printer,
                          struct output *output) MUST_CHECK;
