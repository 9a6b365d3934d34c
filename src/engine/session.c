#include "engine/session.h"

#include "engine/extensions.h"
#include "engine/mappings.h"

struct session *session_new(const struct event_list *events, const struct features *features,
                            const struct symbol_options *options, bool ours)
{
    struct session *session = NEW(struct session);
    *session = (struct session){
        .events = events,
        .features = features,
        .ours = ours,
        .tasks = task_table_new(),
        .modules = module_table_new(&(struct module_table_options){
            .symfs = options->symfs,
            .hostname = features->hostname,
            .os_release = features->os_release,
            .arch = features->arch,
            .written_at = features->written_at,
        }),
        .symbolizer = symbolizer_new(options),
        .jit = jit_table_new(&(struct jit_table_options){
            .read_perf_maps = !ours && !options->stored_only,
            .symfs = options->symfs,
            .hostname = features->hostname,
        }),
    };
    return session;
}

void session_free(struct session *session)
{
    jit_table_free(session->jit);
    symbolizer_free(session->symbolizer);
    task_table_free(session->tasks);
    module_table_free(session->modules);
    cgroup_table_free(&session->cgroups);
    vector_free(&session->usage);
    free(session);
}

/* False if the record is damaged. */
static bool apply_record(struct session *session, const struct record *record, uint64_t time)
{
    union {
        struct mmap_record map;
        struct comm_record comm;
        struct task_record task;
        struct namespaces_record namespaces;
        struct cgroup_record cgroup;
        struct ksymbol_record symbol;
    } as;

    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        if (!mmap_record_decode(record, &as.map))
            return false;
        mappings_apply_mmap(session, &as.map, time);
        return true;
    case PERF_RECORD_COMM:
        if (!comm_record_decode(record, &as.comm))
            return false;
        task_table_apply_comm(session->tasks, &as.comm);
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        if (!task_record_decode(record, &as.task))
            return false;
        task_table_apply_task(session->tasks, &as.task);
        return true;
    case PERF_RECORD_NAMESPACES:
        if (!namespaces_record_decode(record, &as.namespaces))
            return false;
        task_table_apply_namespaces(session->tasks, &as.namespaces);
        return true;
    case PERF_RECORD_CGROUP:
        if (!cgroup_record_decode(record, &as.cgroup))
            return false;
        cgroup_table_set_path(&session->cgroups, as.cgroup.id, as.cgroup.path);
        return true;
    case PERF_RECORD_KSYMBOL:
        if (!ksymbol_record_decode(record, &as.symbol))
            return false;
        mappings_apply_ksymbol(session, &as.symbol, time);
        return true;
    default:
        return true;
    }
}

void session_apply(struct session *session, const struct record *record, uint64_t time)
{
    session->damaged_records += !apply_record(session, record, time);
}

static enum extension_outcome apply_extension(struct session *session, struct extension extension)
{
    switch (extension.type) {
    case EXTENSION_RECORDER:
    case EXTENSION_WAITS: /* which waits its turn, as a sample does */
        return EXTENSION_APPLIED;
    case EXTENSION_FILE:
    case EXTENSION_MAPPING:
    case EXTENSION_NAMES:
    case EXTENSION_LINES:
        return stored_names_apply(session, extension);
    case EXTENSION_CONTAINER:
        return stored_container_apply(session, extension);
    case EXTENSION_CGROUP_USAGE:
        return usage_extension_decode(extension, &session->usage);
    case EXTENSION_JIT_CODE:
    case EXTENSION_JIT_RUNTIME:
        return stored_jit_apply(session, extension);
    default:
        return EXTENSION_TOO_NEW;
    }
}

void session_apply_extension(struct session *session, const struct extension *extension)
{
    enum extension_outcome outcome = apply_extension(session, *extension);
    session->damaged_records += outcome == EXTENSION_DAMAGED;
    session->newer_extensions += outcome == EXTENSION_TOO_NEW;
}
