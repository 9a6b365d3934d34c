/* Values as people type them. Each takes the whole text, and fails with a usage error. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

enum {
    MAX_CPU_NUMBER = 65534
};

/* Decimal, or hexadecimal after 0x. */
bool text_to_u64(const char *text, uint64_t *value) MUST_CHECK;

struct error *parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *value)
    MUST_CHECK;
/* "10", "1.5s", "200ms", "1h30m", "7d". A bare number is seconds. */
struct error *parse_duration(const char *text, uint64_t *nanoseconds) MUST_CHECK;
/* "4096", "64K", "1.5G", "10MiB", in powers of 1024. */
struct error *parse_size(const char *text, uint64_t *bytes) MUST_CHECK;
/* "0-3,8" is added to `cpus`, which ends up sorted and without repeats. */
struct error *parse_cpu_list(const char *text, int_vector *cpus) MUST_CHECK;
/* "12,34" is appended to `ids`. */
struct error *parse_id_list(const char *text, int_vector *ids) MUST_CHECK;
/* The index of `text` among `choices`, which end with NULL. The error lists them. */
struct error *parse_choice(const char *text, const char *const *choices, int *index) MUST_CHECK;
