/* C++ and Rust names as people read them. */
#pragma once

#include "base/buffer.h"

/* Appends the name as perf shows it, without parameters; unchanged if it is not mangled. */
void demangle(struct buffer *out, const char *name);
