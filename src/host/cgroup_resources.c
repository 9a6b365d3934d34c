#include "host/cgroup_resources.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

/* On v1, "no limit" is a number near 2^63. */
#define HIGHEST_LIMIT (UINT64_C(1) << 62)

static const struct memory_names {
    const char *current, *record, *limits[2], *kills;
    const char *major_faults, *file_refaults, *anonymous_refaults;
} names_on_v1 = {"memory.usage_in_bytes",
                 "memory.max_usage_in_bytes",
                 {"memory.limit_in_bytes"},
                 "memory.oom_control",
                 "\ntotal_pgmajfault ",
                 "\ntotal_workingset_refault_file ",
                 "\ntotal_workingset_refault_anon "},
  names_on_v2 = {"memory.current",
                 "memory.peak",
                 {"memory.max", "memory.high"},
                 "memory.events",
                 "\npgmajfault ",
                 "\nworkingset_refault_file ",
                 "\nworkingset_refault_anon "};

static const struct hierarchy *home_of(const struct cgroup_usage *usage,
                                       const struct hierarchy *own)
{
    return own->folder >= 0 ? own : &usage->unified;
}

static int open_place(const struct cgroup_usage *usage, const struct hierarchy *own,
                      const char *place)
{
    return place ? hierarchy_open_folder(home_of(usage, own), place) : -1;
}

static const struct memory_names *memory_names(const struct cgroup_usage *usage)
{
    return usage->memory.folder >= 0 ? &names_on_v1 : &names_on_v2;
}

static bool read_number(int folder, const char *name, const char *key, uint64_t *number)
{
    struct cgroup_file file;
    if (!cgroup_file_read(folder, name, &file))
        return false;
    *number = cgroup_file_number(&file, key);
    return true;
}

/* Of the pids that it lists, in whatever order; 0 if there are none, or too many to read. */
static uint64_t sum_members(int folder)
{
    struct cgroup_file file;
    uint64_t sum = 0;
    if (!cgroup_file_read(folder, "cgroup.procs", &file) ||
        strlen(file.text) + 1 == sizeof(file.text))
        return 0;
    char *at = file.text;
    for (uint64_t pid; (pid = strtoull(at, &at, 10));)
        sum += pid * pid;
    return sum;
}

/* A place of another name will do only if it has the same members: it may count strangers too. */
static char *find_place(const struct resource_meter *meter, const struct hierarchy *own,
                        const char *controller)
{
    const struct cgroup_usage *usage = meter->usage;
    AUTO_CLOSE int namesake = open_place(usage, own, meter->path);
    if (namesake >= 0)
        return xstrdup(meter->path);
    AUTO_FREE char *place =
        cgroup_usage_place_of_threads(usage, meter->path, own->folder >= 0 ? controller : NULL);
    if (!place || text_equal(place, "/"))
        return NULL;
    AUTO_CLOSE int ours = cgroupfs_open_folder(usage->cgroupfs, meter->path);
    AUTO_CLOSE int theirs = open_place(usage, own, place);
    uint64_t members = sum_members(ours);
    return members && members == sum_members(theirs) ? TAKE(place) : NULL;
}

static void find_limit(struct resource_meter *meter)
{
    const struct memory_names *names = memory_names(meter->usage);
    AUTO_FREE char *place = xstrdup(meter->memory_place);
    AUTO_FREE char *found = NULL;
    AUTO_FREE char *twin = NULL;
    uint64_t lowest = HIGHEST_LIMIT;
    for (char *slash; (slash = strrchr(place, '/')); *slash = '\0') {
        AUTO_CLOSE int folder = open_place(meter->usage, &meter->usage->memory, place);
        for (size_t i = 0; i < ARRAY_SIZE(names->limits) && names->limits[i]; i++) {
            uint64_t limit = 0;
            if (!read_number(folder, names->limits[i], "", &limit) &&
                text_equal(place, meter->memory_place))
                return; /* it has just been removed */
            if (limit && limit < lowest) {
                lowest = limit;
                free(found);
                found = xstrdup(place);
                free(TAKE(twin));
            } else if (found && limit == lowest && !text_equal(found, place)) {
                free(twin);
                twin = xstrdup(place);
            }
        }
    }
    meter->totals.memory_limit = found ? lowest : 0;
    free(meter->limit_place);
    meter->limit_place = TAKE(found);
    free(meter->twin_place);
    meter->twin_place = TAKE(twin);
}

static bool read_hits_at(const struct resource_meter *meter, const char *place, uint64_t *hits)
{
    AUTO_CLOSE int folder = open_place(meter->usage, &meter->usage->memory, place);
    struct cgroup_file file;
    if (meter->usage->memory.folder < 0 && cgroup_file_read(folder, "memory.events.local", &file)) {
        *hits = cgroup_file_number(&file, "\nhigh ") + cgroup_file_number(&file, "\nmax ");
        return true;
    }
    uint64_t with_swap = 0;
    if (!read_number(folder, "memory.failcnt", "", hits))
        return false;
    read_number(folder, "memory.memsw.failcnt", "", &with_swap);
    *hits += with_swap;
    return true;
}

static void read_limit_hits(struct resource_meter *meter)
{
    uint64_t own, above = 0;
    if (read_hits_at(meter, meter->limit_place, &own) &&
        (!meter->twin_place || read_hits_at(meter, meter->twin_place, &above)))
        meter->totals.limit_hits = own + above;
}

