/* What each side of `cgperf diff` reads, and for how long it was watched. */
#pragma once

#include "cli/options/read_options.h"
#include "profile/comparison_names.h"

struct side_options {
    struct selection selection;
    text_vector spellings; /* each SELECTOR=VALUE, as typed */
};

extern const struct option_type option_side; /* struct side_options */

/* Zeroed is empty. */
struct diff_sides {
    struct comparison_side of[SIDE_COUNT];

    text_vector paths[SIDE_COUNT];
    struct profile *profiles[SIDE_COUNT];
    struct time_span spans[SIDE_COUNT]; /* on the wall clock */
    char *names[SIDE_COUNT];
    struct container_values containers;
    file_pairs versions;
    unsigned threads;
    struct debuginfod debuginfod;
};

struct diff_request {
    struct read_options *read;
    const struct side_options *options; /* one for each side */
    char **operands;
    const char *event; /* or NULL */
    struct profile_detail detail;
};

/* Each side then has samples of an event that can be compared with the other's. */
struct error *diff_sides_read(struct diff_sides *sides, const struct diff_request *request)
    MUST_CHECK;
/* False unless the target has samples of an event like that one of the base. */
bool diff_sides_of_event(const struct diff_sides *sides, uint32_t base_event,
                         struct comparison_side of[SIDE_COUNT]) MUST_CHECK;
void diff_sides_free(struct diff_sides *sides);
