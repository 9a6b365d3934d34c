/*
 * Burn CPU time in one function.
 *
 *     cc -DNAME=parse -DSALT=7 -pthread burn.c
 *     burn SECONDS [--threads N | --children N]
 *
 * NAME names the function. SALT changes its code, and with it the build id. With threads or
 * children, each of them burns SECONDS and the main thread only waits.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef NAME
#define NAME burn
#endif
#ifndef SALT
#define SALT 1
#endif

/* Reading the clock is a system call, so it has to be rare beside the work. */
#define STEPS_BETWEEN_CLOCK_READS 500000

static double thread_cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

__attribute__((noinline)) void *NAME(void *seconds)
{
    volatile unsigned long state = 1;
    double end = thread_cpu_seconds() + *(double *)seconds;
    while (thread_cpu_seconds() < end)
        for (int i = 0; i < STEPS_BETWEEN_CLOCK_READS; i++)
            state = state * 31 + SALT;
    return NULL;
}

static int run_in_threads(int count, double *seconds)
{
    pthread_t *threads = calloc(count, sizeof(*threads));
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, NAME, seconds) != 0)
            return 1;
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    return 0;
}

static int run_in_children(int count, double *seconds)
{
    for (int i = 0; i < count; i++) {
        pid_t child = fork();
        if (child < 0)
            return 1;
        if (child == 0) {
            NAME(seconds);
            _exit(0);
        }
    }
    while (wait(NULL) > 0)
        continue;
    return 0;
}

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? atof(argv[1]) : 0;
    if (argc == 2) {
        NAME(&seconds);
        return 0;
    }
    if (argc == 4 && strcmp(argv[2], "--threads") == 0)
        return run_in_threads(atoi(argv[3]), &seconds);
    if (argc == 4 && strcmp(argv[2], "--children") == 0)
        return run_in_children(atoi(argv[3]), &seconds);
    fprintf(stderr, "usage: %s SECONDS [--threads N | --children N]\n", argv[0]);
    return 2;
}
