#include "record/wait_probe.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "engine/user_stack.h"
#include "host/procfs.h"

enum {
    /* Fields of the stat file, counted from the state. */
    FIELD_FLAGS = 6,
    FIELD_CPU = 36,
    FLAG_EXITING = 0x4,
    FLAG_KERNEL_THREAD = 0x200000,

    PAGE_PRESENT_BIT = 63,
    LARGEST_COPY = 60 << 10, /* that leaves room in a record */
};

static uint64_t field_of(const char *fields, int index)
{
    for (; index && fields; index--)
        fields = strchr(fields + 1, ' ');
    return fields ? strtoull(fields, NULL, 10) : 0;
}

bool wait_probe_state(int tid, struct thread_glimpse *glimpse)
{
    /* Under task/, the kernel does not add up all the threads of the process. */
    AUTO_FREE char *name = xasprintf("task/%d/stat", tid);
    CLEANUP(buffer_free) struct buffer contents = {0};
    if (!procfs_read_file(tid, name, &contents))
        return false;
    const char *comm_end = strrchr(buffer_text(&contents), ')');
    const char *fields = comm_end ? text_after_prefix(comm_end, ") ") : NULL;
    if (!fields || field_of(fields, FIELD_FLAGS) & FLAG_EXITING)
        return false;
    *glimpse = (struct thread_glimpse){
        .runnable = *fields == 'R',
        .sleeps_soundly = *fields == 'D',
        .in_kernel = field_of(fields, FIELD_FLAGS) & FLAG_KERNEL_THREAD,
        .cpu = (int)field_of(fields, FIELD_CPU),
    };
    return true;
}

/* The line is "running", or else it ends with the two. */
static bool read_position(int tid, uint64_t *sp, uint64_t *ip)
{
    CLEANUP(buffer_free) struct buffer contents = {0};
    if (!procfs_read_file(tid, "syscall", &contents))
        return false;
    char *line = buffer_text(&contents);
    uint64_t *const wanted[] = {ip, sp};
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
        char *space = strrchr(line, ' ');
        if (!space)
            return false;
        *wanted[i] = strtoull(space, NULL, 16);
        *space = '\0';
    }
    return *ip != 0;
}

static int open_task_file(int tid, const char *name)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* Faulting a page in could wait for ever on a file system that the container serves. */
static uint64_t bytes_in_memory(int tid, uint64_t start, uint64_t size)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t entries[LARGEST_COPY / 4096 + 2];
    AUTO_CLOSE int map = open_task_file(tid, "pagemap");
    ssize_t got = pread(map, entries, sizeof(entries), (off_t)(start / page * sizeof(*entries)));
    uint64_t present = 0;
    while (got > 0 && present < (size_t)got / sizeof(*entries) &&
           entries[present] >> PAGE_PRESENT_BIT)
        present++;
    return present ? MIN(size, present * page - start % page) : 0;
}

static void copy_stack(int tid, uint64_t sp, uint64_t wanted, struct buffer *copy)
{
    uint64_t size = bytes_in_memory(tid, sp, MIN(wanted, LARGEST_COPY));
    AUTO_CLOSE int memory = open_task_file(tid, "mem");
    ssize_t got = pread(memory, buffer_reserve(copy, size), size, (off_t)sp);
    copy->size = got > 0 ? (size_t)got & ~(sizeof(uint64_t) - 1) : 0;
}

void wait_probe_stack(const struct event *event, const struct stamp *stamp, uint64_t cgroup,
                      struct buffer *out)
{
    uint64_t sp, ip;
    if (!read_position(stamp->tid, &sp, &ip))
        return;
    const uint64_t callchain[] = {PERF_CONTEXT_USER, ip};
    struct sample sample = {
        .stamp = *stamp,
        .misc = PERF_RECORD_MISC_USER,
        .ip = ip,
        .callchain = {(const uint8_t *)callchain, ARRAY_SIZE(callchain)},
        .cgroup = cgroup,
    };
    CLEANUP(buffer_free) struct buffer stack = {0};
    CLEANUP(vector_free) u64_vector registers = {0};
    if (event_has_raw_stacks(event)) {
        copy_stack(stamp->tid, sp, event->attr.sample_stack_user, &stack);
        user_stack_lay_out_registers(event, sp, ip, &registers);
        sample.user_stack = (struct sample_bytes){(const uint8_t *)stack.data, stack.size};
        sample.user_registers = (struct sample_registers){
            PERF_SAMPLE_REGS_ABI_64, {(const uint8_t *)registers.items, registers.count}};
    }
    sample_encode(out, event, &sample);
}
