/*
 * Rules for code that has no tables, as all of musl has none. The scan follows the code from an
 * address to a return, and adds up what happens to the stack pointer on the way.
 */
#pragma once

#include "elf/elf_file.h"
#include "unwind/rule.h"

/*
 * `address` is the next instruction to run, after a call unless `interrupted`. The rule is
 * RULE_GUESS if no return is found. The effort spent, which has a bound, is added to `work`.
 */
struct rule code_scan(struct elf_file *file, uint64_t address, bool interrupted, uint64_t *work);
