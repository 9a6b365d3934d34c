/*
 * FUSE and NFS wait for a server, for ever if it hangs, and not even SIGKILL ends every such wait.
 * So a process that can be left behind asks first. Any thread may call these.
 */
#pragma once

#include <stdbool.h>

/* Whether the file, which may be an O_PATH one, is on FUSE or NFS. It does not ask the server. */
bool file_has_server(int descriptor);

/*
 * True if the file has no server, or if that has just answered. Otherwise errno is ETIMEDOUT: after
 * a second the first time, and then at once until the server does answer.
 */
bool file_server_answers(int descriptor);
