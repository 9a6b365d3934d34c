#include "engine/label_table.h"

#include <limits.h>

#include "format/ext/off_cpu_extension.h"

struct task_label {
    char comm[COMM_SIZE];
    int32_t pid;
    int32_t tid;
    struct id_use_numbers uses;
    struct namespaces namespaces;
};

static struct cached_task_label *add_task(struct label_table *table, const struct work_item *item,
                                          uint64_t time)
{
    const struct task_view *view = item->task;
    bool merged = table->detail->merges_threads && !event_is_waking(item->event);
    struct cached_task_label *cached = &table->task_cache[view->id % TASK_LABEL_CACHE_SIZE];
    if (likely(cached->view == view->id && cached->merged == merged))
        return cached;

    unsigned wanted = table->detail->labels;
    struct task_label label = {
        .pid = wanted & LABEL_PID ? view->pid : -1,
        .tid = wanted & LABEL_TID ? view->tid : -1,
    };
    if (wanted & (LABEL_PID | LABEL_TID)) {
        struct id_use_numbers uses = id_uses_number(table->id_uses, view, time);
        label.uses.pid = wanted & LABEL_PID ? uses.pid : 0;
        label.uses.tid = wanted & LABEL_TID ? uses.tid : 0;
    }
    if (wanted & LABEL_COMM)
        memcpy(label.comm, merged && *view->process_comm ? view->process_comm : view->comm,
               sizeof(label.comm));
    if (wanted & LABEL_NAMESPACES)
        label.namespaces = view->namespaces;
    cached->view = view->id;
    cached->merged = merged;
    cached->task = interner_add(&table->tasks, &label, sizeof(label));
    return cached;
}

/* Steps of the golden ratio leave any run of samples evenly spread. */
static uint64_t spread(struct label_table *table, uint64_t time)
{
    table->phase += 0x9e3779b9;
    return time + (uint64_t)((unsigned __int128)(table->thinned_until - time) * table->phase >> 32);
}

static uint64_t start_of_step(struct label_table *table, uint64_t time)
{
    const struct profile_detail *detail = table->detail;
    time = (time < table->thinned_until ? spread(table, time) : time) + table->time_shift;
    if (detail->max_time_steps && time > table->latest_time) {
        table->elapsed += table->latest_time ? time - table->latest_time : 0;
        table->latest_time = time;
        while (table->elapsed >> table->step_doublings >=
               detail->time_step * detail->max_time_steps)
            table->step_doublings++;
    }
    return time - time % (detail->time_step << table->step_doublings);
}

uint32_t label_table_add(struct label_table *table, const struct work_item *item,
                         const struct stamp *stamp)
{
    const struct profile_detail *detail = table->detail;
    struct cached_task_label *cached = add_task(table, item, stamp->time);
    struct sample_label label = {
        .event = item->counted,
        .cgroup = detail->labels & LABEL_CGROUP ? item->cgroup : NULL,
        .time = detail->time_step ? start_of_step(table, stamp->time) : 0,
        .task = cached->task,
        .cpu = detail->labels & LABEL_CPU ? stamp->cpu : -1,
        .state = item->state,
    };
    if (unlikely(item->state == THREAD_BLOCKED || event_is_waking(item->event)) &&
        detail->explains) {
        label.state |= item->hint << CHAR_BIT;
        label.wait_site = stamp->stream_id;
    }
    const struct sample_label *last = &cached->last;
    if (label.event != last->event || label.cgroup != last->cgroup || label.time != last->time ||
        label.task != last->task || label.cpu != last->cpu || label.state != last->state ||
        label.wait_site != last->wait_site) {
        cached->last = label;
        cached->last_id = interner_add(&table->samples, &cached->last, sizeof(label));
    }
    return cached->last_id;
}

const struct event *label_table_get(struct label_table *table, uint32_t id, struct labels *labels)
{
    const struct sample_label *sample = interner_key(&table->samples, id);
    const struct task_label *task = interner_key(&table->tasks, (uint32_t)sample->task);
    *labels = (struct labels){
        .comm = table->detail->labels & LABEL_COMM ? task->comm : NULL,
        .pid = task->pid,
        .tid = task->tid,
        .pid_use = task->uses.pid,
        .tid_use = task->uses.tid,
        .cpu = (int32_t)sample->cpu,
        .state = (uint8_t)sample->state,
        .hint = (uint8_t)(sample->state >> CHAR_BIT),
        .wait_site = sample->wait_site,
        .namespaces = task->namespaces,
        .time = sample->time,
    };
    if (sample->cgroup)
        cgroup_fill_labels(sample->cgroup, labels, &table->scratch);
    return sample->event;
}

void label_table_free(struct label_table *table)
{
    interner_free(&table->tasks);
    interner_free(&table->samples);
    buffer_free(&table->scratch);
}
