#include "record/track/task_watch.h"

#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "record/track/code_watch.h"

#define MUTED_TIME NS_PER_SECOND

enum {
    /* Samples outlive an EXIT, so a thread is kept for this many sweeps after it. */
    EXIT_GRACE_SWEEPS = 2,
    SWEEPS_PER_ROLL_CALL = 30,
    /* No record unmaps, so after this many a process is described anew, with what it still has. */
    MOST_LATER_MAPPINGS = 1 << 15,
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

static void find_share(struct task_watch *watch, const struct known_thread *thread)
{
    struct known_process *process = thread->process;
    struct share *share = watch->describer.plan->tracks_cgroups
                              ? cgroup_watch_share_of_task(watch->cgroups, thread->tid)
                              : NULL;
    if (!share && !process->share)
        share = shares_of_cgroup(watch->describer.builder->costs.shares, 0);
    if (share)
        known_process_set_share(process, share);
    process->share_cgroup = 0;
}

static void begin_work(struct task_watch *watch, const struct known_thread *thread)
{
    if (!thread->process->share)
        find_share(watch, thread);
    batch_begin_work(watch->describer.builder, thread->process->share);
}

static void end_work(struct task_watch *watch, struct known_process *process)
{
    if (process)
        known_process_settle(process);
    batch_end_work(watch->describer.builder);
}

static void describe(struct task_watch *watch, struct known_thread *thread)
{
    struct known_process *process = thread->process;
    if (unlikely(process->muted_at) &&
        watch->describer.builder->time > process->muted_at + MUTED_TIME)
        process->description = 0;
    if (unlikely(process->code.is_lost) &&
        !task_may_have_changed(&watch->describer, process->pid, watch->describer.builder->time))
        process->description = 0;
    if (likely(known_thread_is_described(thread)))
        return;
    begin_work(watch, thread);
    task_describe(&watch->describer, thread);
    end_work(watch, process);
}

static void look_at_code(struct task_watch *watch, const struct known_thread *thread)
{
    begin_work(watch, thread);
    if (!thread->process->muted_at && drain_costs_allow_more(&watch->describer.builder->costs))
        code_watch_look(&watch->describer, thread);
    end_work(watch, thread->process);
}

void task_watch_add_existing(struct task_watch *watch, int32_t pid, int32_t tid)
{
    struct procfs_task task = {.pid = pid};
    if (!pid && !procfs_read_task(tid, &task))
        return;
    struct known_thread *thread = task_memory_thread(&watch->memory, task.pid, tid);
    thread->inside |= watch->describer.plan->scope == SCOPE_LISTED;
    describe(watch, thread);
}

void task_watch_add_held(struct task_watch *watch, int32_t pid)
{
    struct known_thread *thread = task_memory_thread(&watch->memory, pid, pid);
    /* What it has mapped is ours, and is never sampled. */
    task_memory_exec(&watch->memory, thread->process);
    known_thread_rename(thread, "cgperf-exec");
    task_watch_add_existing(watch, pid, pid);
    known_process_drop_maps(thread->process);
    watch->held_pid = watch->describer.plan->filter ? pid : 0;
}

void task_watch_made_inside(struct task_watch *watch, const struct stamp *stamp)
{
    struct known_thread *thread = thread_of(watch, stamp->pid, stamp->tid);
    if (thread)
        thread->inside = true;
}

void task_watch_saw(struct task_watch *watch, const struct stamp *stamp)
{
    struct known_thread *thread = thread_of(watch, stamp->pid, stamp->tid);
    if (thread)
        describe(watch, thread);
}

void task_watch_sampled(struct task_watch *watch, const struct sample *sample)
{
    struct known_thread *thread = thread_of(watch, sample->stamp.pid, sample->stamp.tid);
    if (!thread)
        return;
    struct known_process *process = thread->process;
    thread->was_sampled = true;
    if (unlikely(process->share_cgroup != sample->cgroup)) {
        process->share_cgroup = sample->cgroup;
        known_process_set_share(
            process, shares_of_cgroup(watch->describer.builder->costs.shares, sample->cgroup));
    }
    describe(watch, thread);
    if (told_code_note_sample(&process->code, sample->stamp.time))
        look_at_code(watch, thread);
}

void task_watch_check_code(struct task_watch *watch)
{
    id_map_for_each(slot, &watch->memory.threads) {
        const struct known_thread *thread = slot->item;
        const struct told_code *code = &thread->process->code;
        if (!thread->exit_sweep && known_thread_is_described(thread) &&
            code->sampled_at > code->looked_at)
            look_at_code(watch, thread);
    }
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
    if (scope == SCOPE_DESCENDED) {
        const struct known_process *process =
            id_map_get(&watch->memory.processes, (uint32_t)stamp->pid);
        return process && (process->description || process->muted_at);
    }
    struct known_thread *maker = id_map_get(&watch->memory.threads, (uint32_t)stamp->tid);
    if (scope == SCOPE_EVERYTHING || !maker || !maker->inside)
        return scope == SCOPE_EVERYTHING;
    if (scope == SCOPE_LISTED)
        return true;

    maker->inside = false;
    if (!watch->describer.plan->sees_neighbours)
        return true;
    /* The inner tracker also sees the target's neighbours. */
    enum container_verdict verdict = cgroup_watch_judge_task(watch->cgroups, stamp->tid);
    return verdict == CONTAINER_UNDECIDED ? known_thread_is_described(maker)
                                          : verdict == CONTAINER_CHOSEN;
}

/* Each of these notes what a record says, and returns whether the recording is to have it. */

static bool note_fork(struct task_watch *watch, struct known_thread *parent,
                      const struct task_record *fork, bool inside)
{
    if (fork->tid <= 0 || fork->tid == fork->parent_tid)
        return false;
    if (inside)
        task_describe(&watch->describer, parent);
    const struct told_code *inherited = &parent->process->code;
    uint64_t muted_at = parent->process->muted_at;
    struct known_thread *child = task_memory_fork(&watch->memory, parent, fork->pid, fork->tid);
    child->birth = fork->time;
    if (!inside)
        return false;
    if (!child->process->description) {
        child->process->muted_at = muted_at;
        child->process->description = ++watch->memory.last_serial;
        told_code_inherit(&child->process->code, fork->pid, fork->time, inherited);
        known_process_settle(child->process);
    }
    child->description = child->process->description;
    child->in_recording = true;
    /* What the new process went on to do may be among the records that were lost. */
    if (watch->describer.blind && fork->pid == fork->tid)
        child->process->description = 0;
    return true;
}

static bool note_exit(struct task_watch *watch, struct known_thread *thread)
{
    thread->exit_sweep = watch->sweeps + 1;
    if (thread->process->threads == 1)
        known_process_drop_maps(thread->process);
    bool wanted = thread->in_recording;
    thread->in_recording = false;
    return wanted;
}

static bool note_comm(struct task_watch *watch, struct known_thread *thread,
                      const struct comm_record *comm, bool inside)
{
    if (comm->exec) {
        if (comm->pid == watch->held_pid)
            watch->held_pid = 0;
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
    if (!event_plan_tracks_strangers(watch->describer.plan))
        known_process_drop_maps(thread->process);
    bool wanted = known_thread_is_described(thread);
    /* The new program needs its placeholder too. */
    if (comm->exec && watch->describer.blind)
        thread->process->description = 0;
    return wanted;
}

static bool note_namespaces(struct task_watch *watch, struct known_thread *thread,
                            const struct namespaces_record *record, bool inside)
{
    thread->namespaces = record->namespaces;
    thread->has_namespaces = true;
    if (inside)
        task_describe(&watch->describer, thread);
    return known_thread_is_described(thread);
}

static bool note_map(struct task_watch *watch, struct known_thread *thread,
                     const struct task_event *event, bool inside)
{
    struct known_process *process = thread->process;
    if (process->description &&
        process->code.records > 2 * process->code.first_records + MOST_LATER_MAPPINGS) {
        process->description = 0;
        inside = true;
    }
    if (watch->describer.blind && !process->code.is_lost)
        process->description = 0;
    if (inside || process->description)
        task_describe(&watch->describer, thread);
    known_process_add_map(process, event->record);
    if (!process->description || process->muted_at || watch->describer.blind)
        return false;
    watch->last_map = event->stamp.time;
    told_code_note(&thread->process->code, &event->map, event->stamp.time);
    return true;
}

void task_watch_lose(struct task_watch *watch, uint64_t since)
{
    watch->held_pid = 0;
    id_map_for_each(slot, &watch->memory.threads) {
        struct known_thread *thread = slot->item;
        struct known_process *process = thread->process;
        if (task_may_have_changed(&watch->describer, process->pid, since)) {
            process->description = 0;
            known_process_drop_maps(process);
        } else if (!task_may_have_changed(&watch->describer, thread->tid, since)) {
            continue;
        }
        thread->has_comm = thread->has_namespaces = false;
        thread->birth = thread->description = 0;
    }
}

/* A description during the flood mutes it, and a later one is from /proc. */
static void lose_to_flood(struct known_thread *thread, const struct flood *flood)
{
    struct known_process *process = thread->process;
    known_process_drop_maps(process);
    thread->has_comm &= !flood->has_renames;
    if (process->description && process->share)
        share_warn(process->share, RESOURCE_BACKLOG);
    if (!process->description || (process->muted_at && !flood->has_renames))
        return;
    process->description = 0;
    process->muted_at = process->muted_at ?: flood->span.since;
}

void task_watch_check_flood(struct task_watch *watch, const struct stamp *stamp)
{
    const struct flood *flood =
        floods_find(&watch->describer.reader->floods, stamp->pid, stamp->time);
    if (likely(!flood) || stamp->tid <= 0)
        return;
    /* The first thread is described along with any other. */
    lose_to_flood(task_memory_thread(&watch->memory, stamp->pid, stamp->pid), flood);
    lose_to_flood(task_memory_thread(&watch->memory, stamp->pid, stamp->tid), flood);
}

void task_watch_check_floods(struct task_watch *watch)
{
    const struct floods *floods = &watch->describer.reader->floods;
    if (likely(!id_map_count(&floods->by_process)))
        return;
    id_map_for_each(slot, &watch->memory.threads) {
        struct known_thread *thread = slot->item;
        const struct flood *flood =
            floods_find(floods, thread->process->pid, watch->describer.builder->time);
        if (flood)
            lose_to_flood(thread, flood);
    }
}

static bool note_event(struct task_watch *watch, struct known_thread *thread,
                       const struct task_event *event, bool inside)
{
    switch (event->kind) {
    case TASK_FORK:
        return note_fork(watch, thread, &event->life, inside);
    case TASK_EXIT:
        return note_exit(watch, thread);
    case TASK_EXEC:
    case TASK_RENAME:
        return note_comm(watch, thread, &event->comm, inside);
    case TASK_NAMESPACES:
        return note_namespaces(watch, thread, &event->namespaces, inside);
    case TASK_MAP:
        return note_map(watch, thread, event, inside);
    default:
        return false;
    }
}

static struct known_process *process_of(const struct task_watch *watch, int32_t pid)
{
    return id_map_get(&watch->memory.processes, (uint32_t)pid);
}

/* It is remembered as a stranger's would be, and whatever it changed is told with a sample. */
static void note_muted(struct task_watch *watch, struct known_thread *thread,
                       const struct task_event *event)
{
    struct batch_builder *builder = watch->describer.builder;
    /* What is held for the old program has to be let go. */
    if (event->kind == TASK_EXEC && thread->process->description)
        batch_add(builder, event);
    if (event->kind == TASK_MAP && thread->process->muted_at) {
        known_process_add_map(thread->process, event->record);
        return;
    }
    if (event->kind != TASK_FORK)
        thread->process->description = 0;
    note_event(watch, thread, event, false);
    struct known_process *changed = process_of(watch, event->pid);
    if (changed && !changed->description)
        changed->muted_at = changed->muted_at ?: builder->time;
}

static bool must_mute(struct task_watch *watch, struct known_process *process,
                      const struct task_event *event)
{
    if (event->kind == TASK_EXIT)
        return false;
    if (event->kind != TASK_EXEC && process->muted_at)
        return true;
    if (!drain_costs_allow_more(&watch->describer.builder->costs))
        return true;
    /* A new program starts afresh. */
    if (process->muted_at)
        process->description = process->muted_at = 0;
    return false;
}

static void follow(struct task_watch *watch, struct known_thread *thread,
                   const struct task_event *event, bool inside)
{
    /* A runtime puts a process in its container before the exec, or before it is first seen. */
    struct known_process *process = thread->process;
    if (inside && (event->kind == TASK_EXEC || (!process->description && !process->muted_at)))
        find_share(watch, thread);
    begin_work(watch, thread);
    if ((inside || event->kind != TASK_EXEC) && must_mute(watch, process, event)) {
        note_muted(watch, thread, event);
    } else if (note_event(watch, thread, event, inside)) {
        batch_add(watch->describer.builder, event);
        /* It may have gone by the time that its samples are seen. */
        if (event->kind == TASK_MAP && told_code_was_just_covered(&process->code))
            code_watch_look(&watch->describer, thread);
    }
    end_work(watch, process_of(watch, event->pid));
}

void task_watch_tracked(struct task_watch *watch, const struct task_event *event)
{
    if (event->kind == TASK_LOSS || event->kind == TASK_UNCHANGED)
        return;
    bool inside = event->kind != TASK_EXIT && take_inside(watch, &event->stamp);
    struct known_thread *thread =
        event->kind == TASK_FORK ? thread_of(watch, event->life.parent_pid, event->life.parent_tid)
                                 : thread_of(watch, event->pid, event->tid);
    if (!thread)
        return;
    if (inside || thread->process->description || thread->in_recording)
        follow(watch, thread, event, inside);
    else
        note_event(watch, thread, event, false);
}

/* For a thread whose EXIT was lost, or came before it was described. */
static void tell_exit(struct task_watch *watch, const struct known_thread *thread)
{
    struct batch_builder *builder = watch->describer.builder;
    int32_t pid = thread->process->pid;
    struct record_encoder encoder = batch_encoder(builder, pid, thread->tid);
    task_record_encode(
        &encoder,
        &(struct task_record){.exit = true, .pid = pid, .tid = thread->tid, .time = builder->time});
    batch_add_made(builder);
}

static bool answers_roll_call(struct known_thread *thread)
{
    bool was_sampled = thread->was_sampled;
    thread->was_sampled = false;
    return was_sampled || kill(thread->tid, 0) == 0 || errno != ESRCH;
}

void task_watch_sweep(struct task_watch *watch)
{
    bool roll_call = ++watch->sweeps % SWEEPS_PER_ROLL_CALL == 0;
    CLEANUP(vector_free) VECTOR(struct known_thread *) gone = {0};
    id_map_for_each(slot, &watch->memory.threads) {
        struct known_thread *thread = slot->item;
        if (thread->exit_sweep && watch->sweeps + 1 - thread->exit_sweep >= EXIT_GRACE_SWEEPS)
            vector_push(&gone, thread);
        else if (roll_call && !thread->exit_sweep && !answers_roll_call(thread))
            thread->exit_sweep = watch->sweeps + 1;
    }
    vector_for_each(thread, &gone) {
        if ((*thread)->in_recording)
            tell_exit(watch, *thread);
        task_memory_forget(&watch->memory, *thread);
    }
}
