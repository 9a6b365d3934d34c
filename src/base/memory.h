/*
 * Allocation and scope-bound cleanup. Running out of memory ends the program with a message, so
 * none of these returns NULL. Check a size that comes from input before it gets here.
 */
#pragma once

#include <stdarg.h>
#include <stdlib.h>

#include "base/compiler.h"

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

void *xmalloc(size_t size) NEVER_NULL;
void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xreallocarray(void *old, size_t count, size_t size) NEVER_NULL;
void *xmemdup(const void *bytes, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
char *xstrndup(const char *text, size_t max_length) NEVER_NULL;
char *xasprintf(const char *format, ...) NEVER_NULL PRINTF_LIKE(1, 2);
char *xvasprintf(const char *format, va_list arguments) NEVER_NULL PRINTF_LIKE(1, 0);

/* Formats the variable arguments of the calling function. */
#define FORMAT_ARGUMENTS(format)                      \
    ({                                                \
        va_list arguments_;                           \
        va_start(arguments_, format);                 \
        char *text_ = xvasprintf(format, arguments_); \
        va_end(arguments_);                           \
        text_;                                        \
    })

enum {
    CACHE_LINE_SIZE = 64,
    HUGE_PAGE_SIZE = 2 << 20,
};

/* The address is a number, since it may be a guess that lies outside any object. */
static inline void memory_prefetch(uintptr_t address, size_t size)
{
    for (size_t at = 0; at < size; at += CACHE_LINE_SIZE)
        __builtin_prefetch((const void *)(address + at));
}

/* On huge pages if it is that large: for memory that will be filled, and then probed at random. */
void *xmalloc_dense(size_t size) NEVER_NULL;
/*
 * The same, zeroed by writing. Each page of calloc()'s that is read before it is written faults
 * twice, and the second fault interrupts every other thread.
 */
void *xcalloc_dense(size_t count, size_t size) NEVER_NULL;

/* One zeroed object. */
#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

/* Runs `function(&variable)` when the variable leaves its scope: `CLEANUP(buffer_free)`. */
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(cleanup_pointer)
#define AUTO_CLOSE CLEANUP(cleanup_descriptor)

/*
 * After DEFINE_AUTO(reader, reader_close), `AUTO(reader) *input = NULL;` declares a pointer to a
 * struct reader that is closed with its scope.
 */
#define AUTO(tag) CLEANUP(cleanup_##tag) struct tag
#define DEFINE_AUTO(tag, destroy)                         \
    static inline void cleanup_##tag(struct tag **object) \
    {                                                     \
        if (*object)                                      \
            destroy(*object);                             \
    }

/* Moves a pointer or a descriptor out of a variable that would otherwise clean it up. */
#define TAKE(variable)                            \
    ({                                            \
        __typeof__(variable) taken_ = (variable); \
        (variable) = NULL;                        \
        taken_;                                   \
    })

static inline int take_descriptor(int *descriptor)
{
    int taken = *descriptor;
    *descriptor = -1;
    return taken;
}

static inline void cleanup_pointer(void *variable)
{
    free(*(void **)variable);
}

/* Closes it unless it is negative, sets it to -1, and keeps errno. */
void cleanup_descriptor(int *descriptor);
