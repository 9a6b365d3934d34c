/* `cgperf list containers`. */
#pragma once

#include "base/output.h"
#include "base/vector.h"

/* `host_root` and `runtime_directories` may be NULL. */
struct error *container_list_print(const char *host_root, const text_vector *runtime_directories,
                                   bool json, struct output *output) MUST_CHECK;
