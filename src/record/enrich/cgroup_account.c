#include "record/enrich/cgroup_account.h"

#include "base/clock.h"

enum {
    /* Finding a cgroup's places and limits costs more than all else, and they seldom change. */
    FIRST_THOROUGH_READINGS = 3,
    READINGS_PER_THOROUGH = 10,
};

/* Samples and new cgroups reach the accounts within this time, unless the recorder is behind. */
#define USUAL_DELAY (NS_PER_SECOND / 2)

/* On v1 the count is in another hierarchy. A cgroup there that has used more than this is older. */
#define NEWBORN_CPU_TIME (NS_PER_SECOND / 2)

struct cgroup_account *cgroup_account_new(const struct cgroup_usage *usage, uint64_t id,
                                          const char *path)
{
    struct cgroup_account *account = NEW(struct cgroup_account);
    *account = (struct cgroup_account){.id = id, .path = xstrdup(path)};
    account->resources = (struct resource_meter){usage, account->path};
    return account;
}

void cgroup_account_free(struct cgroup_account *account)
{
    if (account->meter)
        cgroup_meter_close(account->meter);
    resource_meter_free(&account->resources);
    share_give_back(account->share, RESOURCE_ACCOUNTS, account->cost);
    share_release(account->share);
    free(account->path);
    free(account);
}

void cgroup_account_keep_files(struct cgroup_account *account, bool keeps)
{
    if (account->meter)
        cgroup_meter_keep_files(account->meter, keeps);
    resource_meter_keep_files(&account->resources, keeps);
}

static bool is_turn(const struct cgroup_account *account, uint64_t count)
{
    return (count + account->id) % READINGS_PER_THOROUGH == 0;
}

/* One that is exiting may still be listed. */
static void find_founder(struct cgroup_account *account, int32_t exiting)
{
    struct cgroup_file file;
    AUTO_CLOSE int folder = cgroupfs_open_folder(account->resources.usage->cgroupfs, account->path);
    cgroup_file_read(folder, "cgroup.procs", &file);
    account->founder = (int32_t)cgroup_file_number(&file, "");
    if (account->founder == exiting)
        account->founder = (int32_t)cgroup_file_number(&file, "\n");
}

/* False if its memory was not read. */
static bool read_resources(struct cgroup_account *account, bool thorough)
{
    struct resource_totals before = account->latest.resources, *now = &account->latest.resources;
    bool has_memory = resource_meter_read(&account->resources, thorough);
    *now = account->resources.totals;
    /* Counts that have only now come into sight are not of this moment. */
    struct resource_totals *written = &account->written.resources;
    if (!account->is_newborn && now->has_memory && !before.has_memory)
        *written = before = *now;
    if (!account->is_newborn && now->memory_limit != before.memory_limit)
        written->limit_hits = before.limit_hits = now->limit_hits;

    /* A peak between two readings shows only as a new record, or as a hit of its own limit. */
    uint64_t peak = now->memory_record > before.memory_record ? now->memory_record : now->memory;
    if (now->limit_hits > before.limit_hits && resource_meter_has_own_limit(&account->resources))
        peak = MAX(peak, MIN(now->memory_limit, now->memory_record));
    account->memory_peak = MAX(account->memory_peak, peak);
    return has_memory;
}

static void read_totals(struct cgroup_account *account, struct quota_survey *survey, bool is_last)
{
    struct cgroup_totals *latest = &account->latest;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (!cgroup_meter_cpu_time(account->meter, &latest->cpu_time)) {
        cgroup_meter_close(TAKE(account->meter));
        return;
    }
    account->counted_until = now;
    account->sampled_after = 0;
    /* An idle cgroup mostly costs one small read. */
    bool is_idle = latest->cpu_time == account->written.cpu_time && !account->was_active;
    if (is_idle && !is_last && account->readings++ && !is_turn(account, account->readings))
        return;
    bool thorough = is_idle || now < account->young_until ||
                    account->active_readings++ < FIRST_THOROUGH_READINGS ||
                    is_turn(account, account->active_readings);
    /* These come first, since a runtime may be about to remove the cgroup. */
    bool has_memory = read_resources(account, thorough || is_last);
    account->has_pressure |=
        cgroup_meter_pressure(account->meter, &latest->pressure, &latest->starved);
    if (is_idle)
        cgroup_meter_rest(account->meter);
    else
        latest->quotas = *cgroup_meter_quotas(account->meter, survey, thorough && !is_last);
    if (thorough || is_last)
        find_founder(account, is_last ? account->founder : 0);
    if (has_memory)
        account->may_have_more = account->founder != 0;
}

/* On v1 the count is in another hierarchy, where the cgroup may be made later, or never. */
static void open_meter(struct cgroup_account *account, struct quota_survey *survey)
{
    const struct cgroup_usage *usage = account->resources.usage;
    /* By now the path may have passed to a new cgroup, as when a container restarts. */
    if (cgroupfs_id_of_path(usage->cgroupfs, account->path) != account->id) {
        account->gone_at = clock_now(CLOCK_MONOTONIC);
        return;
    }
    uint64_t sampled = account->sampled_after;
    if (account->counted_until || !(account->meter = cgroup_meter_open(usage, account->path)))
        return;
    read_totals(account, survey, false);
    /* One that was made just now counts from zero, and any other from here. */
    bool may_be_older =
        cgroupfs_version(usage->cgroupfs) == 1 && account->latest.cpu_time >= NEWBORN_CPU_TIME;
    if (!account->meter || (account->is_newborn && !may_be_older))
        return;
    account->written = account->latest;
    account->counted_from = account->counted_until;
    account->sampled_before = sampled;
}

