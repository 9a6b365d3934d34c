#include "profile/profile.h"

void profile_free(struct profile *profile)
{
    vector_free(&profile->inputs);
    vector_free(&profile->events);
    vector_free(&profile->labels);
    vector_free(&profile->dsos);
    vector_free(&profile->functions);
    vector_free(&profile->locations);
    vector_free(&profile->entries);
    vector_free(&profile->runs);
    vector_free(&profile->contentions);
    usage_free(&profile->usage);
    interner_free(&profile->stacks);
    interner_free(&profile->texts);
    free(profile);
}

uint64_t profile_duration(const struct profile *profile)
{
    uint64_t duration = 0;
    vector_for_each(input, &profile->inputs)
        duration += profile_input_duration(input);
    return duration;
}

uint32_t profile_main_event(const struct profile *profile)
{
    uint32_t chosen = 0;
    for (uint32_t i = (uint32_t)profile->events.count; i-- > 0;) {
        const struct profile_event *event = &profile->events.items[i];
        const struct profile_event *best = &profile->events.items[chosen];
        if (event->samples && (!best->samples || profile_event_measures_cpu(event) >=
                                                     profile_event_measures_cpu(best)))
            chosen = i;
    }
    return chosen;
}
