/* Writes the names of the target's containers into the recording, as they become known. */
#include "base/log.h"
#include "format/container_extension.h"
#include "record/annotator.h"
#include "record/container_namer.h"

struct container_annotator {
    struct annotator annotator;
    struct container_namer *namer;
    struct id_map sampled; /* the cgroups that were asked about in this round */
};

static struct container_annotator *self_of(struct annotator *annotator)
{
    return container_of(annotator, struct container_annotator, annotator);
}

static void ask_about(struct annotator *annotator, const struct record *record, bool wanted)
{
    struct cgroup_record cgroup;
    if (record->type == PERF_RECORD_CGROUP && cgroup_record_decode(record, &cgroup))
        container_namer_ask(self_of(annotator)->namer, cgroup.id, cgroup.path, wanted);
}

static void drained(struct annotator *annotator, const struct record *record,
                    UNUSED const struct stamp *stamp, UNUSED struct buffer *out)
{
    struct comm_record comm;
    if (record->type == PERF_RECORD_COMM && comm_record_decode(record, &comm) && comm.exec)
        container_namer_note_exec(self_of(annotator)->namer, comm.pid);
    ask_about(annotator, record, false);
}

static void applied(struct annotator *annotator, const struct record *record, UNUSED uint64_t time,
                    UNUSED struct buffer *out)
{
    ask_about(annotator, record, true);
}

static void sampled(struct annotator *annotator, const struct annotated_sample *sample,
                    UNUSED struct buffer *out)
{
    struct container_annotator *self = self_of(annotator);
    struct cgroup *cgroup = sample->cgroup;
    if (!cgroup || !cgroup->path || id_map_get(&self->sampled, cgroup->id))
        return;
    id_map_put(&self->sampled, cgroup->id, cgroup);
    container_namer_ask(self->namer, cgroup->id, cgroup->path, true);
}

static void write_container(void *out, uint64_t cgroup, const struct container *container)
{
    container_extension_encode(out, &(struct container_extension){
                                        .cgroup = cgroup,
                                        .name = container->name,
                                        .id = container->id,
                                        .runtime = container->runtime,
                                        .image = container->image,
                                        .pod = container->pod,
                                        .pod_namespace = container->pod_namespace,
                                    });
}

static void round_ended(struct annotator *annotator, bool last, struct buffer *out)
{
    struct container_annotator *self = self_of(annotator);
    id_map_free(&self->sampled);
    container_namer_catch_up(self->namer, last);
    container_namer_report(self->namer, false, write_container, out);
}

static void output_restarted(struct annotator *annotator, struct buffer *out)
{
    container_namer_report(self_of(annotator)->namer, true, write_container, out);
}

static void destroy(struct annotator *annotator)
{
    struct container_annotator *self = self_of(annotator);
    if (self->namer)
        container_namer_stop(self->namer);
    id_map_free(&self->sampled);
    free(self);
}

static struct error *start_namer(const struct annotator_context *context,
                                 struct container_namer **namer)
{
    AUTO(cgroupfs) *cgroupfs = NULL;
    struct error *no_cgroups = cgroupfs_open(&cgroupfs);
    if (no_cgroups) {
        error_free(no_cgroups); /* the recorder has said so */
        return NULL;
    }
    struct container_catalog *catalog;
    TRY(container_catalog_open(context->host_root, context->runtime_directories, &catalog));
    *namer = container_namer_start(catalog, TAKE(cgroupfs));
    return *namer ? NULL : error_new("cannot start a thread");
}

struct annotator *container_annotator_new(const struct annotator_context *context)
{
    static const struct annotator_hooks hooks = {
        drained, applied, sampled, round_ended, output_restarted, destroy,
    };
    static const struct annotator_hooks idle_hooks = {.destroy = destroy};

    struct container_annotator *self = NEW(struct container_annotator);
    struct error *error = start_namer(context, &self->namer);
    if (error)
        log_error_as_warning(error_context(error, "containers will have only their ids"));
    self->annotator.hooks = self->namer ? &hooks : &idle_hooks;
    return &self->annotator;
}
