#include "profile/thinning.h"

#include <inttypes.h>

#include "base/clock.h"

#define SHORTEST_IN_MINUTES (120 * NS_PER_SECOND)

void thinning_add(struct thinning *thinning, struct time_span window, uint64_t stacks)
{
    time_span_widen(&thinning->span, window);
    thinning->resolution = MAX(thinning->resolution, window.until - window.since);
    thinning->stacks = MIN(thinning->stacks ?: stacks, stacks ?: thinning->stacks);
}

char *thinning_describe(const struct thinning *thinning)
{
    bool in_minutes = thinning->resolution >= SHORTEST_IN_MINUTES;
    double length = (double)thinning->resolution / NS_PER_SECOND / (in_minutes ? 60 : 1);
    AUTO_FREE char *estimates = xasprintf(
        " A cgroup's total is exact. Its functions' shares are estimates, from as few as %" PRIu64
        " stacks in a window.",
        thinning->stacks);
    return xasprintf("Resolution: %.1f %s. From %s to %s the agent has thinned its windows, and "
                     "each counts whole.%s",
                     length, in_minutes ? "min" : "s", time_format(thinning->span.since).text,
                     time_format(thinning->span.until).text, thinning->stacks ? estimates : "");
}
