#include "engine/stored_usage.h"

#include "base/clock.h"

static uint32_t series_of(struct profile *profile, struct interner *keys, const char *host,
                          const struct cgroup *cgroup)
{
    CLEANUP(buffer_free) struct buffer scratch = {0};
    struct labels labels = {.host = host};
    cgroup_fill_labels(cgroup, &labels, &scratch);
    labels_keep_texts(&labels, &profile->texts);
    const char *const key[] = {labels.host, labels.cgroup, labels.container, labels.pod};
    uint32_t index = interner_add(keys, key, sizeof(key));
    if (index == profile->usage.count)
        vector_push(&profile->usage, (struct usage_series){labels});
    return index;
}

static void add_reading(struct usage_series *series, const struct usage_reading *reading,
                        uint64_t wall_clock_offset)
{
    uint64_t end = reading->end + wall_clock_offset, start = end - reading->length * NS_PER_US;
    time_span_widen(&series->span, (struct time_span){start, end});
    series->watched += reading->length;
    series->has_pressure |= !!(reading->flags & USAGE_HAS_PRESSURE);
    series->has_all_pressures |= !!(reading->flags & USAGE_HAS_ALL_PRESSURES);
    series->lacks_end |= !!(reading->flags & USAGE_LACKS_END);
    series->has_io |= !!(reading->flags & USAGE_HAS_IO);
    if (reading->flags & USAGE_HAS_MEMORY) {
        series->has_memory = true;
        series->memory_limit = (uint64_t)reading->counts.memory_limit * USAGE_MEMORY_UNIT;
        series->memory_peak =
            MAX(series->memory_peak, (uint64_t)reading->counts.memory_peak * USAGE_MEMORY_UNIT);
    }
    if (!(reading->flags & USAGE_ACTIVE))
        return;
    series->shares_quota = reading->flags & USAGE_SHARES_QUOTA;
    vector_push(&series->seconds, (struct usage_second){start, reading->length, reading->counts});
}

void stored_usage_merge(struct profile *profile, struct interner *keys, const struct replay *replay)
{
    const struct features *features = replay->options.features;
    uint64_t offset = features_wall_clock_offset(features);
    struct filter *filter = replay->options.filter;
    /* For each cgroup, its series plus one, or 0 if it is not selected. */
    CLEANUP(interner_free) struct interner cgroups = {0};
    CLEANUP(vector_free) u32_vector series = {0};
    vector_for_each(reading, &replay->session->usage) {
        if (!filter_admits_time(filter, reading->end))
            continue;
        uint32_t slot = interner_add(&cgroups, &reading->cgroup, sizeof(reading->cgroup));
        if (slot == series.count) {
            const struct cgroup *cgroup =
                cgroup_table_get(&replay->session->cgroups, reading->cgroup);
            vector_push(&series, filter_admits_usage(filter, cgroup)
                                     ? series_of(profile, keys, features->hostname, cgroup) + 1
                                     : 0);
        }
        if (series.items[slot])
            add_reading(&profile->usage.items[series.items[slot] - 1], reading, offset);
    }
}
