/* Folders below a root that is not trusted. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

/* An O_PATH descriptor, found as confined_open() would; or -1. */
int folder_locate(int root, const char *path) MUST_CHECK;

/* Appends at most `limit` names, without "." and "..". They live in `storage`. */
void folder_list(int folder, size_t limit, struct arena *storage, text_vector *names);
