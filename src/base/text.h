/* Small operations on NUL-terminated text. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

/* Either may be NULL, which sorts last. */
int text_compare(const char *left, const char *right);

static inline bool text_equal(const char *left, const char *right)
{
    return text_compare(left, right) == 0;
}

/* What follows `prefix` in `text`, or NULL if `text` does not start with it. */
const char *text_after_prefix(const char *text, const char *prefix);

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return text_after_prefix(text, prefix) != NULL;
}

bool text_ends_with(const char *text, const char *suffix);

/* Cuts white space off both ends, in place. */
char *text_trim(char *text);

/*
 * Cuts the next line off `*rest` in place, and returns NULL when none is left. It drops a byte
 * order mark and a carriage return; the last line needs no newline.
 */
char *text_next_line(char **rest);

/* Appends the trimmed parts that are not empty. They live in `storage`. */
void text_split(const char *text, char separator, struct arena *storage, text_vector *parts);

/* `patterns` are for fnmatch(), with spaces between them. */
bool text_matches_any(const char *text, const char *patterns);

/* The parts in one text that the caller frees. Past `limit` parts it says how many more follow. */
char *text_join(const text_vector *parts, const char *separator, size_t limit) NEVER_NULL;

bool text_vector_has(const text_vector *texts, const char *wanted);
void text_vector_sort(text_vector *texts);

/* The last component, or the whole path if that is empty. */
const char *path_basename(const char *path);
/* Whether `path` is `ancestor` or lies below it. Both are absolute and end in no slash, but "/". */
bool path_is_within(const char *path, const char *ancestor);

/* The ending of a noun that follows such a count. */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
