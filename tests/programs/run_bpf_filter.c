/*
 * Load a slow BPF socket filter called work_filter, and keep it busy.
 *
 *     run_bpf_filter SECONDS
 *
 * It prints a line once the filter is loaded.
 */
#include <linux/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A socket may hold about 20 KB of filters. */
#define STEPS 1500

static int load_filter(void)
{
    static struct bpf_insn code[STEPS + 2];
    code[0] = (struct bpf_insn){BPF_LDX | BPF_MEM | BPF_W, BPF_REG_0, BPF_REG_1};
    for (int i = 1; i <= STEPS; i++)
        code[i] = (struct bpf_insn){BPF_ALU64 | BPF_MUL | BPF_K, BPF_REG_0, .imm = 31};
    code[STEPS + 1] = (struct bpf_insn){BPF_JMP | BPF_EXIT};
    static union bpf_attr request = {
        .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
        .insn_cnt = STEPS + 2,
        .prog_name = "work_filter",
    };
    request.insns = (unsigned long)code;
    request.license = (unsigned long)"Apache-2.0";
    return syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
}

int main(int argc, char **argv)
{
    int ends[2];
    int filter = load_filter();
    if (argc != 2 || filter < 0 || socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) < 0 ||
        setsockopt(ends[1], SOL_SOCKET, SO_ATTACH_BPF, &filter, sizeof(filter)) < 0) {
        perror("run_bpf_filter");
        return 1;
    }
    puts("loaded");
    fflush(stdout);
    char byte = 0;
    while (clock() < atof(argv[1]) * CLOCKS_PER_SEC)
        for (int i = 0; i < 100; i++)
            if (write(ends[0], &byte, 1) < 0 || read(ends[1], &byte, 1) < 0)
                return 1;
    return 0;
}
