/* Numbers of the perf.data format, and those of the kernel that older headers lack. */
#pragma once

#include <linux/perf_event.h>

enum record_type {
    RECORD_CALLCHAIN_DEFERRED = 22,

    /* From here on, perf's own records: they have no trailer and no time. */
    RECORD_FIRST_USER_TYPE = 64,
    RECORD_HEADER_ATTR = 64,
    RECORD_HEADER_EVENT_TYPE = 65,
    RECORD_HEADER_TRACING_DATA = 66,
    RECORD_HEADER_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_ID_INDEX = 69,
    RECORD_AUXTRACE_INFO = 70,
    RECORD_AUXTRACE = 71,
    RECORD_AUXTRACE_ERROR = 72,
    RECORD_THREAD_MAP = 73,
    RECORD_CPU_MAP = 74,
    RECORD_STAT_CONFIG = 75,
    RECORD_STAT = 76,
    RECORD_STAT_ROUND = 77,
    RECORD_EVENT_UPDATE = 78,
    RECORD_TIME_CONV = 79,
    RECORD_HEADER_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_FINISHED_INIT = 82, /* with a payload, one of our extensions */
    RECORD_COMPRESSED2 = 83,
    RECORD_BPF_METADATA = 84,
    RECORD_SCHEDSTAT_CPU = 85,
    RECORD_SCHEDSTAT_DOMAIN = 86,
};

/* The callchain entry after this marker is a cookie, not an address. */
#define CONTEXT_USER_DEFERRED ((__u64)-640)

/* In our recordings, these otherwise unused bits of a sample's misc hold its enum stack_end. */
enum {
    MISC_STACK_END_SHIFT = 8,
    MISC_STACK_END_MASK = 0xf << MISC_STACK_END_SHIFT,
};
