#include "record/counter_open.h"

#include <errno.h>
#include <time.h>

#include "host/cpus.h"

/* Events that share a group or a ring must agree on the clock. */
static struct perf_event_attr on_common_clock(struct perf_event_attr attr)
{
    attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
    return attr;
}

struct perf_event_attr counter_attr(const struct event_spec *spec)
{
    struct perf_event_attr attr = spec->attr;
    attr.sample_period = 0;
    attr.freq = 0;
    attr.precise_ip = 0;
    return on_common_clock(attr);
}

bool counter_fits_cpu(const struct event_spec *spec, int cpu)
{
    return !spec->cpus.count || cpus_contain(&spec->cpus, cpu);
}

static bool opens_alone(const struct perf_event_attr *attr, struct perf_event_place place)
{
    place.leader = -1;
    AUTO_CLOSE int descriptor = perf_event_open(attr, &place);
    return descriptor >= 0;
}

static bool is_unsupported(int errnum, const struct perf_event_attr *attr,
                           const struct perf_event_place *place)
{
    /* A software event fails for its place, unless it is newer than the kernel. */
    if (attr->type == PERF_TYPE_SOFTWARE)
        return errnum == ENOENT && attr->config > PERF_COUNT_SW_DUMMY;
    if (errnum == EINVAL)
        return place->leader < 0 || !opens_alone(attr, *place);
    return errnum == ENOENT || errnum == EOPNOTSUPP || errnum == ENXIO;
}

struct error *counter_open(const struct perf_event_attr *attr, const struct perf_event_place *place,
                           struct stat_event *event, int *descriptor)
{
    *descriptor = perf_event_open(attr, place);
    int failure = *descriptor < 0 ? errno : 0;
    event->supported |= !failure;
    if (!failure || failure == ESRCH || is_unsupported(failure, attr, place))
        return NULL;
    return perf_event_explain_open(failure, event->name, attr, place);
}

struct error *counter_open_helper(const struct perf_event_attr *attr,
                                  const struct perf_event_place *place, int_vector *descriptors)
{
    int descriptor = perf_event_open(attr, place);
    if (descriptor < 0)
        return perf_event_explain_open(errno, NULL, attr, place);
    vector_push(descriptors, descriptor);
    return NULL;
}

struct perf_event_attr counter_software_attr(uint64_t config)
{
    return on_common_clock((struct perf_event_attr){.type = PERF_TYPE_SOFTWARE, .config = config});
}

void counter_close_all(int_vector *descriptors)
{
    vector_for_each(descriptor, descriptors)
        cleanup_descriptor(descriptor);
    vector_free(descriptors);
}
