#include "format/usage_extension.h"

enum {
    VERSION = 1,
    READINGS_PER_RECORD = 1024, /* each takes at most 45 bytes */
};

static void put_reading(struct buffer *out, const struct usage_reading *reading)
{
    buffer_put_uleb128(out, reading->cgroup);
    buffer_put_uleb128(out, reading->flags);
    if (!(reading->flags & USAGE_ACTIVE))
        return;
    const uint32_t counts[] = {
        reading->cpu_time, reading->pressure,          reading->quota,
        reading->periods,  reading->throttled_periods, reading->throttled_time};
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
        buffer_put_uleb128(out, counts[i]);
}

void usage_extension_encode(struct buffer *out, const usage_readings *readings)
{
    for (size_t first = 0; first < readings->count; first += READINGS_PER_RECORD) {
        size_t start = extension_begin(out, EXTENSION_CGROUP_USAGE, VERSION);
        buffer_put_uleb128(out, readings->items[first].end);
        buffer_put_uleb128(out, readings->items[first].length);
        for (size_t i = first; i < MIN(first + READINGS_PER_RECORD, readings->count); i++)
            put_reading(out, &readings->items[i]);
        extension_end(out, start);
    }
}

static uint32_t take_count(struct cursor *payload)
{
    uint64_t count = cursor_uleb128(payload);
    if (count > UINT32_MAX)
        cursor_fail(payload);
    return (uint32_t)count;
}

enum extension_outcome usage_extension_decode(struct extension extension, usage_readings *readings)
{
    if (extension.version > VERSION)
        return EXTENSION_TOO_NEW;
    struct cursor *payload = &extension.payload;
    uint64_t end = cursor_uleb128(payload);
    uint32_t length = take_count(payload);
    while (cursor_left(payload)) {
        struct usage_reading reading = {.end = end, .length = length};
        reading.cgroup = cursor_uleb128(payload);
        reading.flags = take_count(payload);
        uint32_t *counts[] = {
            &reading.cpu_time, &reading.pressure,          &reading.quota,
            &reading.periods,  &reading.throttled_periods, &reading.throttled_time};
        for (size_t i = 0; reading.flags & USAGE_ACTIVE && i < ARRAY_SIZE(counts); i++)
            *counts[i] = take_count(payload);
        if (!payload->failed)
            vector_push(readings, reading);
    }
    return payload->failed ? EXTENSION_DAMAGED : EXTENSION_APPLIED;
}
