#include "base/text.h"

#include <fnmatch.h>

#include <ctype.h>

#include "base/buffer.h"

int text_compare(const char *left, const char *right)
{
    if (left == right)
        return 0;
    if (!left || !right)
        return left ? -1 : 1;
    return strcmp(left, right);
}

const char *text_after_prefix(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) ? NULL : text + length;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    char *end = text + strlen(text);
    while (end > text && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return text;
}

char *text_next_line(char **rest)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char *line = *rest;
    if (!*line)
        return NULL;
    char *end = strchrnul(line, '\n');
    *rest = *end ? end + 1 : end;
    if (end > line && end[-1] == '\r')
        end--;
    *end = '\0';
    return text_starts_with(line, byte_order_mark) ? line + strlen(byte_order_mark) : line;
}

void text_split(const char *text, char separator, struct arena *storage, text_vector *parts)
{
    const char separators[] = {separator, '\0'};
    for (char *rest = arena_copy_text(storage, text); rest;) {
        const char *part = text_trim(strsep(&rest, separators));
        if (*part)
            vector_push(parts, part);
    }
}

bool text_matches_any(const char *text, const char *patterns)
{
    AUTO_FREE char *copy = xstrdup(patterns);
    for (char *rest = copy, *pattern; (pattern = strsep(&rest, " "));)
        if (fnmatch(pattern, text, 0) == 0)
            return true;
    return false;
}

char *text_join(const text_vector *parts, const char *separator, size_t limit)
{
    struct buffer joined = {0};
    for (size_t i = 0; i < MIN(parts->count, limit); i++)
        buffer_printf(&joined, "%s%s", i ? separator : "", parts->items[i]);
    if (parts->count > limit)
        buffer_printf(&joined, " and %zu more", parts->count - limit);
    return buffer_take_text(&joined);
}

static int compare_texts(const void *left, const void *right)
{
    return text_compare(*(const char *const *)left, *(const char *const *)right);
}

bool text_vector_has(const text_vector *texts, const char *wanted)
{
    vector_for_each(text, texts)
        if (text_equal(*text, wanted))
            return true;
    return false;
}

void text_vector_sort(text_vector *texts)
{
    vector_sort(texts, compare_texts);
}

const char *path_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

bool path_is_within(const char *path, const char *ancestor)
{
    if (!strcmp(ancestor, "/"))
        return path[0] == '/';
    const char *rest = text_after_prefix(path, ancestor);
    return rest && (*rest == '\0' || *rest == '/');
}
