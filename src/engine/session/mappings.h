/* Turns the records that map code into modules in a session's address spaces. */
#pragma once

#include "format/features.h"
#include "module/module_table.h"
#include "task/task_table.h"

/* It borrows the first three. */
struct mappings {
    struct task_table *tasks;
    struct module_table *modules;
    const struct features *features;
    size_t build_ids_seen;
};

/* Executable memory with no file behind it. */
bool mmap_record_is_jit_code(const struct mmap_record *record);

/* Ahead of its turn, so that a path that several files had is distrusted from the start. */
void mappings_foresee(struct mappings *mappings, const struct mmap_record *record);

/* The module of one of the placeholders in module_name.h. */
struct module *mappings_placeholder(struct mappings *mappings, const char *path);

void mappings_apply_mmap(struct mappings *mappings, const struct mmap_record *record,
                         uint64_t time);
void mappings_apply_ksymbol(struct mappings *mappings, const struct ksymbol_record *record,
                            uint64_t time);

/* What the record says of its file. They borrow its path. */
struct module_facts mapping_facts_of(const struct mmap_record *record, uint64_t time);
