#include "view/export.h"

struct profile_detail export_detail(bool inlines)
{
    return (struct profile_detail){
        .labels = LABEL_HOST | LABEL_CGROUP | LABEL_COMM,
        .stacks = true,
        .inlines = inlines,
        .lines = true,
        .offsets = true,
    };
}

struct export_part export_part_of(const struct profile *profile, uint32_t event)
{
    struct export_part part = {
        .profile = profile,
        .event = event,
        .by = FLAME_BY_NONE,
        .duration = profile_duration(profile),
    };
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;
    vector_for_each(input, &profile->inputs) {
        if (!input->last_time)
            continue;
        if (!input->wall_clock_offset)
            return part;
        start = MIN(start, input->first_time + input->wall_clock_offset);
        end = MAX(end, input->last_time + input->wall_clock_offset);
    }
    if (start <= end) {
        part.start_time = start;
        part.duration = end - start;
    }
    return part;
}
