/* Mapped parts of a file, as chunks. One is unmapped as soon as nobody holds it. */
#pragma once

#include <sys/queue.h>

#include "format/chunk.h"

/* It outlives its windows, and does not move. Zeroed is empty. */
LIST_HEAD(window_list, window);

/* Returns NULL if the file cannot be mapped. */
const uint8_t *window_map(struct window_list *list, int descriptor, uint64_t offset, size_t size,
                          struct chunk **chunk) MUST_CHECK;

/* The pages come back from the file when they are touched again. */
void window_list_shed_pages(const struct window_list *list);

/* Makes a mapped file that shrinks, or whose disk fails, end the program with a message. */
void window_catch_faults(void);
