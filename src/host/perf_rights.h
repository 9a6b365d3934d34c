/* The settings and credentials by which the kernel decides what perf_event_open may do. */
#pragma once

#include "base/compiler.h"

/* kernel.perf_event_NAME, or `fallback` if it cannot be read. */
int64_t perf_setting(const char *name, int64_t fallback);

/* The kernel's default stands in if /proc does not tell. */
static inline int perf_paranoid_level(void)
{
    return (int)perf_setting("paranoid", 2);
}

/* Within this process's user namespace, which counts for nothing unless it is the first. */
bool process_has_capability(unsigned capability);
