/*
 * Move through cgroups, and cause a known number of page faults in each.
 *
 *     visit_cgroups PAGES DIRECTORY..
 *
 * It pauses after the work, so that it leaves the CPU before it leaves the cgroup.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static void join(const char *directory)
{
    char path[4096];
    snprintf(path, sizeof(path), "%s/cgroup.procs", directory);
    FILE *file = fopen(path, "w");
    if (!file || fputs("0", file) < 0 || fclose(file) != 0) {
        perror(path);
        exit(1);
    }
}

static void touch_pages(size_t pages)
{
    size_t page = (size_t)getpagesize(), size = pages * page;
    volatile char *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += page)
        memory[at] = 1;
    munmap((void *)memory, size);
}

/* A short sleep can be over before the task has left. */
static void leave_cpu(void)
{
    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    do {
        usleep(300);
        getrusage(RUSAGE_SELF, &after);
    } while (after.ru_nvcsw == before.ru_nvcsw);
}

int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        join(argv[i]);
        touch_pages(strtoul(argv[1], NULL, 10));
        leave_cpu();
    }
    return 0;
}
