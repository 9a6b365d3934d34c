/* The kernel's symbols, with those of its modules and BPF programs. Any thread may read them. */
#pragma once

#include "base/error.h"
#include "symbol/resolution.h"

struct kallsyms;

/* From /proc/kallsyms or a copy of it. */
struct error *kallsyms_load(const char *path, struct kallsyms **symbols) MUST_CHECK;
void kallsyms_free(struct kallsyms *symbols);

/* 0 if it is absent, or if addresses are hidden from this user. */
uint64_t kallsyms_address_of(const struct kallsyms *symbols, const char *name);

/* Leaves in `*owner` the module's name as kallsyms has it, without brackets, or NULL. */
void kallsyms_resolve(const struct kallsyms *symbols, uint64_t address,
                      struct resolution *resolution, const char **owner);

/* The same as kallsyms_address_of(), but it reads the file only as far as the first hit. */
uint64_t kallsyms_find_address(const char *path, const char *name);
