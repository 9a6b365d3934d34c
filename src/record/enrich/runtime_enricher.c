/* Keeps up with which processes run which runtimes, and with what names their functions. */
#include "base/clock.h"
#include "record/enrich/enricher.h"

#define LONGEST_START (2 * NS_PER_SECOND)

struct runtime_enricher {
    struct enricher enricher;
    struct runtime_processes *processes;
    struct kernel_readers readers;
    struct descriptions descriptions;
    uint64_t time; /* of the newest record so far */
};

static struct runtime_enricher *self_of(struct enricher *enricher)
{
    return container_of(enricher, struct runtime_enricher, enricher);
}

static void described(struct enricher *enricher, struct sample_bytes message)
{
    descriptions_add(&self_of(enricher)->descriptions, message.bytes, message.size);
}

static void sampling_starts(struct enricher *enricher, UNUSED struct buffer *out)
{
    runtime_processes_catch_up(self_of(enricher)->processes, LONGEST_START);
}

static void round_begins(struct enricher *enricher)
{
    runtime_processes_watch(self_of(enricher)->processes);
}

static void applied(struct enricher *enricher, const struct task_event *event,
                    UNUSED struct buffer *out)
{
    self_of(enricher)->time = MAX(self_of(enricher)->time, event->stamp.time);
}

static void round_ended(struct enricher *enricher, UNUSED bool last, UNUSED struct buffer *out)
{
    struct runtime_enricher *self = self_of(enricher);
    descriptions_sweep(&self->descriptions);
    runtime_processes_sweep(self->processes, self->time);
}

static void destroy(struct enricher *enricher)
{
    struct runtime_enricher *self = self_of(enricher);
    runtime_processes_stop(self->processes);
    kernel_readers_free(&self->readers);
    descriptions_free(&self->descriptions);
    free(self);
}

/* Loading takes up to a tenth of a second, for which the command would run without its frames. */
static void load_ahead(struct kernel_readers *readers, char *const *command)
{
    for (; command && *command; command++) {
        const struct runtime *runtime = runtime_of_command(*command);
        if (runtime && runtime->program)
            error_free(kernel_readers_load(readers, runtime)); /* told if it is needed */
    }
}

struct enricher *runtime_enricher_new(struct enricher_context *context)
{
    static const struct enricher_hooks hooks = {
        .described = described,
        .sampling_starts = sampling_starts,
        .round_begins = round_begins,
        .applied = applied,
        .round_ended = round_ended,
        .destroy = destroy,
    };
    struct runtime_enricher *self = NEW(struct runtime_enricher);
    self->enricher.hooks = &hooks;
    self->readers = (struct kernel_readers){context->sampler, context->why_no_sampler,
                                            &self->descriptions, context->tap};
    load_ahead(&self->readers, context->command);
    if (!(self->processes = runtime_processes_start(context->files, &self->readers))) {
        kernel_readers_free(&self->readers);
        free(self);
        return NULL;
    }
    descriptions_init(&self->descriptions, context->sampler);
    context->runtimes = self->processes;
    context->descriptions = &self->descriptions;
    return &self->enricher;
}
