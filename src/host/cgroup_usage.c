#include "host/cgroup_usage.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "host/mounts.h"
#include "host/procfs.h"

struct hierarchy {
    int folder; /* -1 if it is not mounted */
    char *top;  /* the path of the cgroup that is mounted */
};

struct cgroup_usage {
    const struct cgroupfs *cgroupfs;
    struct hierarchy cpu, cpuacct, unified;
    bool true_task_paths; /* in /proc, which a cgroup namespace cuts short */
};

struct small_file {
    char text[1024];
};

/* `controller` is NULL for v2. */
static struct hierarchy hierarchy_open(const struct mount_table *mounts, const char *controller,
                                       bool true_paths)
{
    const struct mount_entry *widest = NULL;
    vector_for_each(mount, &mounts->entries) {
        bool matches = controller ? text_equal(mount->type, "cgroup") &&
                                        comma_list_has(mount->options, controller)
                                  : text_equal(mount->type, "cgroup2");
        if (matches && (!widest || strlen(mount->root) < strlen(widest->root)))
            widest = mount;
    }
    if (!widest)
        return (struct hierarchy){.folder = -1};
    return (struct hierarchy){open(widest->point, O_PATH | O_DIRECTORY | O_CLOEXEC),
                              xstrdup(true_paths ? widest->root : "/")};
}

static void hierarchy_close(struct hierarchy *hierarchy)
{
    cleanup_descriptor(&hierarchy->folder);
    free(hierarchy->top);
}

