#include "record/source/scripted_source.h"

#include <semaphore.h>

#include "base/clock.h"
#include "base/id_map.h"

#define NAP NS_PER_MS

struct scripted_source {
    struct sample_source source;
    struct scripted_options options;
    struct target_options chosen;

    uint64_t start; /* 0 until sampling starts */
    unsigned passes;
    bool is_over;
    sem_t ended;
    struct buffer records;
    struct record_encoder encoder;
    size_t missed_at; /* among those records */
    uint64_t missed_until;
    u64_vector lost; /* for each stored event */
    struct id_map last_changes;
};

static struct scripted_source *self_of(const struct sample_source *source)
{
    return container_of(source, struct scripted_source, source);
}

static void do_nothing(UNUSED struct sample_source *source)
{
}

static void start_sampling(struct sample_source *source)
{
    self_of(source)->start = clock_now(CLOCK_MONOTONIC);
}

static void stop_sampling(struct sample_source *source)
{
    if (!self_of(source)->is_over)
        sem_post(&self_of(source)->ended);
    self_of(source)->is_over = true;
}

static bool nap(UNUSED struct sample_source *source, uint64_t timeout)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)MIN(timeout, NAP)}, NULL);
    return false;
}

static void pull(struct sample_source *source, bool tasks_only,
                 const struct source_visitor *visitor)
{
    struct scripted_source *self = self_of(source);
    if (tasks_only || !self->start || self->is_over)
        return;
    bool goes_on = self->options.script(self, self->passes++, self->options.context);
    for (struct record record = {0}; buffer_next_record(&self->records, &record);) {
        visitor->take(visitor->context, record.bytes);
        if ((const char *)record.bytes + record.size == self->records.data + self->missed_at)
            visitor->missed_tasks(visitor->context, (struct time_span){0, self->missed_until});
    }
    self->records.size = self->missed_at = 0;
    if (!goes_on)
        stop_sampling(source);
}

static void add_losses(const struct sample_source *source, u64_vector *lost)
{
    for (size_t index = 0; index < lost->count; index++)
        lost->items[index] += self_of(source)->lost.items[index];
}

static uint64_t last_change(const struct sample_source *source, int32_t id)
{
    return (uintptr_t)id_map_get(&self_of(source)->last_changes, (uint32_t)id) ?: UINT64_MAX;
}

static bool follow_target(UNUSED struct sample_source *source)
{
    return false;
}

static uint64_t read_count(UNUSED const struct sample_source *source,
                           UNUSED const struct event *event)
{
    return 0;
}

static void close_source(struct sample_source *source)
{
    struct scripted_source *self = self_of(source);
    event_plan_free(&source->plan);
    target_close(source->target);
    vector_free(&source->ids);
    vector_free(&self->chosen.cpus);
    vector_free(&self->lost);
    id_map_free(&self->last_changes);
    buffer_free(&self->records);
    sem_destroy(&self->ended);
    free(self);
}

static struct target *make_target(struct scripted_source *self)
{
    struct target *target = NEW(struct target);
    bool wide = self->options.has_strangers;
    *target = (struct target){&self->chosen, wide ? TARGET_MACHINE : TARGET_COMMAND};
    for (int cpu = 0; cpu < self->options.cpu_count; cpu++) {
        vector_push(&target->cpus, cpu);
        if (wide)
            vector_push(&self->chosen.cpus, cpu);
    }
    if (!wide)
        vector_push(&target->threads, (struct target_thread){SCRIPTED_PID, SCRIPTED_PID});
    target->cgroupfs_error = cgroupfs_open(&target->cgroupfs);
    return target;
}

static uint64_t id_of(const struct event *event, int cpu)
{
    return event->ids.items[cpu];
}

static void give_ids(struct sample_source *source)
{
    struct event_plan *plan = &source->plan;
    uint64_t id = 0;
    vector_for_each(event, &plan->kernel.events) {
        struct event *stored = event_plan_stored(plan, *event);
        for (int cpu = 0; cpu <= source->highest_cpu; cpu++) {
            event_list_add_id(&plan->kernel, *event, ++id);
            if (stored->index != (*event)->index)
                continue;
            event_list_add_id(&plan->stored, stored, id);
            vector_push(&source->ids, (struct id_index_entry){id, (uint64_t)cpu, cpu, -1});
        }
    }
}

struct error *scripted_source_open(const struct scripted_options *options,
                                   struct sample_source **opened)
{
    static const struct source_hooks hooks = {
        .start_tracking = do_nothing,
        .start_sampling = start_sampling,
        .stop_sampling = stop_sampling,
        .wait = nap,
        .wake = do_nothing,
        .pull = pull,
        .add_losses = add_losses,
        .last_change = last_change,
        .follow_target = follow_target,
        .close = close_source,
        .read_count = read_count,
    };
    struct scripted_source *self = NEW(struct scripted_source);
    self->options = *options;
    sem_init(&self->ended, 0, 0);
    struct sample_source *source = *opened = &self->source;
    *source =
        (struct sample_source){&hooks, make_target(self), .highest_cpu = options->cpu_count - 1};

    struct perf_rights rights = {
        .own_tasks = true,
        .kernel = true,
        .whole_cpus = options->has_strangers,
        .namespaces = true,
        .cgroup_ids = true,
        .lost_counts = true,
        .max_frequency = UINT32_MAX,
    };
    struct event_host host = {rights, options->trials ?: &kernel_event_trials, options->pmu_folder};
    TRY(event_plan_make(&source->plan, options->sampling, source->target, host));
    TRY(event_plan_lay_out(&source->plan, source->target, (size_t)options->cpu_count, UINT64_MAX));
    give_ids(source);
    vector_extend_to(&self->lost, source->plan.stored.events.count);
    return NULL;
}

void scripted_source_await_end(struct sample_source *source)
{
    while (sem_wait(&self_of(source)->ended) != 0)
        continue;
}

const struct record_encoder *script_encoder(struct scripted_source *source, enum event_role role,
                                            struct stamp stamp)
{
    const struct event_plan *plan = &source->source.plan;
    const struct event *event = plan->with_role[role];
    while (role == ROLE_SAMPLED &&
           !event_spec_fits_cpu(&plan->specs.items[event->index], stamp.cpu))
        event = plan->kernel.events.items[event->index + 1];
    stamp.time += source->start;
    stamp.id = stamp.stream_id = id_of(event, stamp.cpu);
    source->encoder = (struct record_encoder){&source->records, event, stamp};
    return &source->encoder;
}

void script_sample(struct scripted_source *source, struct sample sample)
{
    const struct record_encoder *encoder = script_encoder(source, ROLE_SAMPLED, sample.stamp);
    sample.stamp = encoder->stamp;
    sample_encode(encoder->out, encoder->event, &sample);
}

void script_lose(struct scripted_source *source, enum event_role role, struct stamp stamp,
                 uint64_t count, bool announced)
{
    const struct record_encoder *encoder = script_encoder(source, role, stamp);
    source->lost.items[event_plan_stored(&source->source.plan, encoder->event)->index] += count;
    if (announced)
        lost_record_encode(encoder, &(struct lost_record){encoder->stamp.id, count});
}

void script_miss_tasks(struct scripted_source *source, uint64_t until)
{
    source->missed_at = source->records.size;
    source->missed_until = source->start + until;
}

void script_last_change(struct scripted_source *source, int32_t id, uint64_t time)
{
    id_map_put(&source->last_changes, (uint32_t)id, (void *)(uintptr_t)(source->start + time));
}
