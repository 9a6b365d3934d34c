/* Names and lines from Go's table of functions. The text is kept in `texts`. */
#pragma once

#include "base/interner.h"
#include "elf/go_header.h"
#include "symbol/function.h"
#include "symbol/resolution.h"

bool go_names_find_function(const struct go_header *header, uint64_t address,
                            struct interner *texts, struct function *function) MUST_CHECK;

/* Sets the file and the line, if they are known. In inlined code they are the innermost ones. */
void go_names_find_line(const struct go_header *header, uint64_t address, struct interner *texts,
                        struct source_frame *frame);
