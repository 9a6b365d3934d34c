/* Debug files from the servers in DEBUGINFOD_URLS, through libdebuginfod and its cache. */
#pragma once

#include "base/build_id.h"

/* A descriptor, or -1. It waits for the network, but does nothing unless the variable is set. */
int debuginfod_fetch(const struct build_id *id) MUST_CHECK;
