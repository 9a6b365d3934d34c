/* Waits that double after each failure. */
#pragma once

#include "base/clock.h"
#include "base/hash.h"

#define FIRST_BACKOFF (500 * NS_PER_MS)
#define LONGEST_BACKOFF (60 * NS_PER_SECOND)

/* `*backoff` starts at 0. The wait is cut by chance, so that a fleet does not return all at once.
 */
static inline uint64_t backoff_next(uint64_t *backoff, uint64_t now)
{
    *backoff = MIN(MAX(2 * *backoff, FIRST_BACKOFF), LONGEST_BACKOFF);
    return *backoff - hash_number(now) % (*backoff / 2);
}
