/* usage: page_out PID SEED. Swaps out a random third of that process's anonymous pages. */
#define _GNU_SOURCE
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: page_out PID SEED");
    char line[4096];
    snprintf(line, sizeof(line), "/proc/%s/maps", argv[1]);
    FILE *maps = fopen(line, "r");
    long process = syscall(SYS_pidfd_open, strtol(argv[1], NULL, 10), 0);
    if (!maps || process < 0)
        err(1, "process %s", argv[1]);
    srandom(strtoul(argv[2], NULL, 10));

    unsigned long start, end, inode, page = getpagesize();
    char access;
    while (fgets(line, sizeof(line), maps)) {
        if (sscanf(line, "%lx-%lx %c%*s %*s %*s %lu", &start, &end, &access, &inode) != 4 ||
            access != 'r' || inode)
            continue;
        for (; start < end; start += page) {
            struct iovec range = {(void *)start, page};
            if (random() % 3 == 0)
                syscall(SYS_process_madvise, process, &range, 1, MADV_PAGEOUT, 0);
        }
    }
    return fclose(maps);
}
