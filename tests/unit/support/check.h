/* cmocka with the headers that it needs first, and assertions on errors and buffers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "base/error.h"

#define assert_succeeds(call)                  \
    do {                                       \
        AUTO(error) *outcome_ = (call);        \
        if (outcome_)                          \
            fail_msg("%s", outcome_->message); \
    } while (0)

#define assert_fails_with(call, text)                                      \
    do {                                                                   \
        AUTO(error) *outcome_ = (call);                                    \
        if (!outcome_ || !strstr(outcome_->message, text))                 \
            fail_msg("got %s", outcome_ ? outcome_->message : "no error"); \
    } while (0)

/* It empties the buffer. */
#define assert_buffer_equal(buffer, text)               \
    do {                                                \
        assert_string_equal(buffer_text(buffer), text); \
        (buffer)->size = 0;                             \
    } while (0)

/* The same numbers on every machine. `state` is not 0. */
static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return (*state >> 11) % limit;
}
