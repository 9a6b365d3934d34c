/*
 * Files that were located as soon as they were mapped, for a capture that may come after they have
 * been deleted. Any thread may call.
 */
#pragma once

#include "module/mapped_file.h"

struct foreseen_files;

struct foreseen_files *foreseen_files_new(void) NEVER_NULL;
void foreseen_files_free(struct foreseen_files *files);

/* It never waits for a file server. */
void foreseen_files_add(struct foreseen_files *files, const struct module_facts *facts);
bool foreseen_files_open(struct foreseen_files *files, const struct module_facts *facts,
                         struct mapped_file *opened) MUST_CHECK;
/* The mappings up to that time have had their captures. */
void foreseen_files_sweep(struct foreseen_files *files, uint64_t time);
