#include "profile/history.h"

#include "profile/merge.h"

enum {
    STACK_LIMIT = 100000, /* over all intervals */
    LABEL_LIMIT = 10000,
};

static void open_interval(struct history *history, uint64_t start)
{
    profile_builder_init(&history->open, &(struct profile_detail){0});
    history->open_start = history->open_end = start;
}

void history_init(struct history *history, uint64_t start, uint64_t interval, uint64_t reach)
{
    *history = (struct history){
        .reach = reach,
        .stack_limit = STACK_LIMIT / MAX(reach / interval, 1),
    };
    open_interval(history, start);
}

void history_free(struct history *history)
{
    if (history->open.profile)
        profile_free(profile_builder_finish(&history->open));
    vector_for_each(interval, &history->past)
        profile_free(interval->profile);
    vector_free(&history->past);
}

void history_add(struct history *history, const struct profile *profile, uint64_t end)
{
    struct merge_limits limits = {history->stack_limit, LABEL_LIMIT};
    profile_merge(&history->open, profile, limits, 0);
    history->open_end = MAX(history->open_end, end);
}

/* An interval goes once its middle is out of reach. */
static void forget_the_old(struct history *history, uint64_t now)
{
    while (history->past.count) {
        const struct history_interval *oldest = &history->past.items[0];
        if (now - (oldest->start + oldest->end) / 2 < history->reach)
            return;
        profile_free(oldest->profile);
        vector_remove(&history->past, 0);
    }
}

struct snapshot history_close_interval(struct history *history)
{
    struct history_interval latest = {profile_builder_finish(&history->open), history->open_start,
                                      history->open_end};
    open_interval(history, latest.end);
    forget_the_old(history, latest.end);
    vector_push(&history->past, latest);

    struct profile_builder sum;
    profile_builder_init(&sum, &(struct profile_detail){0});
    struct merge_limits none = {SIZE_MAX / 2, SIZE_MAX / 2}; /* each interval has its own */
    vector_for_each(interval, &history->past)
        profile_merge(&sum, interval->profile, none,
                      interval->profile == latest.profile ? latest.start : 0);
    struct profile *profile = profile_builder_finish(&sum);
    profile_spread_container_names(profile);
    return (struct snapshot){
        .profile = profile,
        .duration = latest.end - history->past.items[0].start,
        .latest_start = latest.start,
        .latest_duration = latest.end - latest.start,
    };
}
