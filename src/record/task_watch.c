#include "record/task_watch.h"

#include <errno.h>
#include <signal.h>

enum {
    /* Samples outlive an EXIT, so a thread is kept for this many sweeps after it. */
    EXIT_GRACE_SWEEPS = 2,
    SWEEPS_PER_ROLL_CALL = 30,
};

void task_watch_free(struct task_watch *watch)
{
    task_memory_free(&watch->memory);
}

/* The idle task has 0, as do those that our pid namespace lacks; a reaped one has -1. */
static struct known_thread *thread_of(struct task_watch *watch, int32_t pid, int32_t tid)
{
    return pid > 0 && tid > 0 ? task_memory_thread(&watch->memory, pid, tid) : NULL;
}

void task_watch_add_existing(struct task_watch *watch, int32_t pid, int32_t tid)
{
    struct procfs_task task = {.pid = pid};
    if (!pid && !procfs_read_task(tid, &task))
        return;
    struct known_thread *thread = task_memory_thread(&watch->memory, task.pid, tid);
    thread->inside |= watch->describer.plan->scope == SCOPE_LISTED;
    task_describe(&watch->describer, thread);
}

void task_watch_add_held(struct task_watch *watch, int32_t pid)
{
    struct known_thread *thread = task_memory_thread(&watch->memory, pid, pid);
    /* What it has mapped is ours, and is never sampled. */
    task_memory_exec(&watch->memory, thread->process);
    known_thread_rename(thread, "cgperf-exec");
    task_watch_add_existing(watch, pid, pid);
    known_process_drop_maps(thread->process);
}

void task_watch_witnessed(struct task_watch *watch, const struct stamp *stamp)
{
    struct known_thread *thread = thread_of(watch, stamp->pid, stamp->tid);
    if (thread)
        thread->inside = true;
}

void task_watch_saw(struct task_watch *watch, const struct stamp *stamp)
{
    struct known_thread *thread = thread_of(watch, stamp->pid, stamp->tid);
    if (thread)
        task_describe(&watch->describer, thread);
}

bool task_watch_is_described(const struct task_watch *watch, int32_t tid)
{
    const struct known_thread *thread = id_map_get(&watch->memory.threads, (uint32_t)tid);
    return thread && known_thread_is_described(thread);
}

/* Whether the record in hand was made inside the target. */
static bool take_inside(struct task_watch *watch, const struct stamp *stamp)
{
    enum task_scope scope = watch->describer.plan->scope;
    struct known_thread *maker = id_map_get(&watch->memory.threads, (uint32_t)stamp->tid);
    if (scope == SCOPE_EVERYTHING || !maker || !maker->inside)
        return scope == SCOPE_EVERYTHING;
    if (scope == SCOPE_LISTED)
        return true;

    maker->inside = false;
    if (!watch->cgroups->target->containers)
        return true;
    /* The witness also sees the containers' neighbours. */
    enum container_verdict verdict = cgroup_watch_judge_task(watch->cgroups, stamp->tid);
    return verdict == CONTAINER_UNDECIDED ? known_thread_is_described(maker)
                                          : verdict == CONTAINER_CHOSEN;
}

/* Each of these notes what a record says, and returns whether the recording is to have it. */

static bool note_fork(struct task_watch *watch, const struct task_record *fork, bool inside)
{
    struct known_thread *parent = thread_of(watch, fork->parent_pid, fork->parent_tid);
    if (!parent || fork->tid <= 0)
        return false;
    if (inside)
        task_describe(&watch->describer, parent);
    struct known_thread *child = task_memory_fork(&watch->memory, parent, fork->pid, fork->tid);
    if (!inside)
        return false;
    if (!child->process->description)
        child->process->description = ++watch->memory.last_serial;
    child->description = child->process->description;
    child->in_recording = true;
    return true;
}

static bool note_exit(struct task_watch *watch, const struct task_record *exit)
{
    struct known_thread *thread = thread_of(watch, exit->pid, exit->tid);
    if (!thread)
        return false;
    thread->exit_sweep = watch->sweeps + 1;
    if (thread->process->threads == 1)
        known_process_drop_maps(thread->process);
    bool wanted = thread->in_recording;
    thread->in_recording = false;
    return wanted;
}

