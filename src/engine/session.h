/*
 * The state of the recorded machine, as the records so far describe it. The recorder keeps one as
 * well as the readers, so that both see the same tasks and modules. One thread applies records.
 */
#pragma once

#include "engine/cgroup_table.h"
#include "format/extension.h"
#include "format/features.h"
#include "format/usage_extension.h"
#include "module/module_table.h"
#include "symbol/jit_table.h"
#include "symbol/symbolizer.h"
#include "task/task_table.h"

struct session {
    const struct event_list *events;
    const struct features *features;
    bool ours; /* recorded by cgperf */

    struct task_table *tasks;
    struct cgroup_table cgroups;
    struct module_table *modules;
    struct symbolizer *symbolizer;
    struct jit_table *jit;
    usage_readings usage;

    size_t build_ids_seen;
    uint64_t damaged_records;
    uint64_t newer_extensions;
};

/* The arguments outlive the session. */
struct session *session_new(const struct event_list *events, const struct features *features,
                            const struct symbol_options *options, bool ours) MUST_CHECK;
void session_free(struct session *session);

/* A kernel record other than a sample, in time order. */
void session_apply(struct session *session, const struct record *record, uint64_t time);

/*
 * One of our own records, while no other thread uses the session. A reader that can look ahead
 * applies all of them first, so that names that came late serve earlier samples. The exception is
 * EXTENSION_MAPPING, which is always applied in file order, ahead of its MMAP2.
 */
void session_apply_extension(struct session *session, const struct extension *extension);
