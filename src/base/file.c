#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/text.h"

enum {
    VALUE_LIMIT = 1 << 16
};

int write_fully(int descriptor, const void *bytes, size_t size)
{
    for (const char *rest = bytes; size;) {
        ssize_t written = write(descriptor, rest, size);
        if (written >= 0) {
            rest += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

int read_fully(int descriptor, size_t limit, struct buffer *contents)
{
    for (size_t total = 0; total <= limit;) {
        size_t room = MIN(MAX(total, (size_t)4096), (size_t)1 << 20);
        ssize_t got = read(descriptor, buffer_reserve(contents, room), room);
        if (got == 0)
            return 0;
        if (got > 0) {
            contents->size += (size_t)got;
            total += (size_t)got;
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return EFBIG;
}

struct error *file_read(int directory, const char *path, size_t limit, struct buffer *contents)
{
    AUTO_CLOSE int descriptor = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    int failure = descriptor < 0 ? errno : read_fully(descriptor, limit, contents);
    return failure ? error_errno(failure, "cannot read %s", path) : NULL;
}

char *file_read_value(int directory, const char *path)
{
    CLEANUP(buffer_free) struct buffer contents = {0};
    AUTO(error) *error = file_read(directory, path, VALUE_LIMIT, &contents);
    return error ? NULL : xstrdup(text_trim(buffer_text(&contents)));
}
