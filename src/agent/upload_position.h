/*
 * How far one receiver has got, kept in the agent's directory as a line of three numbers. The line
 * is overwritten in place after every request, which is cheap and needs no free space.
 */
#pragma once

#include "base/error.h"

struct upload_position {
    uint64_t window;   /* the first that is not done with; 0 for whichever is oldest */
    uint64_t entries;  /* of that window, which are done with */
    uint64_t requests; /* that they took */
};

struct position_file {
    char *path; /* NULL until it is open */
    int descriptor;
    bool failing;
};

struct error *position_file_open(struct position_file *file, const char *directory,
                                 const char *kind, struct upload_position *position) MUST_CHECK;
/* It warns if it cannot. */
void position_file_save(struct position_file *file, const struct upload_position *position);
void position_file_close(struct position_file *file);
