#include "engine/select/selectors.h"

#include "base/clock.h"
#include "base/text.h"
#include "container/pod_workload.h"
#include "demangle/demangle.h"

#define MATCHER(name)                                                            \
    static bool name(UNUSED struct selector_context *context, const void *value, \
                     const struct candidate *candidate)
#define DESCRIBER(name)                                             \
    static void name(UNUSED const struct selector_context *context, \
                     const struct candidate *candidate, struct buffer *out)

static const char *as_text(const void *value)
{
    return *(const char *const *)value;
}

static int as_number(const void *value)
{
    return *(const int *)value;
}

static void put_if_known(struct buffer *out, const char *text)
{
    buffer_put_text(out, text ? text : "");
}

static void spell_text(const void *value, struct buffer *out)
{
    buffer_put_text(out, as_text(value));
}

static void spell_number(const void *value, struct buffer *out)
{
    buffer_put_signed(out, as_number(value), 0);
}

MATCHER(matches_cgroup)
{
    const struct cgroup *cgroup = candidate->cgroup;
    return cgroup && cgroup->path && path_is_within(cgroup->path, as_text(value));
}

DESCRIBER(describe_cgroup)
{
    put_if_known(out, candidate->cgroup ? candidate->cgroup->path : NULL);
}

MATCHER(matches_container)
{
    if (!candidate->cgroup)
        return false;
    const struct container *container = &candidate->cgroup->container;
    const char *const *wanted = value;
    struct container_choice *choice =
        &context->containers.items[wanted - context->selection->containers.items];
    return container_choice_offer(choice, container, *wanted);
}

DESCRIBER(describe_container)
{
    put_if_known(out, candidate->cgroup ? candidate->cgroup->container.name : NULL);
}

MATCHER(matches_pod)
{
    return candidate->cgroup &&
           container_matches_pod(&candidate->cgroup->container, as_text(value));
}

DESCRIBER(describe_pod)
{
    AUTO_FREE char *pod =
        candidate->cgroup ? container_pod_label(&candidate->cgroup->container) : NULL;
    put_if_known(out, pod);
}

MATCHER(matches_workload)
{
    return candidate->cgroup && pod_workload_matches(candidate->cgroup->workload, as_text(value));
}

DESCRIBER(describe_workload)
{
    put_if_known(out, candidate->cgroup ? candidate->cgroup->workload : NULL);
}

MATCHER(matches_namespace)
{
    const struct namespace_selector *wanted = value;
    struct namespace_id id = candidate->task->namespaces.of[wanted->type];
    return id.inode && id.inode == wanted->id.inode &&
           (!wanted->id.device || id.device == wanted->id.device);
}

static void spell_namespace(const void *value, struct buffer *out)
{
    const struct namespace_selector *selector = value;
    buffer_printf(out, "%s:", namespace_type_name(selector->type));
    if (selector->id.device)
        namespace_id_format(out, selector->id);
    else
        buffer_put_decimal(out, selector->id.inode, 0);
}

DESCRIBER(describe_namespaces)
{
    vector_for_each(wanted, &context->selection->namespaces) {
        struct namespace_selector held = {wanted->type,
                                          candidate->task->namespaces.of[wanted->type]};
        if (!held.id.inode)
            continue;
        spell_namespace(&held, out);
        buffer_put_char(out, '\n');
    }
}

MATCHER(matches_pid)
{
    return candidate->task->pid == as_number(value);
}

DESCRIBER(describe_pid)
{
    buffer_put_signed(out, candidate->task->pid, 0);
}

MATCHER(matches_tid)
{
    return candidate->task->tid == as_number(value);
}

DESCRIBER(describe_tid)
{
    buffer_put_signed(out, candidate->task->tid, 0);
}

MATCHER(matches_comm)
{
    return !strcmp(candidate->task->comm, as_text(value));
}

DESCRIBER(describe_comm)
{
    buffer_put_text(out, candidate->task->comm);
}

MATCHER(matches_cpu)
{
    return candidate->stamp->cpu == as_number(value);
}

DESCRIBER(describe_cpu)
{
    if (candidate->stamp->cpu >= 0)
        buffer_put_signed(out, candidate->stamp->cpu, 0);
}

static uint64_t time_at(struct time_span whole, uint64_t part)
{
    if (part == 0 || part == TIME_RANGE_WHOLE)
        return part ? UINT64_MAX : 0;
    return whole.since +
           (uint64_t)((unsigned __int128)(whole.until - whole.since) * part / TIME_RANGE_WHOLE);
}

struct time_span selector_time_range_span(const struct selector_context *context,
                                          const struct time_range *range)
{
    if (!range->relative)
        return (struct time_span){range->from, range->to};
    return (struct time_span){time_at(context->whole, range->from),
                              time_at(context->whole, range->to)};
}

bool selector_time_range_holds(const struct selector_context *context,
                               const struct time_range *range, uint64_t time)
{
    struct time_span span = selector_time_range_span(context, range);
    /* Neighbouring slices share no sample. */
    return time >= span.since && (range->relative ? time < span.until : time <= span.until);
}

MATCHER(matches_time)
{
    return selector_time_range_holds(context, value, candidate->stamp->time);
}

static void spell_time(const void *value, struct buffer *out)
{
    const struct time_range *range = value;
    if (range->relative) {
        buffer_printf(out, "%g%%-%g%%", 100.0 * (double)range->from / TIME_RANGE_WHOLE,
                      100.0 * (double)range->to / TIME_RANGE_WHOLE);
        return;
    }
    buffer_printf(out, "%.6f,", (double)range->from / NS_PER_SECOND);
    if (range->to != UINT64_MAX)
        buffer_printf(out, "%.6f", (double)range->to / NS_PER_SECOND);
}