static int open_folder(const struct hierarchy *hierarchy, const char *path)
{
    if (hierarchy->folder < 0 || !path_is_within(path, hierarchy->top))
        return -1;
    const char *below = path + strlen(hierarchy->top);
    below += *below == '/';
    return openat(hierarchy->folder, *below ? below : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

struct cgroup_usage *cgroup_usage_open(const struct cgroupfs *cgroupfs)
{
    CLEANUP(mount_table_free) struct mount_table mounts = {0};
    error_free(mount_table_read(&mounts, 0));
    bool true_paths = procfs_in_initial_namespace(NAMESPACE_CGROUP);
    struct cgroup_usage *usage = NEW(struct cgroup_usage);
    *usage = (struct cgroup_usage){
        .cgroupfs = cgroupfs,
        .cpu = hierarchy_open(&mounts, "cpu", true_paths),
        .cpuacct = hierarchy_open(&mounts, "cpuacct", true_paths),
        .unified = hierarchy_open(&mounts, NULL, true_paths),
        .true_task_paths = true_paths,
    };
    return usage;
}

void cgroup_usage_close(struct cgroup_usage *usage)
{
    if (!usage)
        return;
    hierarchy_close(&usage->cpu);
    hierarchy_close(&usage->cpuacct);
    hierarchy_close(&usage->unified);
    free(usage);
}

static int open_file(int folder, const char *name)
{
    return folder < 0 ? -1 : openat(folder, name, O_RDONLY | O_CLOEXEC);
}

/* Reads as much of its start as there is room for. */
static bool read_start(int descriptor, struct small_file *file)
{
    ssize_t size = descriptor < 0 ? -1 : pread(descriptor, file->text, sizeof(file->text) - 1, 0);
    file->text[MAX(size, 0)] = '\0';
    return size > 0;
}

static bool read_small(int folder, const char *name, struct small_file *file)
{
    AUTO_CLOSE int descriptor = open_file(folder, name);
    return read_start(descriptor, file);
}

static int open_in(const struct hierarchy *hierarchy, const char *path, const char *name)
{
    AUTO_CLOSE int folder = open_folder(hierarchy, path);
    return open_file(folder, name);
}

/* 0 if `key` is not there. */
static uint64_t number_after(const char *text, const char *key)
{
    const char *found = text ? strstr(text, key) : NULL;
    return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

static int open_cpu_time(const struct cgroup_usage *usage, const char *path)
{
    int descriptor = open_in(&usage->unified, path, "cpu.stat");
    return descriptor >= 0 ? descriptor : open_in(&usage->cpuacct, path, "cpuacct.usage");
}

static bool read_cpu_time(int descriptor, uint64_t *time)
{
    struct small_file file;
    if (!read_start(descriptor, &file))
        return false;
    *time = number_after(file.text, "usage_usec ") * NS_PER_US ?: number_after(file.text, "");
    return true;
}

static bool read_pressure(int descriptor, struct cgroup_pressure *pressure)
{
    struct small_file file;
    if (!read_start(descriptor, &file))
        return false;
    pressure->some = number_after(file.text, "total=") * NS_PER_US;
    pressure->full = number_after(strstr(file.text, "full "), "total=") * NS_PER_US;
    return true;
}

static int find_any_thread(const struct cgroupfs *cgroupfs, const char *path)
{
    struct small_file file;
    AUTO_CLOSE int folder = cgroupfs_open_folder(cgroupfs, path);
    read_small(folder, cgroupfs_version(cgroupfs) == 1 ? "tasks" : "cgroup.threads", &file);
    return (int)number_after(file.text, "");
}

/* The cgroup's path in the cpu controller's hierarchy, for the caller to free. */
static char *find_cpu_path(const struct cgroup_usage *usage, const char *path)
{
    bool on_v1 = usage->cpu.folder >= 0;
    char *found = NULL;
    if (usage->true_task_paths && (on_v1 || cgroupfs_version(usage->cgroupfs) == 1)) {
        int tid = find_any_thread(usage->cgroupfs, path);
        found = tid ? procfs_read_cgroup(tid, on_v1 ? "cpu" : NULL) : NULL;
    }
    return found ?: xstrdup(path);
}

/* Sets the time and the period. False if this cgroup has no quota. */
static bool read_allowance(int folder, bool on_v1, struct cgroup_quota *quota)
{
    struct small_file file;
    if (!read_small(folder, on_v1 ? "cpu.cfs_quota_us" : "cpu.max", &file) ||
        !strchr("123456789", file.text[0]))
        return false;
    quota->time = number_after(file.text, "") * NS_PER_US;
    if (on_v1)
        read_small(folder, "cpu.cfs_period_us", &file);
    quota->period = number_after(file.text, on_v1 ? "" : " ") * NS_PER_US;
    return quota->period;
}

static bool read_throttling(int descriptor, bool on_v1, struct cgroup_quota *quota)
{
    struct small_file file;
    if (!read_start(descriptor, &file))
        return false;
    quota->periods = number_after(file.text, "nr_periods ");
    quota->throttled_periods = number_after(file.text, "nr_throttled ");
    quota->throttled_time = on_v1 ? number_after(file.text, "throttled_time ")
                                  : number_after(file.text, "throttled_usec ") * NS_PER_US;
    return true;
}

/* Returns a descriptor of the file with its counts, or -1 if this cgroup has no quota. */
static int read_quota(int folder, bool on_v1, struct cgroup_quota *quota)
{
    struct stat status;
    if (!read_allowance(folder, on_v1, quota) || fstat(folder, &status) != 0)
        return -1;
    quota->id = status.st_ino;
    AUTO_CLOSE int counts = open_file(folder, "cpu.stat");
    return read_throttling(counts, on_v1, quota) ? take_descriptor(&counts) : -1;
}

/* A cgroup that is removed between two reads must not pass for one without a quota. */
static bool is_still_there(int folder)
{
    return folder >= 0 && faccessat(folder, "cgroup.procs", F_OK, 0) == 0;
}

/* `counts`, unless it is NULL, gets a descriptor for each quota. */
static bool find_quotas(const struct cgroup_usage *usage, const char *path,
                        struct cgroup_quotas *quotas, int *counts)
{
    bool on_v1 = usage->cpu.folder >= 0;
    const struct hierarchy *hierarchy = on_v1 ? &usage->cpu : &usage->unified;
    AUTO_FREE char *place = find_cpu_path(usage, path);
    bool inherited = !text_equal(place, path) && path_is_within(path, place);
    *quotas = (struct cgroup_quotas){0};
    if (text_equal(place, "/"))
        return hierarchy->folder >= 0;

    bool known = false;
    for (char *slash; (slash = strrchr(place, '/')) && quotas->count < CGROUP_QUOTA_LIMIT;) {
        AUTO_CLOSE int folder = open_folder(hierarchy, place);
        struct cgroup_quota quota = {.inherited = inherited};
        AUTO_CLOSE int descriptor = read_quota(folder, on_v1, &quota);
        if (descriptor >= 0) {
            if (counts)
                counts[quotas->count] = take_descriptor(&descriptor);
            quotas->items[quotas->count++] = quota;
        } else if (!is_still_there(folder)) {
            break;
        }
        known = inherited = true;
        *slash = '\0';
    }
    return known;
}

bool cgroup_usage_quotas(const struct cgroup_usage *usage, const char *path,
                         struct cgroup_quotas *quotas)
{
    return find_quotas(usage, path, quotas, NULL);
}

static struct cgroup_quota quota_since(const struct cgroup_quotas *before,
                                       struct cgroup_quota quota)
{
    for (size_t i = 0; i < before->count; i++) {
        const struct cgroup_quota *earlier = &before->items[i];
        if (earlier->id != quota.id || earlier->periods > quota.periods)
            continue;
        quota.periods -= earlier->periods;
        quota.throttled_periods -= earlier->throttled_periods;
        quota.throttled_time -= earlier->throttled_time;
    }
    return quota;
}

static double ratio(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

static bool binds_more(const struct cgroup_quota *left, const struct cgroup_quota *right)
{
    int order = COMPARE(ratio(left->throttled_periods, left->periods),
                        ratio(right->throttled_periods, right->periods));
    return order ? order > 0 : ratio(left->time, left->period) < ratio(right->time, right->period);
}

struct cgroup_quota cgroup_quotas_binding(const struct cgroup_quotas *before,
                                          const struct cgroup_quotas *after)
{
    struct cgroup_quota binding = {0};
    for (size_t i = 0; i < after->count; i++) {
        struct cgroup_quota quota = quota_since(before, after->items[i]);
        if (!i || binds_more(&quota, &binding))
            binding = quota;
    }
    return binding;
}

char *cgroup_usage_place_of_task(const struct cgroup_usage *usage, int tid)
{
    AUTO_FREE char *on_v1 = procfs_read_cgroup(tid, "cpu");
    if (on_v1)
        return usage->cpu.folder >= 0 && usage->true_task_paths ? TAKE(on_v1) : NULL;
    if (cgroupfs_version(usage->cgroupfs) == 2)
        return cgroupfs_path_of_task(usage->cgroupfs, tid);
    return usage->true_task_paths ? procfs_read_cgroup(tid, NULL) : NULL;
}

bool cgroup_usage_own_quota(const struct cgroup_usage *usage, const char *place,
                            struct cgroup_quota *quota)
{
    bool on_v1 = usage->cpu.folder >= 0;
    AUTO_CLOSE int folder = open_folder(on_v1 ? &usage->cpu : &usage->unified, place);
    *quota = (struct cgroup_quota){0};
    AUTO_CLOSE int counts = read_quota(folder, on_v1, quota);
    if (counts >= 0)
        return true;
    *quota = (struct cgroup_quota){0};
    return is_still_there(folder);
}

struct cgroup_meter {
    const struct cgroup_usage *usage;
    char *path;
    int cpu_time;
    int pressure;
    struct cgroup_quotas quotas;
    int quota_counts[CGROUP_QUOTA_LIMIT];
};

struct cgroup_meter *cgroup_meter_open(const struct cgroup_usage *usage, const char *path)
{
    int cpu_time = open_cpu_time(usage, path);
    if (cpu_time < 0)
        return NULL;
    struct cgroup_meter *meter = NEW(struct cgroup_meter);
    *meter = (struct cgroup_meter){usage, xstrdup(path), cpu_time,
                                   open_in(&usage->unified, path, "cpu.pressure")};
    return meter;
}

static void forget_quotas(struct cgroup_meter *meter)
{
    while (meter->quotas.count)
        close(meter->quota_counts[--meter->quotas.count]);
}

void cgroup_meter_close(struct cgroup_meter *meter)
{
    forget_quotas(meter);
    cleanup_descriptor(&meter->cpu_time);
    cleanup_descriptor(&meter->pressure);
    free(meter->path);
    free(meter);
}

bool cgroup_meter_cpu_time(const struct cgroup_meter *meter, uint64_t *time)
{
    return read_cpu_time(meter->cpu_time, time);
}

bool cgroup_meter_pressure(const struct cgroup_meter *meter, struct cgroup_pressure *pressure)
{
    return read_pressure(meter->pressure, pressure);
}

/* False if any could not be read. That one keeps the counts that it had. */
static bool update_quota_counts(struct cgroup_meter *meter)
{
    bool on_v1 = meter->usage->cpu.folder >= 0;
    bool all = true;
    for (size_t i = 0; i < meter->quotas.count; i++)
        all &= read_throttling(meter->quota_counts[i], on_v1, &meter->quotas.items[i]);
    return all;
}

const struct cgroup_quotas *cgroup_meter_quotas(struct cgroup_meter *meter, bool search)
{
    if (!search && update_quota_counts(meter))
        return &meter->quotas;
    struct cgroup_quotas found;
    int counts[CGROUP_QUOTA_LIMIT];
    if (find_quotas(meter->usage, meter->path, &found, counts)) {
        forget_quotas(meter);
        meter->quotas = found;
        memcpy(meter->quota_counts, counts, found.count * sizeof(*counts));
    } else {
        /* A runtime removes a cgroup one hierarchy at a time. Its quota held until then. */
        update_quota_counts(meter);
    }
    return &meter->quotas;
}
