/*
 * usage: single_step start|trap STEPS RECORDING PROGRAM [ARGUMENT..]
 *
 * Runs the first thread of an x86-64 program one instruction at a time, from its start or from its
 * first SIGTRAP, and captures its stack at each new place, as perf's --call-graph dwarf would. For
 * each capture it prints two opinions that owe nothing to cgperf: the return addresses of the calls
 * that it saw being made, and the frames that libdw finds.
 */
#define _GNU_SOURCE
#include <elfutils/libdwfl.h>
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    COPY_SIZE = 16384,
    MAX_DEPTH = 256,
    PLACES = 1 << 20,
    SIGNAL_FRAME_IP_AT = 176,
};

static pid_t child;
static int memory;
static FILE *recording;
static Dwfl *dwfl;

static struct call {
    uint64_t slot;
    uint64_t address;
} calls[MAX_DEPTH];
static int depth;

static void write_record(uint32_t type, const void *body, size_t size)
{
    struct perf_event_header header = {type, PERF_RECORD_MISC_USER, (uint16_t)(8 + size)};
    fwrite(&header, sizeof(header), 1, recording);
    fwrite(body, size, 1, recording);
}

static void write_text_feature(uint64_t number, const char *text)
{
    struct {
        uint64_t number;
        uint32_t size;
        char text[68];
    } feature = {number, 68, ""};
    snprintf(feature.text, sizeof(feature.text), "%s", text);
    write_record(80, &feature, sizeof(feature));
}

static void write_header(void)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = PERF_ATTR_SIZE_VER5,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_CALLCHAIN |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = 0xff01ff,
        .sample_stack_user = COPY_SIZE,
    };
    struct utsname machine;
    uname(&machine);
    fwrite("PERFILE2\20\0\0\0\0\0\0\0", 16, 1, recording);
    write_record(64, &attr, attr.size);
    write_text_feature(3, machine.nodename);
    write_text_feature(4, machine.release);
    write_text_feature(6, machine.machine);
}

static void write_mappings(void)
{
    char line[512], permissions[5];
    snprintf(line, sizeof(line), "/proc/%d/maps", child);
    FILE *maps = fopen(line, "r");
    while (fgets(line, sizeof(line), maps)) {
        struct {
            pid_t pid, tid;
            uint64_t start, size, offset;
            uint32_t major, minor;
            uint64_t inode, generation;
            uint32_t protection, flags;
            char path[256];
        } map = {child, child, .protection = PROT_READ | PROT_EXEC, .path = "//anon"};
        sscanf(line, "%lx-%lx %4s %lx %x:%x %lu %255s", &map.start, &map.size, permissions,
               &map.offset, &map.major, &map.minor, &map.inode, map.path);
        map.size -= map.start;
        if (permissions[2] == 'x')
            write_record(PERF_RECORD_MMAP2, &map, sizeof(map));
    }
    fclose(maps);
}

static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word crc, char **found)
{
    return -1;
}

static void notice_mappings(void)
{
    static const Dwfl_Callbacks callbacks = {
        .find_elf = dwfl_linux_proc_find_elf,
        .find_debuginfo = find_no_debug_file,
    };
    write_mappings();
    dwfl_end(dwfl);
    dwfl = dwfl_begin(&callbacks);
    if (dwfl_linux_proc_report(dwfl, child) || dwfl_report_end(dwfl, NULL, NULL) ||
        dwfl_linux_proc_attach(dwfl, child, true))
        errx(1, "libdw: %s", dwfl_errmsg(-1));
}

static int print_frame(Dwfl_Frame *frame, void *count)
{
    Dwarf_Addr address;
    if (!dwfl_frame_pc(frame, &address, NULL) || ++*(int *)count > MAX_DEPTH)
        return DWARF_CB_ABORT;
    printf(" %lx", address);
    return DWARF_CB_OK;
}

