#include "host/perf/ring.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "host/perf/perf_event.h"

static size_t mapped_size(uint64_t data_size)
{
    return data_size + (size_t)sysconf(_SC_PAGESIZE);
}

/* The ring belongs to an idle event of this process, so it outlives any watched task or CPU. */
struct error *ring_open(struct ring *ring, int cpu, uint64_t size, uint32_t wake_bytes)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attr),
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .watermark = 1,
        .wakeup_watermark = wake_bytes,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    struct perf_event_place place = {.tid = getpid(), .cpu = cpu, .cgroup = -1, .leader = -1};
    AUTO_CLOSE int descriptor = perf_event_open(&attr, &place);
    if (descriptor < 0)
        return perf_event_explain_open(errno, NULL, &attr, &place);

    void *mapped = mmap(NULL, mapped_size(size), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (mapped == MAP_FAILED) {
        int failure = errno;
        struct error *error = perf_event_explain_ring(failure, mapped_size(size));
        error->errnum = failure;
        return error;
    }
    *ring = (struct ring){take_descriptor(&descriptor), mapped, size, {0}};
    return NULL;
}

void ring_close(struct ring *ring)
{
    if (!ring_is_open(ring))
        return;
    munmap(ring->control, mapped_size(ring->size));
    close(ring->descriptor);
    buffer_free(&ring->wrapped);
    *ring = (struct ring){0};
}

int ring_attach(const struct ring *ring, int event_descriptor)
{
    return ioctl(event_descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) ? errno : 0;
}

uint64_t ring_used(const struct ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_RELAXED) - ring->control->data_tail;
}

bool ring_is_nearly_full(const struct ring *ring)
{
    return ring->size - ring_used(ring) <= MIN(ring->size / 2, (uint64_t)UINT16_MAX);
}

static void read_up_to(struct ring *ring, uint64_t limit, ring_visitor *visit, void *context)
{
    const char *data = (const char *)ring->control + ring->control->data_offset;
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = ring->control->data_tail; tail < MIN(head, limit);) {
        /* Records are aligned to 8 bytes, so a header is never split. */
        uint64_t offset = tail & (ring->size - 1);
        const struct perf_event_header *header = (const void *)(data + offset);
        uint64_t before_end = ring->size - offset;
        if (likely(header->size <= before_end)) {
            visit(context, header);
        } else {
            ring->wrapped.size = 0;
            buffer_put(&ring->wrapped, header, before_end);
            buffer_put(&ring->wrapped, data, header->size - before_end);
            visit(context, ring->wrapped.data);
        }
        tail += header->size;
        __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
    }
}

void ring_read(struct ring *ring, ring_visitor *visit, void *context)
{
    read_up_to(ring, UINT64_MAX, visit, context);
}

bool ring_read_gapless(struct ring *ring, uint64_t record_size, ring_visitor *visit, void *context)
{
    uint64_t crowded = ring->control->data_tail + ring->size - MIN(record_size, ring->size / 4);
    for (;;) {
        read_up_to(ring, crowded, visit, context);
        /* The kernel has to see the room that was made before we look at what it has written. */
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
        uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_RELAXED);
        if (head < crowded || ring->control->data_tail >= crowded)
            return head < crowded;
    }
}
