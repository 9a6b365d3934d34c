/*
 * How a receiver has treated each series. An answer to many series does not say which of them
 * failed, so only those of one standing share a request, and one that has failed goes alone.
 */
#pragma once

#include "agent/upload/upload_ledger.h"

enum standing {
    STANDING_UNKNOWN, /* a cap on the number of series would hit it */
    STANDING_GOOD,
    STANDING_ON_TRIAL, /* it has rested, and may be sent alone */
    STANDING_RESTING,  /* it has failed, and is passed over */
};

struct series_record {
    uint64_t series; /* a hash: two that share it only share their waits */
    enum standing standing;
    uint64_t oldest, newest; /* windows in which it waits; or, the second, in which it was taken */
    uint64_t backoff;
    uint64_t due; /* the end of its rest, on the monotonic clock */
};

typedef VECTOR(struct series_record) series_records; /* by series */

enum standing series_standing(const series_records *records, uint64_t series);
bool series_any_failing(const series_records *records);

/* It was passed over in that window. */
void series_note_waiting(series_records *records, uint64_t series, uint64_t window);
void series_note_failure(series_records *records, uint64_t series, uint64_t window, uint64_t now,
                         uint64_t least_rest);
/* The receiver has made up its mind, so what waited for that can follow. */
void series_note_answer(series_records *records, uint64_t series, uint64_t window,
                        struct upload_ledger *ledger);

/*
 * Puts on trial each series whose rest is over, with its newest window, since an old one may have
 * a fault of its own. Forgets those that are long gone. Returns when the next rest ends, or 0.
 */
uint64_t series_wake(series_records *records, uint64_t now, struct upload_ledger *ledger);
