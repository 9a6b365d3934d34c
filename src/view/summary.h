/* One screen that says who used the CPU, and in which functions. */
#pragma once

#include "base/output.h"
#include "profile/profile.h"

#define SUMMARY_LABELS (LABEL_HOST | LABEL_CGROUP | LABEL_COMM)

/* The profile has samples, and SUMMARY_LABELS. The summary keeps to `height` lines if it can. */
void summary_print(const struct profile *profile, unsigned height, struct output *output);
