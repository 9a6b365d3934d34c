#include "agent/upload/push_headers.h"

#include <ctype.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>

#include "agent/upload/http.h"
#include "base/file.h"
#include "base/text.h"

enum {
    MAX_FILE_SIZE = 64 << 10
};

typedef struct error *line_reader_fn(char *line, struct push_headers *headers);

static bool is_printable(const char *text)
{
    for (; *text; text++)
        if (!isascii(*text) || !(isprint(*text) || *text == '\t'))
            return false;
    return true;
}

static bool is_header_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("!#$%&'*+-.^_`|~", *at))
            return false;
    return *name;
}

static bool has_authorization(const struct push_headers *headers)
{
    vector_for_each(line, &headers->lines)
        if (!strncasecmp(*line, "Authorization:", strlen("Authorization:")))
            return true;
    return false;
}

static void add_header(struct push_headers *headers, const char *name, const char *value)
{
    AUTO_FREE char *line = xasprintf("%s: %s", name, value);
    vector_push(&headers->lines, arena_copy_text(&headers->storage, line));
    http_add_secrets(&headers->secrets, &headers->storage, value);
}

static struct error *read_header(char *line, struct push_headers *headers)
{
    if (*line == '#')
        return NULL;
    char *value = line;
    const char *name = text_trim(strsep(&value, ":"));
    if (!value || !is_header_name(name) || !*(value = text_trim(value)))
        return error_cure(error_new("it is not a header"), "Write one 'Name: value' to a line.");
    add_header(headers, name, value);
    return NULL;
}

static struct error *read_token(char *line, struct push_headers *headers)
{
    if (!strncasecmp(line, "Bearer ", strlen("Bearer ")))
        line = text_trim(line + strlen("Bearer "));
    if (has_authorization(headers))
        return error_cure(error_new("there is already a token or an Authorization header"),
                          "Give only one of them, on one line.");
    if (strpbrk(line, " \t\""))
        return error_cure(error_new("a token has no spaces or quotes"), "Give the token alone.");
    AUTO_FREE char *value = xasprintf("Bearer %s", line);
    add_header(headers, "Authorization", value);
    return NULL;
}

static struct error *read_lines(struct buffer *text, const char *name, line_reader_fn *read_line,
                                struct push_headers *headers)
{
    char *rest = buffer_text(text);
    if (strlen(rest) != text->size)
        return error_cure(error_new("%s is binary, or UTF-16", name), "Save it as UTF-8.");
    /* Or else a first comment would swallow a file whose lines end in carriage returns. */
    for (char *at = rest; (at = strchr(at, '\r')); at++)
        *at = at[1] == '\n' ? ' ' : '\n';
    size_t before = headers->lines.count;
    char *line;
    for (unsigned number = 1; (line = text_next_line(&rest)); number++) {
        line = text_trim(line);
        if (!is_printable(line) && *line != '#')
            return error_new("%s, line %u: it has a character that is not printable ASCII", name,
                             number);
        if (*line)
            TRY(error_context(read_line(line, headers), "%s, line %u", name, number));
    }
    bool lacks_token = read_line == read_token && headers->lines.count == before;
    return lacks_token ? error_new("%s holds no token", name) : NULL;
}

static struct error *read_source(struct secret_source source, line_reader_fn *read_line,
                                 struct push_headers *headers)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (source.path)
        TRY(file_read(AT_FDCWD, source.path, MAX_FILE_SIZE, &text));
    else if (source.variable)
        buffer_put_text(&text, getenv(source.variable) ?: "");
    else
        return NULL;
    return read_lines(&text, source.path ?: source.variable, read_line, headers);
}

struct error *push_headers_load(const struct header_sources *sources, struct push_headers *headers)
{
    CLEANUP(push_headers_free) struct push_headers loaded = {0};
    TRY(read_source(sources->headers, read_header, &loaded));
    TRY(read_source(sources->token, read_token, &loaded));
    struct push_headers old = *headers;
    *headers = loaded;
    loaded = old;
    return NULL;
}

void push_headers_free(struct push_headers *headers)
{
    vector_free(&headers->lines);
    vector_free(&headers->secrets);
    arena_free(&headers->storage);
}

static bool is_stream(const char *path)
{
    struct stat status;
    return path && !stat(path, &status) && !S_ISREG(status.st_mode);
}

bool header_sources_can_change(const struct header_sources *sources)
{
    return (sources->token.path || sources->headers.path) && !is_stream(sources->token.path) &&
           !is_stream(sources->headers.path);
}
