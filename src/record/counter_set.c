#include "record/counter_set.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "record/counter_open.h"

enum {
    SPARE_DESCRIPTORS = 64
};

struct counter {
    int descriptor;
    bool follows_presence; /* see open_presence() */
    bool leads;
    size_t place;              /* its index among those of a CPU */
    struct stat_count *count;  /* NULL for the presence itself */
    struct stat_count earlier; /* counted in cgroups that had the same path */
};

struct opening {
    struct counter_set *set;
    const event_specs *specs;
    const struct target *target;
    struct stat_counts *counts;
};

bool counter_set_fits(const event_specs *specs, const struct target *target)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    size_t for_each_cgroup = 1 + target->cpus.count * specs->count;
    return target->cgroups.count * for_each_cgroup + SPARE_DESCRIPTORS <= limit.rlim_cur;
}

static void prepare(const struct opening *opening, struct perf_event_attr *attr, bool leads)
{
    attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr->inherit = !target_is_wide(opening->target);
    attr->disabled = leads;
    attr->enable_on_exec = leads && opening->set->starts_at_exec;
}

/*
 * A task's counter on one CPU stays "enabled" while the task runs on another, which would look like
 * multiplexing. This event runs whenever the task is here, and so has the time to scale by.
 */
static struct error *open_presence(const struct opening *opening,
                                   const struct perf_event_place *place, int *presence)
{
    struct perf_event_attr attr = counter_software_attr(PERF_COUNT_SW_DUMMY);
    attr.exclude_kernel = attr.exclude_hv = 1;
    prepare(opening, &attr, true);
    TRY(counter_open(&attr, place, &(struct stat_event){0}, presence));
    if (*presence >= 0)
        vector_push(&opening->set->counters,
                    (struct counter){.descriptor = *presence, .leads = true});
    return NULL;
}

/* `place->leader` is that of the spec's group so far. A member that does not fit may go alone. */
static struct error *open_member(const struct opening *opening, size_t index,
                                 struct perf_event_place *place, struct counter *counter)
{
    const struct event_spec *spec = &opening->specs->items[index];
    struct perf_event_attr attr = counter_attr(spec);
    counter->leads = place->leader < 0;
    prepare(opening, &attr, counter->leads);
    AUTO(error) *error =
        counter_open(&attr, place, &opening->counts->events.items[index], &counter->descriptor);
    if (error && error->errnum == EINVAL && spec->weak_group && !counter->leads) {
        place->leader = -1;
        return open_member(opening, index, place, counter);
    }
    if (counter->leads)
        place->leader = counter->descriptor;
    return TAKE(error);
}

static struct error *open_place(const struct opening *opening, struct perf_event_place place,
                                size_t index, struct stat_count *counts)
{
    int presence = -1;
    if (!target_is_wide(opening->target) && place.cpu >= 0)
        TRY(open_presence(opening, &place, &presence));
    for (size_t i = 0; i < opening->specs->count; i++) {
        const struct event_spec *spec = &opening->specs->items[i];
        if (spec->leader == i)
            place.leader = -1;
        if (!counter_fits_cpu(spec, place.cpu))
            continue;
        struct counter counter = {
            .follows_presence = presence >= 0,
            .place = index,
            .count = &counts[i],
            .earlier = counts[i],
        };
        TRY(open_member(opening, i, &place, &counter));
        if (counter.descriptor >= 0)
            vector_push(&opening->set->counters, counter);
    }
    return NULL;
}

static struct error *open_cpu(const struct opening *opening, int cpu)
{
    const struct target *target = opening->target;
    CLEANUP(vector_free) perf_event_places places = {0};
    target_places_on_cpu(target, cpu, &places);
    for (size_t i = 0; i < places.count; i++) {
        struct stat_source *source =
            stat_counts_add_source(opening->counts, cpu, target_is_wide(target) ? 0 : i);
        if (target->kind == TARGET_CGROUPS)
            source->cgroup = interner_text(&opening->counts->texts, target->cgroups.items[i].path);
        TRY(open_place(opening, places.items[i], i, source->counts));
    }
    return NULL;
}

