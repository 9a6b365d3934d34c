#include "format/waits_extension.h"

enum {
    VERSION = 1
};

void waits_extension_encode(struct buffer *out, const struct waits_extension *waits)
{
    size_t start = extension_begin(out, EXTENSION_WAITS, VERSION);
    buffer_put_uleb128(out, waits->kind);
    buffer_put_uleb128(out, waits->stamp.time);
    buffer_put_uleb128(out, (uint32_t)waits->stamp.pid);
    buffer_put_uleb128(out, (uint32_t)waits->stamp.tid);
    buffer_put_uleb128(out, (uint32_t)waits->stamp.cpu);
    buffer_put_uleb128(out, waits->cgroup);
    buffer_put_uleb128(out, waits->length);
    if (waits->kind == WAITS_QUEUED_BEHIND)
        buffer_put_uleb128(out, waits->holder);
    extension_end(out, start);
}

enum extension_outcome waits_extension_decode(struct extension extension,
                                              struct waits_extension *waits)
{
    struct cursor *payload = &extension.payload;
    uint64_t kind = cursor_uleb128(payload);
    if (extension.version > VERSION || kind > WAITS_QUEUED_BEHIND)
        return EXTENSION_TOO_NEW;
    *waits = (struct waits_extension){.kind = (enum waits_kind)kind};
    waits->stamp.time = cursor_uleb128(payload);
    waits->stamp.pid = (int32_t)cursor_uleb128(payload);
    waits->stamp.tid = (int32_t)cursor_uleb128(payload);
    waits->stamp.cpu = (int32_t)cursor_uleb128(payload);
    waits->cgroup = cursor_uleb128(payload);
    waits->length = cursor_uleb128(payload);
    if (waits->kind == WAITS_QUEUED_BEHIND)
        waits->holder = cursor_uleb128(payload);
    return payload->failed ? EXTENSION_DAMAGED : EXTENSION_APPLIED;
}