MATCHER(matches_dso)
{
    const char *dso = candidate->frame->dso ? candidate->frame->dso : "[unknown]";
    return !strcmp(dso, as_text(value)) || !strcmp(path_basename(dso), as_text(value));
}

DESCRIBER(describe_dso)
{
    put_if_known(out, candidate->frame->dso ? path_basename(candidate->frame->dso) : NULL);
}

static bool is_signature_of(const struct frame_function *function, const char *text)
{
    if (!function->name || !strchr(text, '(') || !text_starts_with(text, function->name))
        return false;
    CLEANUP(buffer_free) struct buffer signature = {0};
    demangle_with_parameters(&signature, function->linkage_name ?: "");
    return !strcmp(buffer_text(&signature), text);
}

MATCHER(matches_symbol)
{
    const struct frame *frame = candidate->frame;
    for (uint32_t i = 0; i < frame->function_count; i++)
        if (text_equal(frame->functions[i].name, as_text(value)) ||
            text_equal(frame->functions[i].linkage_name, as_text(value)) ||
            is_signature_of(&frame->functions[i], as_text(value)))
            return true;
    return frame_aliases_have(frame->aliases, as_text(value));
}

DESCRIBER(describe_symbol)
{
    put_if_known(out, frame_real_function(candidate->frame)->name);
}

#define VALUES(field) \
    offsetof(struct selection, field), vector_item_size(&((struct selection *)NULL)->field)

const struct selector selectors[] = {
    {"--cgroup", SELECTS_TASK, VALUES(cgroups), matches_cgroup, spell_text, describe_cgroup,
     "The recording has no cgroups. Record with --all-cgroups."},
    {"--container", SELECTS_TASK, VALUES(containers), matches_container, spell_text,
     describe_container,
     "No sample is in a container. 'cgperf report -s cgroup' shows where they are."},
    {"--pod", SELECTS_TASK, VALUES(pods), matches_pod, spell_text, describe_pod,
     "No sample is in a pod. 'cgperf report -s cgroup' shows where they are."},
    {"--workload", SELECTS_TASK, VALUES(workloads), matches_workload, spell_text, describe_workload,
     "No sample is in a pod of Kubernetes. 'cgperf report -s cgroup' shows where they are."},
    {"--namespace", SELECTS_TASK, VALUES(namespaces), matches_namespace, spell_namespace,
     describe_namespaces, "The recording has no namespaces. Record with --namespaces."},
    {"--pid", SELECTS_TASK, VALUES(pids), matches_pid, spell_number, describe_pid, ""},
    {"--tid", SELECTS_TASK, VALUES(tids), matches_tid, spell_number, describe_tid, ""},
    {"--comms", SELECTS_TASK, VALUES(comms), matches_comm, spell_text, describe_comm,
     "No task has a name."},
    {"--cpu", SELECTS_MOMENT, VALUES(cpus), matches_cpu, spell_number, describe_cpu,
     "The samples do not say their CPU. Those in an agent's thinned windows never do; give perf "
     "--sample-cpu."},
    {"--time", SELECTS_MOMENT, VALUES(times), matches_time, spell_time, NULL, NULL},
    {"--dsos", SELECTS_FRAME, VALUES(dsos), matches_dso, spell_text, describe_dso,
     "No sample is in a mapped file."},
    {"--symbols", SELECTS_FRAME, VALUES(symbols), matches_symbol, spell_text, describe_symbol,
     "No sample has a name. 'cgperf report' says why."},
    {0},
};

typedef VECTOR(const char) any_vector;

static any_vector values_of(const struct selector *selector, const struct selection *selection)
{
    any_vector values;
    memcpy(&values, (const char *)selection + selector->values, sizeof(values));
    return values;
}

size_t selector_value_count(const struct selector *selector, const struct selection *selection)
{
    return values_of(selector, selection).count;
}

const void *selector_value(const struct selector *selector, const struct selection *selection,
                           size_t index)
{
    return values_of(selector, selection).items + index * selector->value_size;
}

struct error *selector_context_begin(struct selector_context *context,
                                     const struct session *session, struct time_span whole)
{
    const struct selection *selection = context->selection;
    vector_extend_to(&context->containers, selection->containers.count);
    for (size_t i = 0; i < selection->containers.count; i++)
        id_map_for_each(slot, &session->cgroups.by_id) {
            const struct cgroup *cgroup = slot->item;
            context->containers.items[i].is_name |=
                container_matches_exactly(&cgroup->container, selection->containers.items[i]);
        }

    context->whole = whole;
    vector_for_each(range, &selection->times)
        if (range->relative && !whole.since)
            return error_cure(error_new("--time cannot take a percentage here: the recording does "
                                        "not say when it ends"),
                              "Give the range in seconds, as script prints them.");
    return NULL;
}

struct error *selector_context_conclude(const struct selector_context *context)
{
    for (size_t i = 0; i < context->containers.count; i++) {
        const struct container_choice *choice = &context->containers.items[i];
        const char *wanted = context->selection->containers.items[i];
        const char *other = choice->is_name ? wanted : choice->by_prefix_too;
        if (choice->by_prefix && other)
            return error_cure(
                error_new("--container %s fits both %s and %s", wanted, choice->by_prefix, other),
                choice->is_name ? "Give the id of the one that you mean." : "Give more of the id.");
    }
    return NULL;
}

void selector_context_free(struct selector_context *context)
{
    vector_for_each(choice, &context->containers)
        container_choice_free(choice);
    vector_free(&context->containers);
}
