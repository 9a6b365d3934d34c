/* Why code has no name. Recordings store these numbers, so add to the end. */
#pragma once

enum unknown_reason {
    UNKNOWN_NONE = 0,
    UNKNOWN_NOT_MAPPED = 1,
    UNKNOWN_FILE_GONE = 2,
    UNKNOWN_FILE_DIFFERS = 3,
    UNKNOWN_FILE_UNPROVEN = 4,
    UNKNOWN_FILE_UNREADABLE = 5,
    UNKNOWN_STRIPPED = 6,
    UNKNOWN_NO_SYMBOL = 7,
    UNKNOWN_KERNEL_HIDDEN = 8,
    UNKNOWN_OTHER_KERNEL = 9,
    UNKNOWN_GUEST = 10,
};

/* Static text: a phrase, and a sentence or NULL. */
struct unknown_advice {
    const char *why;
    const char *cure;
};

struct unknown_advice unknown_reason_advice(enum unknown_reason reason);
