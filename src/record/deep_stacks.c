#include "record/deep_stacks.h"

#include "base/text.h"
#include "runtime/runtime.h"

enum {
    MOST_THREADS_OF_CGROUP = 32, /* the oldest come first, and have the programs' names */
    MOST_THREADS = 1024,
};

struct search {
    struct target *target;
    size_t threads;
    bool found;
};

static bool is_deep(const char *command)
{
    const struct runtime *runtime = runtime_of_command(command);
    return runtime && runtime->has_deep_stacks;
}

static void search_cgroup(void *context, UNUSED uint64_t id, const char *path)
{
    struct search *search = context;
    CLEANUP(vector_free) int_vector tids = {0};
    if (!search->found && search->threads < MOST_THREADS)
        cgroupfs_list_threads(search->target->cgroupfs, path, &tids);
    for (size_t at = 0; at < MIN(tids.count, MOST_THREADS_OF_CGROUP); at++, search->threads++) {
        struct procfs_task task;
        if (procfs_read_task(tids.items[at], &task) && is_deep(task.comm)) {
            search->found = target_judge_cgroup(search->target, path) == CONTAINER_CHOSEN;
            return;
        }
    }
}

bool deep_stacks_are_likely(struct target *target, char *const *command)
{
    struct search search = {target};
    for (; command && *command; command++)
        search.found |= is_deep(*command);
    vector_for_each(thread, &target->threads)
        search.found |= is_deep(thread->comm);
    vector_for_each(cgroup, &target->cgroups)
        cgroupfs_walk(target->cgroupfs, cgroup->path, search_cgroup, &search);
    return search.found;
}
