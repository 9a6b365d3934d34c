/* Feeds where the kernel's code is: its text, modules and BPF programs. For the drain's thread. */
#pragma once

#include "host/kernel_maps.h"
#include "record/feed.h"

/* Set the first field, and leave the rest zero. Until it has begun, it feeds nothing. */
struct kernel_watch {
    struct feed *feed;

    bool begun;
    struct kernel_maps fed;
};

void kernel_watch_begin(struct kernel_watch *watch);
void kernel_watch_free(struct kernel_watch *watch);

/* A KSYMBOL from the kernel, which is fed without the task that happened to cause it. */
void kernel_watch_symbol(struct kernel_watch *watch, const struct record *record);
/* No record tells of a module being loaded, so this looks. */
void kernel_watch_follow_modules(struct kernel_watch *watch);
