#include "engine/extensions.h"
#include "format/jit_extension.h"

static enum extension_outcome apply_runtime(struct jit_table *table, struct extension extension)
{
    struct jit_runtime_extension stored;
    enum extension_outcome outcome = jit_runtime_extension_decode(extension, &stored);
    if (outcome != EXTENSION_APPLIED)
        return outcome;
    struct jit_process_facts facts = {
        .parent_pid = stored.parent_pid,
        .problem = stored.problem < JIT_PROBLEM_COUNT ? stored.problem : JIT_PROBLEM_NONE,
        .runtime = stored.runtime,
    };
    jit_table_describe(table, stored.process.pid, stored.process.since, &facts);
    return EXTENSION_APPLIED;
}

static enum extension_outcome apply_code(struct jit_table *table, struct extension extension)
{
    struct jit_code_extension stored;
    enum extension_outcome outcome = jit_code_extension_decode(extension, &stored);
    if (outcome != EXTENSION_APPLIED)
        return outcome;
    if (stored.source >= JIT_SOURCE_COUNT)
        return EXTENSION_TOO_NEW;
    struct jit_claim claim = {
        .function = {stored.start, stored.size, *stored.name ? stored.name : NULL},
        .earliest = stored.earliest,
        .latest = stored.latest,
        .order = stored.order,
    };
    bool added =
        jit_table_add(table, stored.process.pid, stored.process.since, stored.source, &claim);
    return added ? EXTENSION_APPLIED : EXTENSION_DAMAGED;
}

enum extension_outcome stored_jit_apply(struct session *session, struct extension extension)
{
    return extension.type == EXTENSION_JIT_RUNTIME ? apply_runtime(session->jit, extension)
                                                   : apply_code(session->jit, extension);
}
