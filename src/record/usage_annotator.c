/* Once a second, writes what the kernel has counted of each of the target's cgroups. */
#include "base/clock.h"
#include "format/usage_extension.h"
#include "host/cgroup_usage.h"
#include "record/annotator.h"

/* Searching for a cgroup's quotas costs more than all else, and they seldom change. */
enum {
    FIRST_QUOTA_SEARCHES = 3,
    READINGS_PER_QUOTA_SEARCH = 10,
};

/* A new cgroup that has used more than this was not made just now. */
#define NEWBORN_CPU_TIME (NS_PER_SECOND / 2)

/* The kernel's totals, as last read. */
struct totals {
    uint64_t cpu_time;
    struct cgroup_pressure pressure;
    struct cgroup_quotas quotas;
};

struct watched_cgroup {
    uint64_t id;
    struct cgroup_meter *meter;
    struct totals totals;
    uint64_t active_readings;
    bool was_active;
};

struct usage_annotator {
    struct annotator annotator;
    struct cgroupfs *cgroupfs;
    struct cgroup_usage *usage;
    struct id_map watched; /* by id */
    uint64_t last_time;
    uint64_t next_time;
    usage_readings readings;
};

static struct usage_annotator *usage_of(struct annotator *annotator)
{
    return container_of(annotator, struct usage_annotator, annotator);
}

static uint32_t saturate(uint64_t count)
{
    return (uint32_t)MIN(count, UINT32_MAX);
}

static uint32_t microseconds_between(uint64_t before, uint64_t after)
{
    return after > before ? saturate((after - before) / NS_PER_US) : 0;
}

static void read_pressure(struct watched_cgroup *cgroup, struct usage_reading *reading)
{
    struct cgroup_pressure pressure;
    if (!cgroup_meter_pressure(cgroup->meter, &pressure))
        return;
    reading->flags |= USAGE_HAS_PRESSURE;
    reading->pressure = microseconds_between(cgroup->totals.pressure.some, pressure.some);
    cgroup->totals.pressure = pressure;
}

static void read_quota(struct watched_cgroup *cgroup, struct usage_reading *reading)
{
    bool search = cgroup->active_readings++ < FIRST_QUOTA_SEARCHES ||
                  (cgroup->active_readings + cgroup->id) % READINGS_PER_QUOTA_SEARCH == 0;
    const struct cgroup_quotas *quotas = cgroup_meter_quotas(cgroup->meter, search);
    struct cgroup_quota quota = cgroup_quotas_binding(&cgroup->totals.quotas, quotas);
    cgroup->totals.quotas = *quotas;
    if (!quota.period)
        return;
    reading->flags |= quota.inherited ? USAGE_SHARES_QUOTA : 0;
    reading->quota = saturate(quota.time * 1000 / quota.period);
    /* A quota that was not read a second ago may bring counts from long before. */
    if (quota.periods > 2 * ((uint64_t)reading->length * NS_PER_US / quota.period + 1))
        return;
    reading->periods = saturate(quota.periods);
    reading->throttled_periods = saturate(quota.throttled_periods);
    reading->throttled_time = microseconds_between(0, quota.throttled_time);
}

/* False if it has gone. An idle cgroup costs one small read. */
static bool read_cgroup(struct watched_cgroup *cgroup, struct usage_reading *reading)
{
    uint64_t cpu_time;
    if (!cgroup_meter_cpu_time(cgroup->meter, &cpu_time))
        return false;
    reading->cpu_time = microseconds_between(cgroup->totals.cpu_time, cpu_time);
    cgroup->totals.cpu_time = cpu_time;
    if (reading->cpu_time || cgroup->was_active) {
        read_pressure(cgroup, reading);
        read_quota(cgroup, reading);
    }
    cgroup->was_active = reading->cpu_time || reading->pressure || reading->throttled_time;
    reading->flags |= cgroup->was_active ? USAGE_ACTIVE : 0;
    return true;
}

static void cgroup_free(struct watched_cgroup *cgroup)
{
    cgroup_meter_close(cgroup->meter);
    free(cgroup);
}

static void applied(struct annotator *annotator, const struct record *record, UNUSED uint64_t time,
                    UNUSED struct buffer *out)
{
    struct usage_annotator *self = usage_of(annotator);
    struct cgroup_record named;
    /* By now the path may have passed to a new cgroup, as when a container restarts. */
    if (record->type != PERF_RECORD_CGROUP || !cgroup_record_decode(record, &named) ||
        id_map_get(&self->watched, named.id) ||
        cgroupfs_id_of_path(self->cgroupfs, named.path) != named.id)
        return;
    struct cgroup_meter *meter = cgroup_meter_open(self->usage, named.path);
    if (!meter)
        return;
    struct watched_cgroup *cgroup = NEW(struct watched_cgroup);
    *cgroup = (struct watched_cgroup){.id = named.id, .meter = meter};
    id_map_put(&self->watched, named.id, cgroup);

    /* One that was made just now counts from zero, and any other from here. */
    read_cgroup(cgroup, &(struct usage_reading){0});
    if (self->last_time && cgroup->totals.cpu_time < NEWBORN_CPU_TIME)
        cgroup->totals = (struct totals){0};
}

static int compare_readings(const void *left, const void *right)
{
    return COMPARE(((const struct usage_reading *)left)->cgroup,
                   ((const struct usage_reading *)right)->cgroup);
}

static void read_all(struct usage_annotator *self, uint64_t now)
{
    CLEANUP(vector_free) u64_vector gone = {0};
    self->readings.count = 0;
    id_map_for_each(slot, &self->watched) {
        struct watched_cgroup *cgroup = slot->item;
        struct usage_reading reading = {
            .cgroup = cgroup->id, .end = now, .length = microseconds_between(self->last_time, now)};
        if (read_cgroup(cgroup, &reading))
            vector_push(&self->readings, reading);
        else
            vector_push(&gone, cgroup->id);
    }
    vector_for_each(id, &gone)
        cgroup_free(id_map_remove(&self->watched, *id));
    vector_sort(&self->readings, compare_readings);
}

static void round_ended(struct annotator *annotator, UNUSED bool last, struct buffer *out)
{
    struct usage_annotator *self = usage_of(annotator);
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (now < self->next_time)
        return;
    if (self->last_time) {
        read_all(self, now);
        usage_extension_encode(out, &self->readings);
    }
    self->last_time = now;
    bool on_time = now - self->next_time < NS_PER_SECOND / 2;
    self->next_time = (on_time ? self->next_time : now) + NS_PER_SECOND;
}

static void destroy(struct annotator *annotator)
{
    struct usage_annotator *self = usage_of(annotator);
    id_map_for_each(slot, &self->watched)
        cgroup_free(slot->item);
    id_map_free(&self->watched);
    vector_free(&self->readings);
    cgroup_usage_close(self->usage);
    cgroupfs_close(self->cgroupfs);
    free(self);
}

struct annotator *usage_annotator_new(void)
{
    static const struct annotator_hooks hooks = {
        .applied = applied,
        .round_ended = round_ended,
        .destroy = destroy,
    };
    struct cgroupfs *cgroupfs;
    AUTO(error) *no_cgroups = cgroupfs_open(&cgroupfs); /* the recorder has said so */
    if (no_cgroups)
        return NULL;
    struct usage_annotator *self = NEW(struct usage_annotator);
    *self = (struct usage_annotator){
        .annotator = {&hooks}, .cgroupfs = cgroupfs, .usage = cgroup_usage_open(cgroupfs)};
    return &self->annotator;
}
