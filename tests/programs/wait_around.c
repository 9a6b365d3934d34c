/*
 * Wait in known functions.
 *
 *     wait_around doze SECONDS
 *     wait_around nap THREADS ROUNDS BURN_MS SLEEP_MS    each thread burns and sleeps in turn
 *     wait_around serve                                  echoes its input, byte by byte
 *     wait_around exec PROGRAM ARGUMENT..                from a second thread
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEEP_FRAME() __asm__ volatile("")

__attribute__((noinline)) void doze(double seconds)
{
    struct timespec time = {(time_t)seconds, (long)((seconds - (time_t)seconds) * 1e9)};
    nanosleep(&time, NULL);
    KEEP_FRAME();
}

static double thread_cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

__attribute__((noinline)) void toil(double seconds)
{
    for (double end = thread_cpu_seconds() + seconds; thread_cpu_seconds() < end;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

__attribute__((noinline)) int await_request(char *byte)
{
    int got = read(STDIN_FILENO, byte, 1) == 1;
    KEEP_FRAME();
    return got;
}

static void *nap(void *words)
{
    char **word = words;
    for (int left = atoi(word[0]); left > 0; left--) {
        toil(atof(word[1]) / 1000);
        doze(atof(word[2]) / 1000);
    }
    return NULL;
}

static void *replace_program(void *words)
{
    execvp(*(char **)words, words);
    exit(1);
}

static int run_in_threads(int count, void *(*body)(void *), char **words)
{
    pthread_t threads[count];
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, body, words) != 0)
            return 1;
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 3 && !strcmp(argv[1], "doze")) {
        doze(atof(argv[2]));
    } else if (argc == 6 && !strcmp(argv[1], "nap")) {
        return run_in_threads(atoi(argv[2]), nap, argv + 3);
    } else if (argc == 2 && !strcmp(argv[1], "serve")) {
        for (char byte; await_request(&byte) && write(STDOUT_FILENO, &byte, 1) == 1;)
            continue;
    } else {
        return argc > 2 && !strcmp(argv[1], "exec") ? run_in_threads(1, replace_program, argv + 2)
                                                    : 2;
    }
    return 0;
}
