/*
 * Rounds of three functions, each of which takes a set CPU time.
 *
 *     cc -DPARSE_MS=2 three_steps.c
 *     three_steps work ROUNDS | three_steps time CPU_SECONDS
 */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef PARSE_MS
#define PARSE_MS 2
#endif

#define STEPS_BETWEEN_CLOCK_READS 50000

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

#define DEFINE_STEP(name, milliseconds)                         \
    __attribute__((noinline)) void name(void)                   \
    {                                                           \
        volatile unsigned long state = 1;                       \
        double end = cpu_seconds() + (milliseconds) / 1e3;      \
        while (cpu_seconds() < end)                             \
            for (int i = 0; i < STEPS_BETWEEN_CLOCK_READS; i++) \
                state = state * 31 + __LINE__;                  \
    }

DEFINE_STEP(parse, PARSE_MS)
DEFINE_STEP(query, 5)
DEFINE_STEP(render, 3)

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    double amount = atof(argv[2]);
    for (int round = 0; (strcmp(argv[1], "work") ? cpu_seconds() : round) < amount; round++) {
        parse();
        query();
        render();
    }
    return 0;
}
