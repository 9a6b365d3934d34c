/* Opens the very file that a task has just mapped, from the task's own view. It parses nothing. */
#pragma once

#include "module/file_marks.h"
#include "module/task_roots.h"

struct mapped_file {
    int descriptor; /* for the caller to close */
    struct file_marks marks;
    enum inode_match match;
    uint64_t last_write; /* at the latest, by its own coarse times */
};

/* `facts->time` is on CLOCK_MONOTONIC, or 0 for a mapping that was just read from /proc. */
enum unknown_reason mapped_file_open(struct task_roots *roots, const struct module_facts *facts,
                                     int32_t tid, struct mapped_file *file) MUST_CHECK;

/* An O_PATH descriptor, or -1. It takes CAP_SYS_ADMIN, and a mapping that has not been split. */
int mapped_file_locate(int32_t task, const struct module_facts *facts) MUST_CHECK;
/* It takes over such a descriptor, or -1. False unless that is the file of the mapping. */
bool mapped_file_open_located(int located, const struct module_facts *facts,
                              struct mapped_file *file) MUST_CHECK;

/* Whether the file may have become another after the mapping was made. */
bool file_changed_after_mapping(const struct file_marks *marks, const struct module_facts *facts);
