#include "format/event_name.h"

#include <linux/hw_breakpoint.h>

static const char *const hardware_names[] = {
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
};

static const char *const software_names[] = {
    "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
    "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy",
};

#define NAME_OR(names, index, otherwise) \
    ((index) < ARRAY_SIZE(names) ? (names)[index] : (otherwise))

static void put_cache_name(struct buffer *out, uint64_t config)
{
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                         "iTLB",      "branch",    "node"};
    static const char *const outcomes[][PERF_COUNT_HW_CACHE_RESULT_MAX] = {
        {"loads", "load-misses"},
        {"stores", "store-misses"},
        {"prefetches", "prefetch-misses"},
    };
    uint8_t cache = (uint8_t)config;
    uint8_t operation = (uint8_t)(config >> 8);
    uint8_t result = (uint8_t)(config >> 16);
    if (cache >= ARRAY_SIZE(caches))
        buffer_put_text(out, "unknown-ext-hardware-cache-type");
    else if (operation >= ARRAY_SIZE(outcomes))
        buffer_put_text(out, "unknown-ext-hardware-cache-op");
    else if (result >= PERF_COUNT_HW_CACHE_RESULT_MAX)
        buffer_put_text(out, "unknown-ext-hardware-cache-result");
    else
        buffer_printf(out, "%s-%s", caches[cache], outcomes[operation][result]);
}

static void put_if(struct buffer *out, bool wanted, char letter)
{
    if (wanted)
        buffer_put_char(out, letter);
}

static void put_modifiers(struct buffer *out, const struct perf_event_attr *attr)
{
    buffer_put_char(out, ':');
    size_t start = out->size;
    bool narrowed = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    if (narrowed) {
        put_if(out, !attr->exclude_kernel, 'k');
        put_if(out, !attr->exclude_user, 'u');
        put_if(out, !attr->exclude_hv, 'h');
    }
    buffer_put_repeated(out, 'p', attr->precise_ip);
    if (attr->exclude_host || attr->exclude_guest == (narrowed || attr->precise_ip)) {
        put_if(out, !attr->exclude_host, 'H');
        put_if(out, !attr->exclude_guest, 'G');
    }
    if (out->size == start)
        out->size--;
}

void event_name_from_attr(struct buffer *out, const struct perf_event_attr *attr)
{
    switch (attr->type) {
    case PERF_TYPE_HARDWARE:
        /* The upper half names the PMU, on a machine with several kinds of core. */
        buffer_put_text(out, NAME_OR(hardware_names, (uint32_t)attr->config, "unknown-hardware"));
        break;
    case PERF_TYPE_SOFTWARE:
        buffer_put_text(out, NAME_OR(software_names, attr->config, "unknown-software"));
        break;
    case PERF_TYPE_HW_CACHE:
        put_cache_name(out, attr->config);
        break;
    case PERF_TYPE_RAW:
        buffer_put_text(out, "raw 0x");
        buffer_put_hex(out, attr->config, 0);
        break;
    case PERF_TYPE_BREAKPOINT:
        buffer_put_text(out, "mem:0x");
        buffer_put_hex(out, attr->bp_addr, 0);
        buffer_put_char(out, ':');
        put_if(out, attr->bp_type & HW_BREAKPOINT_R, 'r');
        put_if(out, attr->bp_type & HW_BREAKPOINT_W, 'w');
        put_if(out, attr->bp_type & HW_BREAKPOINT_X, 'x');
        break;
    case PERF_TYPE_TRACEPOINT:
        buffer_put_text(out, "unknown tracepoint");
        return;
    default:
        buffer_printf(out, "unknown attr type: %d", (int)attr->type);
        return;
    }
    put_modifiers(out, attr);
}
