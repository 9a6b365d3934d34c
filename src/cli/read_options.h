/* The options of every command that reads recordings. */
#pragma once

#include "cli/options.h"
#include "engine/read.h"

struct read_options {
    text_vector paths;
    uint64_t threads;
    enum toggle inlines;
    enum toggle demangle;
    bool force;
    struct symbol_options symbols;
    struct selection selection;
};

extern const struct option_type option_namespaces; /* namespace_selectors */
extern const struct option_type option_sort_keys;  /* struct sort_keys */

extern const struct option_row input_option_rows[];    /* for a struct read_options */
extern const struct option_row selector_option_rows[]; /* for a struct selection */

/* The two groups, for a command whose settings have a struct read_options at `offset`. */
#define READ_OPTION_GROUPS(offset)                                                             \
    {"Input", input_option_rows, (offset)},                                                    \
    {                                                                                          \
        "Selectors", selector_option_rows, (offset) + offsetof(struct read_options, selection) \
    }

/* Fills in the defaults. The request borrows from `options`. */
struct error *read_options_request(struct read_options *options, struct read_request *request)
    MUST_CHECK;
