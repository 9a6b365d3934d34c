#include "engine/stored_usage.h"

#include "base/clock.h"

static uint32_t series_of(struct profile *profile, struct interner *keys, const char *host,
                          const struct cgroup *cgroup)
{
    CLEANUP(buffer_free) struct buffer scratch = {0};
    struct labels labels = {0};
    cgroup_fill_labels(cgroup, &labels, &scratch);
    struct usage_series series = {
        .host = interner_text(&profile->texts, host),
        .cgroup = interner_text(&profile->texts, labels.cgroup),
        .container = interner_text(&profile->texts, labels.container),
        .pod = interner_text(&profile->texts, labels.pod),
    };
    const char *const key[] = {series.host, series.cgroup, series.container};
    uint32_t index = interner_add(keys, key, sizeof(key));
    if (index == profile->usage.count)
        vector_push(&profile->usage, series);
    return index;
}

static void add_reading(struct usage_series *series, const struct usage_reading *reading,
                        uint64_t wall_clock_offset)
{
    series->watched += reading->length;
    series->has_pressure |= !!(reading->flags & USAGE_HAS_PRESSURE);
    if (!(reading->flags & USAGE_ACTIVE))
        return;
    series->shares_quota = reading->flags & USAGE_SHARES_QUOTA;
    vector_push(&series->seconds,
                (struct usage_second){
                    .time = reading->end - reading->length * NS_PER_US + wall_clock_offset,
                    .length = reading->length,
                    .cpu_time = reading->cpu_time,
                    .quota = reading->quota,
                    .periods = reading->periods,
                    .throttled_periods = reading->throttled_periods,
                    .throttled_time = reading->throttled_time,
                    .pressure = reading->pressure,
                });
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
