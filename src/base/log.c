#include "base/log.h"

#include <unistd.h>

#include "base/escape.h"
#include "base/file.h"

static void log_line(const char *prefix, const char *text)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    if (isatty(STDERR_FILENO))
        buffer_put_text(&line, "\r\033[K"); /* a progress line may be there */
    buffer_put_text(&line, prefix);
    escape_terminal(&line, text);
    buffer_put_char(&line, '\n');
    (void)write_fully(STDERR_FILENO, line.data, line.size);
}

void log_note(const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    log_line("cgperf: ", text);
}

void log_warning(const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    log_line("cgperf: warning: ", text);
}

static void log_with_cure(const char *prefix, struct error *error)
{
    log_line(prefix, error->message);
    if (error->cure)
        log_line("  ", error->cure);
    error_free(error);
}

enum exit_status log_error(struct error *error)
{
    enum exit_status status = error->status;
    log_with_cure("cgperf: ", error);
    return status;
}

void log_error_as_warning(struct error *error)
{
    log_with_cure("cgperf: warning: ", error);
}
