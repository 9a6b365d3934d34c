/* Moments on the wall clock, in nanoseconds since 1970, as people type and read them. */
#pragma once

#include "base/error.h"

/* `since` counts and `until` does not. 0 leaves an end open. */
struct time_span {
    uint64_t since;
    uint64_t until;
};

static inline bool time_span_is_set(struct time_span span)
{
    return span.since || span.until;
}

/* Makes it cover `more` too. A zeroed one covers nothing yet. */
static inline void time_span_widen(struct time_span *span, struct time_span more)
{
    *span = (struct time_span){MIN(span->since ?: UINT64_MAX, more.since),
                               MAX(span->until, more.until)};
}

static inline bool time_span_holds(struct time_span span, uint64_t time)
{
    return time >= span.since && (!span.until || time < span.until);
}

/*
 * The values of --since and --until, either of which may be NULL: "15m", "2 hours ago", "03:10",
 * "yesterday 03:10", "2025-03-01T03:10:00+01:00", "@1740795000". Without a zone a time is local,
 * and one that a change of the clocks skipped or repeated is refused.
 */
struct error *time_span_parse(const char *since, const char *until, uint64_t now,
                              struct time_span *span) MUST_CHECK;

struct time_text {
    char text[40];
};

/* Local, like "2025-03-01 03:10:00 +0100", which can be typed back. */
struct time_text time_format(uint64_t time);
