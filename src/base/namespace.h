/* Linux namespaces. An inode alone does not name one: each has a device of its own. */
#pragma once

#include "base/buffer.h"

/* In the order of PERF_RECORD_NAMESPACES. */
enum namespace_type {
    NAMESPACE_NET,
    NAMESPACE_UTS,
    NAMESPACE_IPC,
    NAMESPACE_PID,
    NAMESPACE_USER,
    NAMESPACE_MNT,
    NAMESPACE_CGROUP,
    NAMESPACE_TYPE_COUNT,
};

/* All zero if it is not known. */
struct namespace_id {
    uint64_t device;
    uint64_t inode;
};

struct namespaces {
    struct namespace_id of[NAMESPACE_TYPE_COUNT];
};

static inline bool namespace_id_equal(struct namespace_id left, struct namespace_id right)
{
    return left.device == right.device && left.inode == right.inode;
}

/* As in /proc/PID/ns. */
const char *namespace_type_name(enum namespace_type type);
/* Appends it like "4/0xeffffffb". */
void namespace_id_format(struct buffer *out, struct namespace_id id);
