/* Keeps a problem that lasts or recurs from flooding the log. One thread uses each. */
#pragma once

#include "base/error.h"

/* One for each kind of problem. Zeroed, it has not happened yet. */
struct problem {
    uint64_t quiet_until;
    uint64_t unlogged;
};

/* Logs one line, unless this kind had one in the last ten minutes. It frees `error`. */
void problem_report(struct problem *problem, struct error *error);
