#include "base/namespace.h"

const char *namespace_type_name(enum namespace_type type)
{
    static const char *const names[NAMESPACE_TYPE_COUNT] = {
        "net", "uts", "ipc", "pid", "user", "mnt", "cgroup",
    };
    return names[type];
}

void namespace_id_format(struct buffer *out, struct namespace_id id)
{
    buffer_put_decimal(out, id.device, 0);
    buffer_put_text(out, "/0x");
    buffer_put_hex(out, id.inode, 0);
}
