#include "cli/push_options.h"

const struct option_row push_option_rows[] = {
    {0, "push", "KIND=URL", &option_texts, offsetof(struct push_options, receivers),
     "upload each window to pyroscope=URL or otlp=URL"},
    {0},
};