void cgroup_account_refresh(struct cgroup_account *account, struct quota_survey *survey)
{
    if (account->meter)
        read_totals(account, survey, false);
    if (!account->meter && !account->gone_at)
        open_meter(account, survey);
}

void cgroup_account_read_last(struct cgroup_account *account, struct quota_survey *survey)
{
    if (account->meter)
        read_totals(account, survey, true);
}

void cgroup_account_add_sample(struct cgroup_account *account, uint64_t time, uint64_t period)
{
    if (time < account->counted_from)
        account->sampled_before += period;
    else if (time > account->counted_until)
        account->sampled_after += period;
    else
        return;
    time_span_widen(&account->untold, (struct time_span){time, time});
}

/* A recorder that catches up must not put the CPU time of many seconds into one. */
static void date_back(const struct cgroup_account *account, struct usage_reading *reading)
{
    uint64_t since = account->untold.since, usual = reading->length * NS_PER_US;
    if (!since || since + usual + USUAL_DELAY >= reading->end)
        return;
    if (account->latest.cpu_time == account->written.cpu_time)
        reading->end = MIN(MAX(account->untold.until, since + usual), reading->end);
    reading->length = (uint32_t)MIN((reading->end - since) / NS_PER_US, UINT32_MAX);
}

static uint32_t growth(uint64_t before, uint64_t after, uint64_t unit)
{
    return after > before ? (uint32_t)MIN((after - before) / unit, UINT32_MAX) : 0;
}

static void take_quota(const struct cgroup_account *account, struct usage_reading *reading)
{
    struct cgroup_quota quota =
        cgroup_quotas_binding(&account->written.quotas, &account->latest.quotas);
    if (!quota.period)
        return;
    reading->flags |= quota.inherited ? USAGE_SHARES_QUOTA : 0;
    reading->counts.quota = growth(0, quota.time * 1000, quota.period);
    /* A quota that was not read a second ago may bring counts from long before. */
    if (quota.periods > 2 * ((uint64_t)reading->length * NS_PER_US / quota.period + 1))
        return;
    reading->counts.periods = growth(0, quota.periods, 1);
    reading->counts.throttled_periods = growth(0, quota.throttled_periods, 1);
    reading->counts.throttled_time = growth(0, quota.throttled_time, NS_PER_US);
}

static void take_resources(const struct resource_totals *before,
                           const struct resource_totals *after, struct usage_counts *counts)
{
    counts->limit_hits = growth(before->limit_hits, after->limit_hits, 1);
    counts->major_faults = growth(before->major_faults, after->major_faults, 1);
    counts->refaults = growth(before->refaults, after->refaults, 1);
    counts->oom_kills = growth(before->oom_kills, after->oom_kills, 1);
    counts->memory_pressure = growth(before->memory_pressure, after->memory_pressure, NS_PER_US);
    counts->io_read = growth(before->io_read, after->io_read, USAGE_IO_UNIT);
    counts->io_written = growth(before->io_written, after->io_written, USAGE_IO_UNIT);
    counts->io_pressure = growth(before->io_pressure, after->io_pressure, NS_PER_US);
}

void cgroup_account_take(struct cgroup_account *account, struct usage_reading *reading)
{
    const struct cgroup_totals *before = &account->written, *after = &account->latest;
    struct usage_counts *counts = &reading->counts;
    uint64_t sampled = account->sampled_before + account->sampled_after;
    if (sampled || account->is_newborn)
        date_back(account, reading);
    counts->cpu_time = growth(before->cpu_time, after->cpu_time + sampled, NS_PER_US);
    counts->pressure = growth(before->pressure, after->pressure, NS_PER_US);
    counts->starved = growth(before->starved, after->starved, NS_PER_US);
    take_resources(&before->resources, &after->resources, counts);
    if (counts->cpu_time || account->was_active)
        take_quota(account, reading);
    struct usage_counts own = *counts; /* less what a parent's limits give an idle cgroup too */
    own.quota = own.periods = own.throttled_periods = own.limit_hits = 0;
    account->was_active = memcmp(&own, &(struct usage_counts){0}, sizeof(own)) != 0;
    if (account->gone_at && account->may_have_more) {
        reading->flags |= USAGE_LACKS_END;
        account->was_active = true;
        account->may_have_more = false;
    }
    if (!account->was_active)
        *counts = (struct usage_counts){0};
    reading->flags |= account->was_active ? USAGE_ACTIVE : 0;
    reading->flags |= account->has_pressure ? USAGE_HAS_PRESSURE | USAGE_HAS_ALL_PRESSURES : 0;
    reading->flags |= after->resources.has_io ? USAGE_HAS_IO : 0;
    if (after->resources.has_memory && (account->was_active || account->memory_peak)) {
        reading->flags |= USAGE_HAS_MEMORY;
        counts->memory_peak = growth(0, account->memory_peak, USAGE_MEMORY_UNIT);
        counts->memory_limit = growth(0, after->resources.memory_limit, USAGE_MEMORY_UNIT);
    }
    account->written = account->latest;
    account->sampled_before = account->sampled_after = account->memory_peak = 0;
    account->untold = (struct time_span){0};
    account->is_newborn = false;
}
