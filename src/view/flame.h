/* Flame graphs, as one HTML page that needs no network. The page's own source is in page/. */
#pragma once

#include "base/output.h"
#include "profile/profile.h"

/* What the first level of the graph, and the rows of the overview, stand for. */
enum flame_grouping {
    FLAME_BY_CONTAINER, /* or else the cgroup, or else the command */
    FLAME_BY_POD,       /* or else as by container */
    FLAME_BY_CGROUP,
    FLAME_BY_COMM,
    FLAME_BY_NONE,
};

enum {
    FLAME_PAGE_SIZE_LIMIT = 5000000
};

struct flame_options {
    enum flame_grouping by;
    unsigned threads;
    size_t size_limit; /* in bytes; 0 for FLAME_PAGE_SIZE_LIMIT */
};

/* One half of a comparison. */
struct flame_side {
    const struct profile *profile;
    const char *name; /* for people: a path, or a selector */
    double scale;     /* turns a period into a rate for each second: 1 / the seconds recorded */
};

/* What a profile has to keep apart for flame_write(). */
struct profile_detail flame_detail(bool inlines);

/* The profile has at least one sample. */
void flame_write(const struct profile *profile, const struct flame_options *options,
                 struct output *output);

/*
 * Events are matched by name, and frames by function and file name. The profiles need stacks, and
 * the labels that `by` looks at; with FLAME_BY_NONE they need none, and commands are merged too.
 */
void flame_write_difference(const struct flame_side *before, const struct flame_side *after,
                            const struct flame_options *options, struct output *output);
