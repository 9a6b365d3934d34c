/* The command that a live run starts. It is held before its exec, so that events can be opened. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* A zeroed one stands for no command, and all but workload_start() accept it. */
struct workload {
    pid_t pid;
    const char *program;
    int gate; /* a socket to the child while it is held; then -1 */
    bool exited;
    bool told_to_end;
    int wait_status;
};

/*
 * Call it first, before this process starts threads or changes its limits and signals, so that the
 * command gets them as the user set them. With `output_to_stderr`, standard output stays ours.
 */
struct error *workload_start(struct workload *workload, char **arguments, bool output_to_stderr)
    MUST_CHECK;

/* Returns once the exec has succeeded or failed. */
struct error *workload_release(struct workload *workload) MUST_CHECK;

/* It does not wait. */
bool workload_has_exited(struct workload *workload);

/* A command that is still held never runs; one that runs gets SIGTERM. It does not wait. */
void workload_end(struct workload *workload);

/* As a shell gives it; but 0 if it died of being told to end, or has not exited. */
int workload_exit_status(const struct workload *workload);
