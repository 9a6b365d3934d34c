/*
 * usage: call_chain SCENE ROUNDS [trap]
 *
 * Calls of every shape that an unwinder has to get through. With "trap" it stops for a debugger
 * just before the scene. ROUNDS with a point in it is seconds of CPU time.
 */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static volatile unsigned long sink;
static volatile int spins = 3;
static double seconds;
static long rounds;

FRAME void leaf(void)
{
    for (int i = 0; i < spins; i++)
        sink += (unsigned long)i;
}

FRAME void saves_registers(void)
{
    unsigned long a = sink, b = sink, c = sink, d = sink, e = sink, f = sink;
    leaf();
    sink = a + b * 3 + c * 5 + d * 7 + e * 11 + f * 13;
}

FRAME void allocates(int size)
{
    volatile char *bytes = alloca((size_t)size);
    bytes[0] = 1;
    saves_registers();
}

/* Alignment beside alloca and arguments on the stack makes gcc keep the CFA in a register. */
FRAME void realigns(int size, long b, long c, long d, long e, long f, long g)
{
    volatile char aligned[64] __attribute__((aligned(64)));
    volatile char *bytes = alloca((size_t)size);
    aligned[0] = bytes[0] = (char)(b + c + d + e + f + g);
    allocates(size + aligned[0]);
}

FRAME int compare(const void *left, const void *right)
{
    leaf();
    return *(const int *)left - *(const int *)right;
}

FRAME void uses_library(void)
{
    int numbers[] = {5, 3, 9, 1, 7};
    char text[64];
    struct timespec now;
    qsort(numbers, 5, sizeof(numbers[0]), compare);
    snprintf(text, sizeof(text), "%d %s %g", numbers[0], "text", (double)sink);
    char *copy = strdup(text);
    sink += strlen(copy);
    free(copy);
    clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME void shapes(void)
{
    realigns(spins % 8 + 16, 1, 2, 3, 4, 5, 6);
    uses_library();
}

FRAME void handler(int number)
{
    (void)number;
    saves_registers();
}

FRAME void signals(void)
{
    raise(SIGUSR1);
}

FRAME void recurse(int depth)
{
    volatile char frame[1000];
    memset((char *)frame, depth, sizeof(frame));
    if (depth)
        recurse(depth - 1);
    else
        leaf();
}

FRAME void deep(void)
{
    recurse(48);
}

FRAME void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        leaf();
}

FRAME void many(void)
{
    spins = 1000000;
    descend(2500);
}

FRAME void holds_secret(void)
{
    volatile char secret[256];
    for (int i = 0; i < 256; i++)
        secret[i] = (char)("qfmjdbo.ibsq"[i % 12] - 1); /* "pelican-harp" */
    leaf();
    sink += (unsigned long)secret[0];
}

static int is_done(long round)
{
    struct timespec used;
    if (rounds)
        return round == rounds;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9 > seconds;
}

FRAME void *repeat(void *scene)
{
    for (long round = 0; !is_done(round); round++)
        ((void (*)(void))scene)();
    return NULL;
}

FRAME void in_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, repeat, (void *)shapes);
    pthread_join(thread, NULL);
}

FRAME void on_signal_stack(void)
{
    static char room[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof(room)}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    repeat((void *)signals);
}

#ifdef __GLIBC__
FRAME void coroutine(void)
{
    repeat((void *)shapes);
}

FRAME void in_coroutine(void)
{
    static char room[1 << 16];
    ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = room, .ss_size = sizeof(room)};
    inner.uc_link = &outer;
    makecontext(&inner, coroutine, 0);
    swapcontext(&outer, &inner);
}
#endif

static const struct scene {
    const char *name;
    void (*play)(void);
    int repeats_itself;
} scenes[] = {
    {"shapes", shapes, 0},
    {"signal", signals, 0},
    {"deep", deep, 0},
    {"many", many, 0},
    {"secret", holds_secret, 0},
    {"thread", in_thread, 1},
    {"signal-stack", on_signal_stack, 1},
#ifdef __GLIBC__
    {"coroutine", in_coroutine, 1},
#endif
    {NULL, NULL, 0},
};

FRAME int main(int count, char **arguments)
{
    const struct scene *scene = scenes;
    while (count > 2 && scene->name && strcmp(scene->name, arguments[1]) != 0)
        scene++;
    if (count < 3 || !scene->name)
        return 2;
    if (strchr(arguments[2], '.')) {
        seconds = atof(arguments[2]);
        spins = 20000;
    } else {
        rounds = atol(arguments[2]);
    }

    signal(SIGUSR1, handler);
    if (count > 3)
        raise(SIGTRAP);
    if (scene->repeats_itself)
        scene->play();
    else
        repeat((void *)scene->play);
    return 0;
}