struct error *counter_set_open(struct counter_set *set, const event_specs *specs,
                               const struct target *target, struct stat_counts *counts)
{
    *set = (struct counter_set){.starts_at_exec = target->kind == TARGET_COMMAND};
    bool each_cpu = target_is_wide(target) || counts->per_cpu || target->options->cpus.count;
    vector_for_each(spec, specs)
        each_cpu |= spec->cpus.count > 0;
    for (size_t i = 0; i < (each_cpu ? target->cpus.count : 1); i++)
        vector_push(&counts->cpus, each_cpu ? target->cpus.items[i] : -1);

    vector_for_each(thread, &target->threads) {
        struct thread_map_entry entry = {.tid = thread->tid};
        memcpy(entry.comm, thread->comm, sizeof(thread->comm));
        vector_push(&counts->threads, entry);
    }
    if (!counts->threads.count)
        vector_push(&counts->threads, (struct thread_map_entry){.tid = -1});

    vector_for_each(cpu, &counts->cpus)
        TRY(open_cpu(&(struct opening){set, specs, target, counts}, *cpu));
    return NULL;
}

void counter_set_close(struct counter_set *set)
{
    vector_for_each(counter, &set->counters)
        cleanup_descriptor(&counter->descriptor);
    vector_free(&set->counters);
}

static void tell_leaders(const struct counter_set *set, unsigned long request)
{
    /* A presence starts after its place's counters and stops before them: it outlasts none. */
    for (size_t i = 0, count = set->counters.count; i < count; i++) {
        const struct counter *counter =
            &set->counters.items[request == PERF_EVENT_IOC_ENABLE ? count - 1 - i : i];
        if (counter->leads)
            ioctl(counter->descriptor, request, 0);
    }
}

void counter_set_start(const struct counter_set *set)
{
    if (!set->starts_at_exec)
        tell_leaders(set, PERF_EVENT_IOC_ENABLE);
}

void counter_set_stop(const struct counter_set *set)
{
    tell_leaders(set, PERF_EVENT_IOC_DISABLE);
}

static bool read_count(int descriptor, struct stat_count *count)
{
    uint64_t words[3];
    if (read(descriptor, words, sizeof(words)) != sizeof(words))
        return false;
    *count = (struct stat_count){words[0], words[1], words[2], true};
    return true;
}

void counter_set_read(const struct counter_set *set)
{
    /* It is read before its place's counters, so that one that always ran is never scaled. */
    struct stat_count presence = {0};
    vector_for_each(counter, &set->counters) {
        struct stat_count *count = counter->count ?: &presence;
        if (!read_count(counter->descriptor, count)) {
            /* A pinned event that lost its counter cannot be read: it shows as not counted. */
            count->enabled++;
            count->present = true;
        } else if (counter->follows_presence) {
            count->enabled = MAX(presence.running, count->running);
        } else {
            stat_count_add(count, counter->earlier);
        }
    }
}

static void close_renewed(struct counter_set *set, const struct target *target)
{
    size_t kept = 0;
    vector_for_each(counter, &set->counters) {
        if (target->cgroups.items[counter->place].renewed)
            cleanup_descriptor(&counter->descriptor);
        else
            set->counters.items[kept++] = *counter;
    }
    set->counters.count = kept;
}

struct error *counter_set_renew(struct counter_set *set, const event_specs *specs,
                                const struct target *target, struct stat_counts *counts)
{
    counter_set_read(set);
    close_renewed(set, target);
    CLEANUP(vector_free) perf_event_places places = {0};
    vector_for_each(cpu, &counts->cpus)
        target_places_on_cpu(target, *cpu, &places);
    /* There is a source for each of these, in the same order. */
    struct error *error = NULL;
    for (size_t i = 0; i < places.count; i++) {
        size_t index = i % target->cgroups.count;
        if (target->cgroups.items[index].renewed)
            error = error_first(error, open_place(&(struct opening){set, specs, target, counts},
                                                  places.items[i], index,
                                                  counts->sources.items[i].counts));
    }
    counter_set_start(set);
    return error;
}
