/*
 * A slow BPF socket filter called work_filter.
 *
 *     run_bpf_filter COMMAND..   load it, and become the command, with it as standard input
 *     run_bpf_filter             run the filter that is standard input, many times
 */
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STEPS 2000
#define RUNS 200000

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

static int run_filter(void)
{
    static char packet[64];
    static union bpf_attr request = {
        .test = {.prog_fd = STDIN_FILENO, .data_size_in = sizeof(packet), .repeat = RUNS},
    };
    request.test.data_in = (unsigned long)packet;
    return syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof(request));
}

int main(int argc, char **argv)
{
    if (argc == 1 && run_filter() == 0)
        return 0;
    if (argc > 1 && dup2(load_filter(), STDIN_FILENO) == 0)
        execvp(argv[1], argv + 1);
    perror("run_bpf_filter");
    return 1;
}
