/* The name that perf gives an event when the recording stores none. */
#pragma once

#include "base/buffer.h"
#include "format/abi.h"

void event_name_from_attr(struct buffer *out, const struct perf_event_attr *attr);
