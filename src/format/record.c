#include "format/record.h"

#include <assert.h>

#define KERNEL_TYPE(name) [PERF_RECORD_##name] = #name
#define NAMED_TYPE(name) [RECORD_##name] = #name

static const char *const type_names[] = {
    KERNEL_TYPE(MMAP),
    KERNEL_TYPE(LOST),
    KERNEL_TYPE(COMM),
    KERNEL_TYPE(EXIT),
    KERNEL_TYPE(THROTTLE),
    KERNEL_TYPE(UNTHROTTLE),
    KERNEL_TYPE(FORK),
    KERNEL_TYPE(READ),
    KERNEL_TYPE(SAMPLE),
    KERNEL_TYPE(MMAP2),
    KERNEL_TYPE(AUX),
    KERNEL_TYPE(ITRACE_START),
    KERNEL_TYPE(LOST_SAMPLES),
    KERNEL_TYPE(SWITCH),
    KERNEL_TYPE(SWITCH_CPU_WIDE),
    KERNEL_TYPE(NAMESPACES),
    KERNEL_TYPE(KSYMBOL),
    KERNEL_TYPE(BPF_EVENT),
    KERNEL_TYPE(CGROUP),
    KERNEL_TYPE(TEXT_POKE),
    NAMED_TYPE(AUX_OUTPUT_HW_ID),
    NAMED_TYPE(CALLCHAIN_DEFERRED),
    [RECORD_HEADER_ATTR] = "ATTR",
    [RECORD_HEADER_EVENT_TYPE] = "EVENT_TYPE",
    [RECORD_HEADER_TRACING_DATA] = "TRACING_DATA",
    [RECORD_HEADER_BUILD_ID] = "BUILD_ID",
    NAMED_TYPE(FINISHED_ROUND),
    NAMED_TYPE(ID_INDEX),
    NAMED_TYPE(AUXTRACE_INFO),
    NAMED_TYPE(AUXTRACE),
    NAMED_TYPE(AUXTRACE_ERROR),
    NAMED_TYPE(THREAD_MAP),
    NAMED_TYPE(CPU_MAP),
    NAMED_TYPE(STAT_CONFIG),
    NAMED_TYPE(STAT),
    NAMED_TYPE(STAT_ROUND),
    NAMED_TYPE(EVENT_UPDATE),
    NAMED_TYPE(TIME_CONV),
    [RECORD_HEADER_FEATURE] = "FEATURE",
    NAMED_TYPE(COMPRESSED),
    NAMED_TYPE(FINISHED_INIT),
    NAMED_TYPE(COMPRESSED2),
    NAMED_TYPE(BPF_METADATA),
    NAMED_TYPE(SCHEDSTAT_CPU),
    NAMED_TYPE(SCHEDSTAT_DOMAIN),
};

const char *record_type_name(uint32_t type)
{
    return type < ARRAY_SIZE(type_names) ? type_names[type] : NULL;
}

void record_put_text(struct buffer *out, const char *text, size_t alignment)
{
    size_t length = strlen(text);
    buffer_put(out, text, length);
    buffer_put_repeated(out, '\0', align_up(length + 1, alignment) - length);
}

size_t record_begin(struct buffer *out, uint32_t type, uint16_t misc)
{
    size_t start = out->size;
    struct perf_event_header header = {.type = type, .misc = misc};
    buffer_put(out, &header, sizeof(header));
    return start;
}

void record_end(struct buffer *out, size_t start)
{
    size_t size = align_up(out->size - start, 8);
    assert(size <= RECORD_MAX_SIZE);
    buffer_put_repeated(out, '\0', start + size - out->size);
    uint16_t stored = (uint16_t)size;
    memcpy(out->data + start + offsetof(struct perf_event_header, size), &stored, sizeof(stored));
}
