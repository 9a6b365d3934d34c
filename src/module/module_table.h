/* The modules of one recording. Only the thread that applies records calls these. */
#pragma once

#include "module/module.h"

struct module_table;

struct module_table_options {
    const char *symfs; /* may be NULL */
    /* The machine that was recorded; NULL where the recording does not say. */
    const char *hostname;
    const char *os_release;
    const char *arch;
};

struct module_table *module_table_new(const struct module_table_options *options) MUST_CHECK;
void module_table_free(struct module_table *table);

/* An entry of perf's build-id table. */
void module_table_add_build_id(struct module_table *table, const char *path,
                               const struct build_id *id, bool kernel);

/* The module of a mapping. It copies what it keeps of `facts`, and opens no file. */
struct module *module_table_get(struct module_table *table, const struct module_facts *facts);

/* Frees the modules that nothing holds. A reader never calls it, so that its modules stay. */
void module_table_collect(struct module_table *table);
