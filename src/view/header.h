/* What a recording says about itself, its events and its machine. */
#pragma once

#include "base/output.h"
#include "format/reader.h"

/* It reads no records. */
struct error *header_print(struct reader *reader, struct output *output) MUST_CHECK;
