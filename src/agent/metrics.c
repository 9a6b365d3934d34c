#include "agent/metrics.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define PREFIX "cgperf_agent_"

static void put_metric(struct buffer *out, const struct metric *metric)
{
    buffer_printf(out, "# HELP " PREFIX "%s %s\n", metric->name, metric->help);
    buffer_printf(out, "# TYPE " PREFIX "%s %s\n", metric->name,
                  text_ends_with(metric->name, "_total") ? "counter" : "gauge");
    buffer_printf(out, PREFIX "%s %" PRIu64 "\n", metric->name, metric->value);
}

/* Returns 0 or an errno value. */
static int replace_file(const char *path, const char *temporary, const struct buffer *text)
{
    unlink(temporary);
    AUTO_CLOSE int descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (descriptor < 0 || fchmod(descriptor, 0644) != 0)
        return errno;
    return write_fully(descriptor, text->data, text->size) ?: rename(temporary, path) ? errno : 0;
}

struct error *metrics_write(const char *path, const struct metric *metrics, size_t count)
{
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_new("cannot write the counters to %s, which is not an ordinary file", path);
    CLEANUP(buffer_free) struct buffer text = {0};
    for (size_t i = 0; i < count; i++)
        put_metric(&text, &metrics[i]);
    AUTO_FREE char *temporary = xasprintf("%s.cgperf-new", path);
    int failure = replace_file(path, temporary, &text);
    if (!failure)
        return NULL;
    unlink(temporary);
    return error_errno(failure, "cannot write the counters to %s", path);
}
