/* Load a BPF program of two functions, whose long names only its types tell. Print a line; wait. */
#include <linux/bpf.h>
#include <linux/btf.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NAMES "\0int\0first_of_two_functions\0second_of_two_functions"

static const struct {
    struct btf_header header;
    __u32 types[13];
    char names[sizeof(NAMES)];
} __attribute__((packed)) btf = {
    {BTF_MAGIC, BTF_VERSION, 0, sizeof(btf.header), 0, sizeof(btf.types), sizeof(btf.types),
     sizeof(btf.names)},
    {1, BTF_KIND_INT << 24, 4, 32, 0, BTF_KIND_FUNC_PROTO << 24, 1, 5, BTF_KIND_FUNC << 24, 2, 28,
     BTF_KIND_FUNC << 24, 2},
    NAMES,
};

static const struct bpf_insn code[] = {
    {BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL, .imm = 1},
    {BPF_JMP | BPF_EXIT},
    {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0},
    {BPF_JMP | BPF_EXIT},
};

static const struct bpf_func_info functions[] = {{0, 3}, {2, 4}};

int main(void)
{
    static union bpf_attr types, program;
    types.btf = (unsigned long)&btf;
    types.btf_size = sizeof(btf);
    program.prog_btf_fd = syscall(SYS_bpf, BPF_BTF_LOAD, &types, sizeof(types));
    program.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    program.insns = (unsigned long)code;
    program.insn_cnt = sizeof(code) / sizeof(code[0]);
    program.license = (unsigned long)"Apache-2.0";
    program.func_info = (unsigned long)functions;
    program.func_info_rec_size = sizeof(functions[0]);
    program.func_info_cnt = 2;
    if (syscall(SYS_bpf, BPF_PROG_LOAD, &program, sizeof(program)) < 0) {
        perror("hold_bpf_functions");
        return 1;
    }
    puts("loaded");
    fflush(stdout);
    return pause();
}