static bool note_comm(struct task_watch *watch, const struct comm_record *comm, bool inside)
{
    struct known_thread *thread = thread_of(watch, comm->pid, comm->tid);
    if (!thread)
        return false;
    if (comm->exec) {
        task_memory_exec(&watch->memory, thread->process);
        known_thread_rename(thread, comm->comm);
        if (!inside)
            thread->process->description = 0;
        /* Any thread that execs takes the place of the first, which has then exited. */
        thread->in_recording |= known_thread_is_described(thread);
        thread->exit_sweep = 0;
    }
    if (inside)
        task_describe(&watch->describer, thread);
    known_thread_rename(thread, comm->comm);
    if (watch->describer.plan->scope != SCOPE_WITNESSED)
        known_process_drop_maps(thread->process);
    return known_thread_is_described(thread);
}

static bool note_namespaces(struct task_watch *watch, const struct namespaces_record *record,
                            bool inside)
{
    struct known_thread *thread = thread_of(watch, record->pid, record->tid);
    if (!thread)
        return false;
    thread->namespaces = record->namespaces;
    thread->has_namespaces = true;
    if (inside)
        task_describe(&watch->describer, thread);
    return known_thread_is_described(thread);
}

static bool note_map(struct task_watch *watch, const struct record *record,
                     const struct stamp *stamp, bool inside)
{
    struct known_thread *thread = thread_of(watch, stamp->pid, stamp->tid);
    if (!thread)
        return false;
    if (inside || thread->process->description)
        task_describe(&watch->describer, thread);
    known_process_add_map(thread->process, record);
    return thread->process->description != 0;
}

static bool note_record(struct task_watch *watch, const struct record *record,
                        const struct stamp *stamp)
{
    struct task_record task;
    struct comm_record comm;
    struct namespaces_record namespaces;
    switch (record->type) {
    case PERF_RECORD_FORK:
        return task_record_decode(record, &task) &&
               note_fork(watch, &task, take_inside(watch, stamp));
    case PERF_RECORD_EXIT:
        return task_record_decode(record, &task) && note_exit(watch, &task);
    case PERF_RECORD_COMM:
        return comm_record_decode(record, &comm) &&
               note_comm(watch, &comm, take_inside(watch, stamp));
    case PERF_RECORD_NAMESPACES:
        return namespaces_record_decode(record, &namespaces) &&
               note_namespaces(watch, &namespaces, take_inside(watch, stamp));
    case PERF_RECORD_MMAP2:
        return note_map(watch, record, stamp, take_inside(watch, stamp));
    default:
        return false;
    }
}

void task_watch_tracked(struct task_watch *watch, const struct record *record,
                        const struct stamp *stamp)
{
    if (note_record(watch, record, stamp))
        feed_add(watch->describer.feed, record, stamp);
}

void task_watch_distrust(struct task_watch *watch)
{
    id_map_for_each(slot, &watch->memory.threads) {
        struct known_thread *thread = slot->item;
        thread->has_comm = thread->has_namespaces = false;
        thread->process->description = 0;
        known_process_drop_maps(thread->process);
    }
}

/* For a thread whose EXIT was lost, or came before it was described. */
static void feed_exit(struct task_watch *watch, const struct known_thread *thread)
{
    struct feed *feed = watch->describer.feed;
    int32_t pid = thread->process->pid;
    struct record_encoder encoder = feed_encoder(feed, pid, thread->tid);
    task_record_encode(
        &encoder,
        &(struct task_record){.exit = true, .pid = pid, .tid = thread->tid, .time = feed->time});
    feed_add_made(feed);
}

void task_watch_sweep(struct task_watch *watch)
{
    bool roll_call = ++watch->sweeps % SWEEPS_PER_ROLL_CALL == 0;
    CLEANUP(vector_free) VECTOR(struct known_thread *) gone = {0};
    id_map_for_each(slot, &watch->memory.threads) {
        struct known_thread *thread = slot->item;
        if (thread->exit_sweep && watch->sweeps + 1 - thread->exit_sweep >= EXIT_GRACE_SWEEPS)
            vector_push(&gone, thread);
        else if (roll_call && !thread->exit_sweep && kill(thread->tid, 0) != 0 && errno == ESRCH)
            thread->exit_sweep = watch->sweeps + 1;
    }
    vector_for_each(thread, &gone) {
        if ((*thread)->in_recording)
            feed_exit(watch, *thread);
        task_memory_forget(&watch->memory, *thread);
    }
}
