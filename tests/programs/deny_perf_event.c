/*
 * Run a command under a seccomp filter on perf_event_open.
 *
 *     deny_perf_event eperm|enosys|kill|allow COMMAND..
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    unsigned action = !strcmp(argv[1], "eperm")    ? SECCOMP_RET_ERRNO | EPERM
                      : !strcmp(argv[1], "enosys") ? SECCOMP_RET_ERRNO | ENOSYS
                      : !strcmp(argv[1], "kill")   ? SECCOMP_RET_KILL_PROCESS
                                                   : SECCOMP_RET_ALLOW;
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof(filter) / sizeof(*filter), filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)
        execvp(argv[2], argv + 2);
    perror(argv[0]);
    return 127;
}
