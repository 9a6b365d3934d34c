#include "base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"

struct unit {
    const char *name;
    uint64_t factor;
};

bool text_to_u64(const char *text, uint64_t *value)
{
    if (!isdigit((unsigned char)text[0]))
        return false;
    char *end;
    errno = 0;
    *value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
    return !errno && !*end;
}

struct error *parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *value)
{
    if (text_to_u64(text, value) && *value >= min && *value <= max)
        return NULL;
    return error_usage("'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text, min, max);
}

/* Reads one "1.5ms" off the front of `*text`, without the rounding of floating point. */
static bool scan_quantity(const char **text, const struct unit *units, uint64_t *value)
{
    const char *at = *text;
    unsigned __int128 digits = 0, divisor = 1;
    size_t digit_count = 0;
    for (bool fraction = false; isdigit((unsigned char)*at) || (*at == '.' && !fraction); at++) {
        if (*at == '.') {
            fraction = true;
            continue;
        }
        if (++digit_count > 22)
            return false;
        digits = digits * 10 + (unsigned)(*at - '0');
        divisor *= fraction ? 10 : 1;
    }
    at += strspn(at, " ");
    size_t length = 0;
    while (isalpha((unsigned char)at[length]))
        length++;
    for (; digit_count && units->name; units++) {
        if (strlen(units->name) != length || strncasecmp(at, units->name, length) != 0)
            continue;
        unsigned __int128 scaled = digits * units->factor / divisor;
        *value = (uint64_t)scaled;
        *text = at + length;
        return scaled <= INT64_MAX;
    }
    return false;
}

struct error *parse_duration(const char *text, uint64_t *nanoseconds)
{
    static const struct unit units[] = {
        {"", NS_PER_SECOND},
        {"ns", 1},
        {"us", NS_PER_US},
        {"ms", NS_PER_MS},
        {"s", NS_PER_SECOND},
        {"sec", NS_PER_SECOND},
        {"m", 60 * NS_PER_SECOND},
        {"min", 60 * NS_PER_SECOND},
        {"h", 3600 * NS_PER_SECOND},
        {"d", 86400 * NS_PER_SECOND},
        {NULL, 0},
    };
    const char *rest = text;
    *nanoseconds = 0;
    for (uint64_t part; scan_quantity(&rest, units, &part) && part <= INT64_MAX - *nanoseconds;) {
        *nanoseconds += part;
        if (!*rest)
            return NULL;
        if (!isalpha((unsigned char)rest[-1]))
            break;
        rest += strspn(rest, " ");
    }
    return error_cure(error_usage("'%s' is not a duration", text),
                      "Write it like 500ms, 10s, 5m or 24h.");
}

struct error *parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {
        {"", 1},
        {"b", 1},
        {"k", 1ULL << 10},
        {"kb", 1ULL << 10},
        {"kib", 1ULL << 10},
        {"m", 1ULL << 20},
        {"mb", 1ULL << 20},
        {"mib", 1ULL << 20},
        {"g", 1ULL << 30},
        {"gb", 1ULL << 30},
        {"gib", 1ULL << 30},
        {"t", 1ULL << 40},
        {"tb", 1ULL << 40},
        {"tib", 1ULL << 40},
        {NULL, 0},
    };
    const char *rest = text;
    if (scan_quantity(&rest, units, bytes) && !*rest)
        return NULL;
    return error_cure(error_usage("'%s' is not a size", text), "Write it like 64K, 500M or 1G.");
}

static bool mark_cpu_range(const char *text, bool *chosen)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *upper = copy;
    const char *lower = strsep(&upper, "-");
    uint64_t first, last;
    if (!text_to_u64(lower, &first) || !text_to_u64(upper ? upper : lower, &last) || first > last ||
        last > MAX_CPU_NUMBER)
        return false;
    memset(chosen + first, true, last - first + 1);
    return true;
}

struct error *parse_cpu_list(const char *text, int_vector *cpus)
{
    CLEANUP(arena_free) struct arena storage = {0};
    CLEANUP(vector_free) text_vector ranges = {0};
    text_split(text, ',', &storage, &ranges);

    AUTO_FREE bool *chosen = xcalloc(MAX_CPU_NUMBER + 1, sizeof(bool));
    bool valid = ranges.count > 0;
    vector_for_each(range, &ranges)
        valid = valid && mark_cpu_range(*range, chosen);
    if (!valid)
        return error_cure(error_usage("'%s' is not a list of CPUs", text), "Write it like 0-3,8.");

    vector_for_each(cpu, cpus)
        chosen[*cpu] = true;
    cpus->count = 0;
    for (int cpu = 0; cpu <= MAX_CPU_NUMBER; cpu++)
        if (chosen[cpu])
            vector_push(cpus, cpu);
    return NULL;
}

struct error *parse_id_list(const char *text, int_vector *ids)
{
    CLEANUP(arena_free) struct arena storage = {0};
    CLEANUP(vector_free) text_vector parts = {0};
    text_split(text, ',', &storage, &parts);
    if (!parts.count)
        return error_cure(error_usage("the list of ids is empty"), "Write it like 12,34.");
    vector_for_each(part, &parts) {
        uint64_t id;
        TRY(parse_number(*part, 0, INT32_MAX, &id));
        vector_push(ids, (int)id);
    }
    return NULL;
}

struct error *parse_choice(const char *text, const char *const *choices, int *index)
{
    CLEANUP(vector_free) text_vector known = {0};
    for (*index = 0; choices[*index]; ++*index) {
        if (!strcmp(text, choices[*index]))
            return NULL;
        vector_push(&known, choices[*index]);
    }
    AUTO_FREE char *list = text_join(&known, ", ", SIZE_MAX);
    return error_cure(error_usage("'%s' is not known", text), "Choose from: %s.", list);
}
