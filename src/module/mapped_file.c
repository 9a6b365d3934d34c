#include "module/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "host/confined.h"
#include "host/procfs.h"
#include "module/module_name.h"

enum route {
    ROUTE_MAPPING, /* it also reaches a file that has lost its path */
    ROUTE_TASK_PATH,
    ROUTE_OTHER_PATH,
};

bool file_changed_after_mapping(const struct file_marks *marks, const struct module_facts *facts)
{
    return facts->time && file_time_is_after(marks->changed, wall_time_of_monotonic(facts->time));
}

/* Deleting or renaming a file changes it too, but leaves these two times alone. */
static bool written_after_mapping(const struct file_marks *marks, const struct module_facts *facts)
{
    uint64_t mapped_at = wall_time_of_monotonic(facts->time);
    return file_time_is_after(marks->modified, mapped_at) ||
           file_time_is_after(marks->born, mapped_at);
}

/* Takes over the descriptor. */
static enum unknown_reason verify(int opened, enum route route, const struct module_facts *facts,
                                  struct mapped_file *file)
{
    AUTO_CLOSE int descriptor = opened;
    if (descriptor < 0 || !file_marks_read(descriptor, "", &file->marks))
        return unknown_reason_of_errno(errno);
    file->match = file_match_inode(descriptor, &file->marks, facts);
    if (file->match < (route == ROUTE_OTHER_PATH ? INODE_SAME : INODE_SAME_IN_VIEW))
        return UNKNOWN_FILE_DIFFERS;
    if (file_changed_after_mapping(&file->marks, facts) &&
        (route != ROUTE_MAPPING || written_after_mapping(&file->marks, facts)))
        return UNKNOWN_FILE_DIFFERS;
    file->last_write = file->marks.changed;
    file->descriptor = take_descriptor(&descriptor);
    return UNKNOWN_NONE;
}

int mapped_file_locate(int32_t task, const struct module_facts *facts)
{
    char link[80];
    snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, task, facts->start,
             facts->start + facts->size);
    return open(link, O_PATH | O_CLOEXEC);
}

bool mapped_file_open_located(int located, const struct module_facts *facts,
                              struct mapped_file *file)
{
    AUTO_CLOSE int place = located;
    return place >= 0 && !verify(confined_reopen(place), ROUTE_MAPPING, facts, file);
}

static bool open_through_mapping(int32_t task, const struct module_facts *facts,
                                 struct mapped_file *file)
{
    if (mapped_file_open_located(mapped_file_locate(task, facts), facts, file))
        return true;
    char link[32];
    snprintf(link, sizeof(link), "/proc/%d/exe", task);
    return !verify(confined_open_host(link), ROUTE_MAPPING, facts, file);
}

/* Where code is a library's first segment, as on arm64, the loader maps it all and then splits it.
 */
static bool open_through_first_part(int32_t task, const struct module_facts *facts,
                                    struct mapped_file *file)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (facts->file_offset || !procfs_read_file(task, "maps", &text))
        return false;
    char *rest = buffer_text(&text);
    struct module_facts part = *facts;
    for (struct procfs_mapping mapping; procfs_next_mapping(&rest, &mapping);) {
        part.size = mapping.end - mapping.start;
        if (mapping.start == facts->start)
            return part.size < facts->size && open_through_mapping(task, &part, file);
    }
    return false;
}

enum unknown_reason mapped_file_open(struct task_roots *roots, const struct module_facts *facts,
                                     int32_t tid, struct mapped_file *file)
{
    if (!facts->inode)
        return UNKNOWN_FILE_UNPROVEN;
    /* A process whose first thread has ended shows nothing under its pid. */
    if (open_through_mapping(facts->pid, facts, file) ||
        (tid != facts->pid && open_through_mapping(tid, facts, file)))
        return UNKNOWN_NONE;
    if (path_is_runtime_copy(facts->path)) /* no path leads to it */
        return open_through_first_part(tid, facts, file) ? UNKNOWN_NONE : UNKNOWN_FILE_MISSED;

    enum unknown_reason why_not = UNKNOWN_FILE_GONE;
    for (enum root_choice choice = 0; choice < ROOT_CHOICE_COUNT; choice++) {
        enum route route = choice <= ROOT_REMEMBERED ? ROUTE_TASK_PATH : ROUTE_OTHER_PATH;
        enum unknown_reason outcome =
            verify(task_roots_open(roots, facts->pid, choice, facts->path), route, facts, file);
        if (!outcome)
            return UNKNOWN_NONE;
        if (route == ROUTE_TASK_PATH)
            why_not = unknown_reason_prefer(why_not, outcome);
    }
    if (open_through_first_part(tid, facts, file))
        return UNKNOWN_NONE;
    bool missed = why_not == UNKNOWN_FILE_GONE || why_not == UNKNOWN_FILE_DIFFERS;
    return missed ? UNKNOWN_FILE_MISSED : why_not;
}
