/* Numbers in Prometheus's text format, as node_exporter's textfile collector reads them. */
#pragma once

#include "base/error.h"

/* It is a counter if its name ends in _total, and else a gauge. */
struct metric {
    const char *name; /* what follows cgperf_agent_ */
    const char *help;
    uint64_t value;
};

/* Replaces the file in one step. Everyone may read it. */
struct error *metrics_write(const char *path, const struct metric *metrics, size_t count)
    MUST_CHECK;
