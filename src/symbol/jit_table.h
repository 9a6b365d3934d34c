/* The names of the code that runtimes made, by process and time. Any thread may look one up. */
#pragma once

#include "base/namespace.h"
#include "module/unknown.h"

struct jit_table;

/* It lasts as long as the table. */
struct jit_function {
    uint64_t start;
    uint64_t size;
    const char *name;
};

struct jit_query {
    int32_t pid;
    uint64_t address;
    uint64_t time;
    const char *comm;
    struct namespace_id mount_namespace; /* zero if the recording does not say */
};

struct jit_table_options {
    /* For perf's recordings, which store no names: read the perf maps that are on this machine. */
    bool read_perf_maps;
    const char *symfs;
    const char *hostname; /* that was recorded, or NULL */
};

struct jit_table *jit_table_new(const struct jit_table_options *options) MUST_CHECK;
void jit_table_free(struct jit_table *table);

/* NULL unless it is certain what was at the address then. */
const struct jit_function *jit_table_find(struct jit_table *table, const struct jit_query *query);

/* Why that gave NULL, and which flag of the runtime would help. */
struct unknown_advice jit_table_advice(struct jit_table *table, const struct jit_query *query);