static void capture(const struct user_regs_struct *at)
{
    static uint64_t sample[32 + COPY_SIZE / 8];
    uint64_t ids = (uint64_t)child << 32 | (uint64_t)child;
    uint64_t fields[] = {at->rip, ids,     0,       PERF_SAMPLE_REGS_ABI_64,
                         at->rax, at->rbx, at->rcx, at->rdx,
                         at->rsi, at->rdi, at->rbp, at->rsp,
                         at->rip, at->r8,  at->r9,  at->r10,
                         at->r11, at->r12, at->r13, at->r14,
                         at->r15};
    uint64_t *stack = mempcpy(sample, fields, sizeof(fields));
    ssize_t size = pread(memory, stack + 1, COPY_SIZE, (off_t)at->rsp);
    size_t words = size > 0 ? (size_t)size / 8 : 0;
    stack[0] = stack[1 + words] = words * 8;
    write_record(PERF_RECORD_SAMPLE, sample, sizeof(fields) + (words ? words + 2 : 1) * 8);

    int count = 0;
    printf("%llx", at->rip);
    for (int i = depth; i--;)
        printf(" %lx", calls[i].address);
    printf(" |");
    dwfl_getthread_frames(dwfl, child, print_frame, &count);
    printf("\n");
}

static uint64_t word_at(uint64_t address)
{
    uint64_t word = 0;
    return pread(memory, &word, sizeof(word), (off_t)address) > 0 ? word : 0;
}

static void enter(uint64_t slot, uint64_t address)
{
    if (depth == MAX_DEPTH)
        errx(1, "too deep");
    calls[depth++] = (struct call){slot, address};
}

static void track_calls(const struct user_regs_struct *from, const struct user_regs_struct *to,
                        bool signalled)
{
    while (depth && calls[depth - 1].slot < to->rsp)
        depth--;
    if (signalled) {
        enter(to->rsp + SIGNAL_FRAME_IP_AT, word_at(to->rsp + SIGNAL_FRAME_IP_AT));
        enter(to->rsp, word_at(to->rsp));
    } else if (to->rsp == from->rsp - 8) {
        uint64_t pushed = word_at(to->rsp);
        if (pushed > from->rip && pushed < from->rip + 16 && to->rip != pushed)
            enter(to->rsp, pushed);
    }
}

/* Gives the signal that stopped the child, or 0 if it has ended. */
static int resume(enum __ptrace_request how, int signal)
{
    int status;
    if (ptrace(how, child, NULL, (long)signal) != 0 || waitpid(child, &status, 0) != child)
        err(1, "ptrace");
    return WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
}

static void start(char **command, bool until_trap)
{
    if (!(child = fork())) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execv(command[0], command);
        err(1, "%s", command[0]);
    }
    waitpid(child, NULL, 0);
    ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_EXITKILL);
    for (int signal = 0; until_trap && signal != SIGTRAP;)
        signal = resume(PTRACE_CONT, signal);

    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/mem", child);
    memory = open(path, O_RDONLY);
}

int main(int count, char **arguments)
{
    static bool seen[PLACES];
    if (count < 5 || !(recording = fopen(arguments[3], "we")))
        errx(2, "wrong usage");
    start(arguments + 4, !strcmp(arguments[1], "trap"));
    write_header();
    notice_mappings();

    struct user_regs_struct now, before;
    ptrace(PTRACE_GETREGS, child, NULL, &now);
    for (long steps = atol(arguments[2]), pending = 0; steps; steps--) {
        bool *place = &seen[(now.rip * 31 + (unsigned)depth) % PLACES];
        if (!*place)
            capture(&now);
        *place = true;

        int signal = resume(PTRACE_SINGLESTEP, (int)pending);
        if (!signal)
            break;
        before = now;
        ptrace(PTRACE_GETREGS, child, NULL, &now);
        track_calls(&before, &now, pending);
        pending = signal == SIGUSR1 ? signal : 0;
        if (now.orig_rax == 9 && now.rdx & PROT_EXEC) /* it has just returned from mmap */
            notice_mappings();
    }
    return fclose(recording) != 0;
}
