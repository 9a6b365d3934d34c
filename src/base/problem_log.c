#include "base/problem_log.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"

#define QUIET_TIME (600 * NS_PER_SECOND)

void problem_report(struct problem *problem, struct error *error)
{
    AUTO(error) *owned = error;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (now < problem->quiet_until) {
        problem->unlogged++;
        return;
    }
    CLEANUP(buffer_free) struct buffer line = {0};
    buffer_put_text(&line, owned->message);
    if (problem->unlogged)
        buffer_printf(&line, " (and %" PRIu64 " more times since this was last logged)",
                      problem->unlogged);
    if (owned->cure)
        buffer_printf(&line, ". %s", owned->cure);
    log_warning("%s", buffer_text(&line));
    *problem = (struct problem){.quiet_until = now + QUIET_TIME};
}
