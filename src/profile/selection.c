#include "profile/selection.h"

#include "base/parse.h"
#include "base/text.h"

static bool parse_namespace_id(char *text, struct namespace_id *id)
{
    if (text[0] == '[' && text_ends_with(text, "]")) {
        text[strlen(text) - 1] = '\0';
        text++;
    }
    const char *first = strsep(&text, "/");
    if (!text)
        return text_to_u64(first, &id->inode);
    return text_to_u64(first, &id->device) && text_to_u64(text, &id->inode);
}

struct error *namespace_selector_parse(const char *text, struct namespace_selector *selector)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *id = copy;
    const char *type = strsep(&id, ":");
    for (*selector = (struct namespace_selector){0}; id && selector->type < NAMESPACE_TYPE_COUNT;
         selector->type++) {
        const char *rest = text_after_prefix(type, namespace_type_name(selector->type));
        if (rest && (!*rest || !strcmp(rest, "ns")) && parse_namespace_id(id, &selector->id))
            return NULL;
    }
    return error_cure(error_usage("'%s' does not name a namespace", text),
                      "Write it like net:4026531840 or pid:4/0xeffffffc. The types are net, uts, "
                      "ipc, pid, user, mnt and cgroup.");
}

/* A decimal fraction, in billionths. */
static bool parse_billionths(const char *text, uint64_t *value)
{
    if (text[strspn(text, "0123456789.")])
        return false;
    AUTO(error) *error = parse_duration(text, value);
    return !error;
}

static bool parse_percent(char *text, uint64_t *parts_per_billion)
{
    if (!text || !text_ends_with(text, "%"))
        return false;
    text[strlen(text) - 1] = '\0';
    if (!parse_billionths(text, parts_per_billion))
        return false;
    *parts_per_billion /= 100;
    return true;
}

static bool parse_relative_range(char *text, struct time_range *range)
{
    *range = (struct time_range){.relative = true};
    if (strchr(text, '-')) {
        char *from = strsep(&text, "-");
        return parse_percent(from, &range->from) && parse_percent(text, &range->to) &&
               range->from <= range->to && range->to <= TIME_RANGE_WHOLE;
    }
    uint64_t share, nth = 1;
    if (!parse_percent(strsep(&text, "/"), &share) || (text && !text_to_u64(text, &nth)) ||
        !share || !nth || nth > TIME_RANGE_WHOLE / share)
        return false;
    range->from = share * (nth - 1);
    range->to = share * nth;
    return true;
}

static bool parse_absolute_range(char *text, struct time_range *range)
{
    *range = (struct time_range){.to = UINT64_MAX};
    const char *from = strsep(&text, ",");
    return (!*from || parse_billionths(from, &range->from)) &&
           (!text || !*text || parse_billionths(text, &range->to)) && range->from <= range->to;
}

struct error *time_ranges_parse(const char *text, time_ranges *ranges)
{
    CLEANUP(arena_free) struct arena storage = {0};
    CLEANUP(vector_free) text_vector parts = {0};
    bool relative = strchr(text, '%');
    text_split(text, relative ? ',' : ' ', &storage, &parts);

    bool valid = parts.count > 0;
    vector_for_each(part, &parts) {
        char *copy = arena_copy_text(&storage, *part);
        struct time_range range;
        valid &= relative ? parse_relative_range(copy, &range) : parse_absolute_range(copy, &range);
        vector_push(ranges, range);
    }
    if (valid)
        return NULL;
    return error_cure(error_usage("'%s' is not a range of time", text),
                      "Write it like 1200.5,1201 in the seconds that script prints (either end may "
                      "be left out), or like 10%%-20%%.");
}

void container_values_free(struct container_values *values)
{
    vector_free(&values->names);
    vector_free(&values->prefixes);
}
