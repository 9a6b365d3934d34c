#include "base/memory.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *or_exit(void *allocation)
{
    if (allocation)
        return allocation;
    fputs("cgperf: out of memory\n  Raise the memory limit, or select less.\n", stderr);
    quick_exit(1);
}

void *xmalloc(size_t size)
{
    return or_exit(malloc(size ? size : 1));
}

void *xmalloc_dense(size_t size)
{
    if (size < HUGE_PAGE_SIZE)
        return xmalloc(size);
    size = align_up(size, HUGE_PAGE_SIZE);
    void *allocation = or_exit(aligned_alloc(HUGE_PAGE_SIZE, size));
    madvise(allocation, size, MADV_HUGEPAGE);
    return allocation;
}

void *xcalloc_dense(size_t count, size_t size)
{
    return memset(xmalloc_dense(count * size), 0, count * size);
}

void *xcalloc(size_t count, size_t size)
{
    return or_exit(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return or_exit(reallocarray(old, count ? count : 1, size ? size : 1));
}

void *xmemdup(const void *bytes, size_t size)
{
    void *copy = xmalloc(size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *xstrdup(const char *text)
{
    return or_exit(strdup(text));
}

char *xstrndup(const char *text, size_t max_length)
{
    return or_exit(strndup(text, max_length));
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text;
    return or_exit(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}

void cleanup_descriptor(int *descriptor)
{
    int saved = errno;
    if (*descriptor >= 0)
        close(take_descriptor(descriptor));
    errno = saved;
}
