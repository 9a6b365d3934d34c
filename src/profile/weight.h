/* How much of an event something accounts for. Shares and order go by period. */
#pragma once

#include "base/clock.h"
#include "profile/profile.h"

struct weight {
    uint64_t samples;
    uint64_t period;
};

static inline struct weight weight_of_entry(const struct profile_entry *entry)
{
    return (struct weight){entry->samples, entry->period};
}

static inline struct weight weight_of_event(const struct profile_event *event)
{
    return (struct weight){event->samples, event->period};
}

static inline void weight_add(struct weight *sum, struct weight more)
{
    sum->samples += more.samples;
    sum->period += more.period;
}

static inline struct weight weight_minus(struct weight whole, struct weight part)
{
    return (struct weight){whole.samples - part.samples, whole.period - part.period};
}

static inline int weight_compare_heaviest_first(struct weight left, struct weight right)
{
    return COMPARE(right.period, left.period);
}

/* For an event that measures the CPU, or the time off it. */
static inline double weight_in_seconds(const struct profile_event *event, struct weight weight)
{
    return event->is_clock || event->is_off_cpu ? (double)weight.period / (double)NS_PER_SECOND
                                                : (double)weight.samples / (double)event->frequency;
}

static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}
