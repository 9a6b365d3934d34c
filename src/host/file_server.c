#include "host/file_server.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/vector.h"

#define ANSWER_LIFETIME (100 * NS_PER_MS)

enum {
    PATIENCE_MS = 1000,
};

struct server {
    uint32_t minor; /* of its device */
    pid_t probe;    /* 0 unless a question is open */
    int answer;     /* the probe's pipe */
    uint64_t answered_at;
};

/* One for the process: a server that hangs must cost one wait, not one for each caller. */
static struct {
    pthread_mutex_t lock;
    VECTOR(struct server) all;
} servers = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Of the file systems without a disk, only these two name a backing device after their number. */
static bool find_served_device(int descriptor, uint32_t *minor)
{
    struct statx status;
    if (statx(descriptor, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) < 0 ||
        status.stx_dev_major)
        return false;
    *minor = status.stx_dev_minor;
    char path[40];
    snprintf(path, sizeof(path), "/sys/class/bdi/0:%u", *minor);
    return access(path, F_OK) == 0;
}

bool file_has_server(int descriptor)
{
    return find_served_device(descriptor, &(uint32_t){0});
}

/* If it is left behind, it must keep none of our pipes and events open. */
static _Noreturn void run_probe(int descriptor, int answer, long max_descriptors)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(descriptor, STDIN_FILENO);
    dup2(answer, STDOUT_FILENO);
    if (syscall(SYS_close_range, STDERR_FILENO, ~0U, 0) < 0)
        for (int other = STDERR_FILENO; other < max_descriptors; other++)
            close(other);
    /* No cache answers this, and an error is as good an answer as any. */
    fstatfs(STDIN_FILENO, &(struct statfs){0});
    _exit(write(STDOUT_FILENO, "", 1) != 1);
}

static bool start_probe(struct server *server, int descriptor)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    AUTO_CLOSE int reading = ends[0];
    AUTO_CLOSE int writing = ends[1];
    long max_descriptors = sysconf(_SC_OPEN_MAX);
    /* A fork that sends no SIGCHLD, which the recorder would take for its command's. */
    pid_t probe = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (probe == 0)
        run_probe(descriptor, writing, max_descriptors);
    if (probe < 0)
        return false;
    server->probe = probe;
    server->answer = take_descriptor(&reading);
    return true;
}

static bool await_answer(struct server *server, int timeout_ms)
{
    struct pollfd answer = {server->answer, POLLIN, 0};
    if (TEMP_FAILURE_RETRY(poll(&answer, 1, timeout_ms)) != 1)
        return false;
    TEMP_FAILURE_RETRY(waitpid(server->probe, NULL, __WALL));
    server->probe = 0;
    cleanup_descriptor(&server->answer);
    bool answered = answer.revents & POLLIN;
    server->answered_at = answered ? clock_now(CLOCK_MONOTONIC) : 0;
    return answered;
}

static bool ask(struct server *server, int descriptor)
{
    if (server->probe && !await_answer(server, 0))
        return false;
    if (clock_now(CLOCK_MONOTONIC) < server->answered_at + ANSWER_LIFETIME)
        return true;
    return !start_probe(server, descriptor) || await_answer(server, PATIENCE_MS);
}

static struct server *get_server(uint32_t minor)
{
    vector_for_each(server, &servers.all)
        if (server->minor == minor)
            return server;
    vector_push(&servers.all, ((struct server){.minor = minor, .answer = -1}));
    return &vector_last(&servers.all);
}

bool file_server_answers(int descriptor)
{
    uint32_t minor;
    if (!find_served_device(descriptor, &minor))
        return true;
    pthread_mutex_lock(&servers.lock);
    bool answers = ask(get_server(minor), descriptor);
    pthread_mutex_unlock(&servers.lock);
    if (!answers)
        errno = ETIMEDOUT;
    return answers;
}
