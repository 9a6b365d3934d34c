/* The kernel's records other than samples, in perf's words. */
#pragma once

#include "format/record.h"

/* Appends "PERF_RECORD_", the type's name, what the record says, and a newline. */
void record_text_put(struct buffer *out, const struct record *record);
