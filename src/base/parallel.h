/* Independent pieces of work on several threads. */
#pragma once

#include "base/compiler.h"

/* The CPUs that this process may run on. */
unsigned parallel_cpu_count(void);

/* Calls `work` for each index below `count` on up to `threads` threads, the caller's among them. */
void parallel_for(size_t count, unsigned threads, void (*work)(void *context, size_t index),
                  void *context);
