/* Rules for Go code, from its runtime's own table, which stripping leaves in place. */
#pragma once

#include "elf/go_header.h"
#include "unwind/rule.h"

/* False if no Go function is at `address`. */
bool go_frames_find(const struct go_header *header, uint64_t address, bool interrupted,
                    struct rule *rule) MUST_CHECK;