/* False if the cgroup was removed before they were all read. */
static bool read_memory_counts(struct resource_meter *meter, bool finds_limit)
{
    AUTO_CLOSE int folder = open_place(meter->usage, &meter->usage->memory, meter->memory_place);
    const struct memory_names *names = memory_names(meter->usage);
    struct resource_totals *totals = &meter->totals;
    read_number(folder, names->kills, "\noom_kill ", &totals->oom_kills);
    read_number(folder, names->record, "", &totals->memory_record);
    if (finds_limit)
        find_limit(meter);
    read_limit_hits(meter);
    struct cgroup_file file;
    if (!cgroup_file_read(folder, "memory.stat", &file))
        return false;
    totals->major_faults = cgroup_file_number(&file, names->major_faults);
    totals->refaults = cgroup_file_number(&file, names->file_refaults) +
                       cgroup_file_number(&file, names->anonymous_refaults);
    return true;
}

/* What passes through such a device is counted again at the disks below it. */
static bool is_stacked(const char *line)
{
    int length = (int)strcspn(line, " ");
    AUTO_FREE char *mapper = xasprintf("/sys/dev/block/%.*s/dm", length, line);
    AUTO_FREE char *array = xasprintf("/sys/dev/block/%.*s/md", length, line);
    return access(mapper, F_OK) == 0 || access(array, F_OK) == 0;
}

/* Each line begins with a device. */
static uint64_t sum_disks(const char *text, const char *key)
{
    uint64_t sum = 0;
    for (const char *at = text; (at = strstr(at, key)); at++) {
        const char *end_of_last = memrchr(text, '\n', (size_t)(at - text));
        uint64_t bytes = strtoull(at + strlen(key), NULL, 10);
        sum += bytes && !is_stacked(end_of_last ? end_of_last + 1 : text) ? bytes : 0;
    }
    return sum;
}

static void read_io_counts(struct resource_meter *meter)
{
    bool on_v1 = meter->usage->blkio.folder >= 0;
    AUTO_CLOSE int folder = open_place(meter->usage, &meter->usage->blkio, meter->io_place);
    AUTO_CLOSE int descriptor =
        cgroup_file_open(folder, on_v1 ? "blkio.throttle.io_service_bytes_recursive" : "io.stat");
    struct cgroup_file file;
    bool lists_devices = cgroup_file_reread(descriptor, &file) && strchr(file.text, ':');
    /* On v1 a recent kernel counts only for disks that have had a limit, so silence is not zero. */
    meter->totals.has_io |= on_v1 ? lists_devices : descriptor >= 0;
    if (!lists_devices)
        return;
    meter->totals.io_read = sum_disks(file.text, on_v1 ? " Read " : " rbytes=");
    meter->totals.io_written = sum_disks(file.text, on_v1 ? " Write " : " wbytes=");
}

static bool read_pressure(const struct resource_meter *meter, struct kept_open *kept,
                          const char *name, uint64_t *total)
{
    struct cgroup_file file;
    if (!kept_open_read(kept, meter->keeps_files, &meter->usage->unified, meter->path, name, &file))
        return false;
    *total = cgroup_file_number(&file, "total=") * NS_PER_US;
    return true;
}

static bool read_memory(struct resource_meter *meter)
{
    const struct cgroup_usage *usage = meter->usage;
    struct cgroup_file file;
    if (!kept_open_read(&meter->memory, meter->keeps_files, home_of(usage, &usage->memory),
                        meter->memory_place, memory_names(usage)->current, &file))
        return false;
    meter->totals.memory = cgroup_file_number(&file, "");
    return true;
}

bool resource_meter_read(struct resource_meter *meter, bool thorough)
{
    const struct cgroup_usage *usage = meter->usage;
    struct resource_totals *totals = &meter->totals;
    if (thorough && !meter->memory_place)
        meter->memory_place = find_place(meter, &usage->memory, "memory");
    if (thorough && !meter->io_place)
        meter->io_place = find_place(meter, &usage->blkio, "blkio");

    const struct resource_totals before = *totals;
    bool has_memory = read_memory(meter);
    bool has_pressure =
        read_pressure(meter, &meter->memory_pressure, "memory.pressure", &totals->memory_pressure);
    read_pressure(meter, &meter->io_pressure, "io.pressure", &totals->io_pressure);
    bool pressed = totals->memory_pressure != before.memory_pressure ||
                   totals->io_pressure != before.io_pressure;
    totals->has_memory |= has_memory;
    /* Without pressure to go by, a cgroup that stays at its limit would seem to be at rest. */
    if (!thorough && !pressed && totals->memory == before.memory && has_pressure)
        return has_memory;
    has_memory = has_memory && read_memory_counts(meter, thorough || pressed);
    read_io_counts(meter);
    return has_memory;
}

bool resource_meter_has_own_limit(const struct resource_meter *meter)
{
    return meter->limit_place && text_equal(meter->limit_place, meter->memory_place);
}

void resource_meter_keep_files(struct resource_meter *meter, bool keeps)
{
    meter->keeps_files = keeps;
    if (keeps)
        return;
    kept_open_close(&meter->memory);
    kept_open_close(&meter->memory_pressure);
    kept_open_close(&meter->io_pressure);
}

void resource_meter_free(struct resource_meter *meter)
{
    resource_meter_keep_files(meter, false);
    free(meter->memory_place);
    free(meter->io_place);
    free(meter->twin_place);
    free(meter->limit_place);
}
