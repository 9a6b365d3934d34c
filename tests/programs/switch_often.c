/* Leave the CPU a given number of times, by passing a byte back and forth on one CPU. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int there[2], back[2];
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (argc != 2 || pipe(there) || pipe(back) || sched_setaffinity(0, sizeof(one), &one))
        return 2;
    int child = fork() == 0;
    char byte = 0;
    for (long left = atol(argv[1]) / 2; left > 0; left--) {
        if (write((child ? back : there)[1], &byte, 1) != 1 ||
            read((child ? there : back)[0], &byte, 1) != 1)
            return 1;
    }
    wait(NULL);
    return 0;
}
