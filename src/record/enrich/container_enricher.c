/* Writes the names of the target's containers into the recording, as they become known. */
#include "base/log.h"
#include "format/ext/container_extension.h"
#include "record/enrich/container_namer.h"
#include "record/enrich/enricher.h"

struct container_enricher {
    struct enricher enricher;
    struct container_namer *namer;
    struct id_map sampled; /* the cgroups that were asked about in this round */
};

static struct container_enricher *self_of(struct enricher *enricher)
{
    return container_of(enricher, struct container_enricher, enricher);
}

static void foreseen(struct enricher *enricher, const struct task_event *event)
{
    if (event->kind == TASK_EXEC)
        container_namer_note_exec(self_of(enricher)->namer, event->pid);
}

static void drained(struct enricher *enricher, const struct task_event *event,
                    UNUSED struct buffer *out)
{
    foreseen(enricher, event);
    if (event->kind == TASK_NEW_CGROUP)
        container_namer_ask(self_of(enricher)->namer, event->cgroup.id, event->cgroup.path, false);
}

static void applied(struct enricher *enricher, const struct task_event *event,
                    UNUSED struct buffer *out)
{
    if (event->kind == TASK_NEW_CGROUP)
        container_namer_ask(self_of(enricher)->namer, event->cgroup.id, event->cgroup.path, true);
}

static void sampled(struct enricher *enricher, const struct unwound_sample *sample,
                    UNUSED struct buffer *out)
{
    struct container_enricher *self = self_of(enricher);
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
                                        .pod_id = container->pod_id,
                                        .scope = container->scope,
                                    });
}

static void round_ended(struct enricher *enricher, bool last, struct buffer *out)
{
    struct container_enricher *self = self_of(enricher);
    id_map_free(&self->sampled);
    container_namer_catch_up(self->namer, last);
    container_namer_report(self->namer, false, write_container, out);
}

static void output_restarted(struct enricher *enricher, struct buffer *out)
{
    container_namer_report(self_of(enricher)->namer, true, write_container, out);
}

static void destroy(struct enricher *enricher)
{
    struct container_enricher *self = self_of(enricher);
    if (self->namer)
        container_namer_stop(self->namer);
    id_map_free(&self->sampled);
    free(self);
}

static struct error *start_namer(const struct enricher_context *context,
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
    *namer = container_namer_start(catalog, TAKE(cgroupfs), context->shares);
    return *namer ? NULL : error_new("cannot start a thread");
}

struct enricher *container_enricher_new(const struct enricher_context *context)
{
    static const struct enricher_hooks hooks = {
        .drained = drained,
        .foreseen = foreseen,
        .applied = applied,
        .sampled = sampled,
        .round_ended = round_ended,
        .output_restarted = output_restarted,
        .destroy = destroy,
    };
    static const struct enricher_hooks idle_hooks = {.destroy = destroy};

    struct container_enricher *self = NEW(struct container_enricher);
    struct error *error = start_namer(context, &self->namer);
    if (error)
        log_error_as_warning(error_context(error, "containers will have only their ids"));
    self->enricher.hooks = self->namer ? &hooks : &idle_hooks;
    return &self->enricher;
}
