/*
 * Do what the arguments say, in order, within one program.
 *
 *     burn=SECONDS    use that much CPU time, in burn_in_step
 *     touch=PAGES     take that many page faults, in touch_in_step
 *     join=FOLDER     move to that cgroup
 *     mkdir=FOLDER    and rmdir=FOLDER
 *     pin=CPU
 *     unshare         enter new cgroup and UTS namespaces
 *     copy=SECONDS    map this program's file a second time, and burn in that copy
 *     fork            go on in a child, for which the parent waits
 *     thread          go on in a new thread
 *     wait            print a line, and wait for one
 *     idlers=N        start N threads that do nothing
 *     spawn=N         start N threads, one a millisecond; each burns 20 ms once `go` has been done
 *     go              release those threads, and wait for them
 *     storm=N         fork N children, a few at a time, which each exec /bin/true
 *     exec            run the remaining arguments as a command
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MAX_SPAWNED 4096
#define STORM_WIDTH 8

extern char __executable_start[];

static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static pthread_t spawned[MAX_SPAWNED];
static int spawned_count;

static void check(int succeeded, const char *what)
{
    if (!succeeded) {
        perror(what);
        exit(1);
    }
}

/* It refers to nothing outside itself, so it runs at any address. */
__attribute__((noinline)) void burn_in_step(void)
{
    for (volatile int i = 0; i < 200000; i++)
        continue;
}

__attribute__((noinline)) void touch_in_step(size_t pages)
{
    size_t size = pages * getpagesize();
    char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += size / pages)
        memory[at] = 1;
}

static double thread_cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static void burn(void (*work)(void), double seconds)
{
    for (double end = thread_cpu_seconds() + seconds; thread_cpu_seconds() < end;)
        work();
}

static void burn_in_copy(double seconds)
{
    size_t offset = (char *)burn_in_step - __executable_start;
    int file = open("/proc/self/exe", O_RDONLY);
    char *copy = mmap(NULL, offset + 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
    check(copy != MAP_FAILED, "mmap");
    burn((void (*)(void))(copy + offset), seconds);
}

static void join(const char *folder)
{
    int procs = openat(open(folder, O_RDONLY), "cgroup.procs", O_WRONLY);
    check(write(procs, "0", 1) == 1, folder);
}

static void pin(int cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    check(sched_setaffinity(0, sizeof(cpus), &cpus) == 0, "sched_setaffinity");
}

static void go_on_in_child(void)
{
    int status;
    pid_t child = fork();
    check(child >= 0, "fork");
    if (child) {
        check(waitpid(child, &status, 0) == child, "waitpid");
        exit(status != 0);
    }
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void *burn_when_released(void *unused)
{
    pthread_rwlock_rdlock(&gate);
    burn(burn_in_step, 0.02);
    return unused;
}

static pthread_t start_thread(void *(*body)(void *))
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    check(pthread_create(&thread, &small, body, NULL) == 0, "pthread_create");
    return thread;
}

static void spawn(int count)
{
    pthread_rwlock_wrlock(&gate);
    for (; spawned_count < count; usleep(1000))
        spawned[spawned_count++] = start_thread(burn_when_released);
}

static void go(void)
{
    pthread_rwlock_unlock(&gate);
    for (int i = 0; i < spawned_count; i++)
        pthread_join(spawned[i], NULL);
}

static void storm(int count)
{
    for (int i = 0; i < count; i++) {
        if (i >= STORM_WIDTH)
            wait(NULL);
        if (fork() == 0)
            check(execl("/bin/true", "true", NULL) == 0, "/bin/true");
    }
    while (wait(NULL) > 0)
        continue;
}

static void take_step(const char *step, const char *value)
{
    char line[16];
    if (!strcmp(step, "burn"))
        burn(burn_in_step, atof(value));
    else if (!strcmp(step, "touch"))
        touch_in_step(atoi(value));
    else if (!strcmp(step, "copy"))
        burn_in_copy(atof(value));
    else if (!strcmp(step, "join"))
        join(value);
    else if (!strcmp(step, "mkdir"))
        check(mkdir(value, 0755) == 0, value);
    else if (!strcmp(step, "rmdir"))
        check(rmdir(value) == 0, value);
    else if (!strcmp(step, "pin"))
        pin(atoi(value));
    else if (!strcmp(step, "unshare"))
        check(unshare(CLONE_NEWCGROUP | CLONE_NEWUTS) == 0, step);
    else if (!strcmp(step, "fork"))
        go_on_in_child();
    else if (!strcmp(step, "wait"))
        check(write(1, "waiting\n", 8) == 8 && read(0, line, sizeof(line)) > 0, step);
    else if (!strcmp(step, "idlers"))
        for (int left = atoi(value); left > 0; left--)
            start_thread(idle);
    else if (!strcmp(step, "spawn"))
        spawn(atoi(value));
    else if (!strcmp(step, "go"))
        go();
    else if (!strcmp(step, "storm"))
        storm(atoi(value));
    else
        check(0, step);
}

static void *take_steps(void *arguments)
{
    for (char **next = arguments; *next;) {
        char *value = *next++;
        const char *step = strsep(&value, "=");
        pthread_t thread;
        if (!strcmp(step, "exec"))
            check(execvp(*next, next) == 0, *next);
        else if (!strcmp(step, "thread"))
            check(pthread_create(&thread, NULL, take_steps, next) == 0 && pause(), step);
        else
            take_step(step, value);
    }
    exit(0);
}

int main(int argc, char **argv)
{
    take_steps(argv + (argc > 0));
}
