/* The options that say where an agent uploads to. */
#pragma once

#include "agent/upload/push.h"
#include "cli/options/options.h"

/* The group's struct is a struct push_options. */
extern const struct option_row push_option_rows[];
