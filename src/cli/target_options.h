/* The options that choose what a live command watches. */
#pragma once

#include "cli/options.h"
#include "record/target.h"

/* The group's struct is a struct target_options. */
extern const struct option_row target_option_rows[];
