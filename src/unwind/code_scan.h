/*
 * Rules for code that has no tables, as all of musl has none. The scan follows the code from an
 * address to a return, and adds up what happens to the stack pointer on the way. Where there is
 * no way to a return, it looks for a way to the address from the start of the function.
 */
#pragma once

#include "elf/elf_file.h"
#include "unwind/rule.h"

/*
 * `address` is the next instruction to run in `segment`, after a call unless `interrupted`. The
 * rule is RULE_GUESS if both fail. The effort spent, which has a bound, is added to `work`.
 */
struct rule code_scan(struct elf_file *file, const struct elf_segment *segment, uint64_t address,
                      bool interrupted, uint64_t *work);
