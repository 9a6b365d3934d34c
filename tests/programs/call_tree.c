/* A fixed call tree, with shared callees and recursion, for about half a second. Build with -O0. */
#include <unistd.h>

static volatile long sink;

static inline __attribute__((always_inline)) void spin(long turns)
{
    for (long i = 0; i < turns; i++)
        sink += i;
}

static void leaf(long turns)
{
    spin(turns);
}

static void middle(long turns)
{
    spin(turns);
    leaf(turns / 2);
}

static void recurse(int depth, long turns) /* NOLINT(misc-no-recursion) */
{
    if (depth)
        recurse(depth - 1, turns);
    else
        leaf(turns);
}

static void heavy(long turns)
{
    leaf(turns * 2);
    middle(turns);
    spin(turns);
}

static void light(long turns)
{
    recurse(2, turns);
    middle(turns / 3);
}

static void run(void)
{
    /* Ends each stack at main: what lies above it depends on the C library. */
    *(void **)__builtin_frame_address(0) = NULL;
    for (int round = 0; round < 30; round++) {
        heavy(2000000);
        light(1500000);
    }
    _exit(0);
}

int main(void)
{
    run();
}
