/* How to get from one address to its caller, small enough to cache by the ten thousand. */
#pragma once

#include "base/stack_end.h"
#include "unwind/cpu.h"

enum rule_kind {
    RULE_OFFSET,    /* the CFA is a register plus an offset, and the return address is below it */
    RULE_GO,        /* the same from sp; fp is restored if it points into this frame */
    RULE_GO_SWITCH, /* it changed stacks, and fp leads back */
    RULE_GUESS,     /* nothing is known, so try the frame pointer */
    RULE_SIGNAL,    /* the kernel saved all registers */
    RULE_ROW,       /* only a whole row of CFI can say it */
    RULE_STOP,      /* for the reason in `end`, which is STACK_WHOLE at a root */
};

enum rule_flag {
    RULE_RETURNS_HERE = 1,       /* the address is one that a function can return to */
    RULE_NOT_AFTER_CALL = 2,     /* even so, it is the first instruction of its own code */
    RULE_CALLER_INTERRUPTED = 4, /* the caller made no call */
    RULE_LOSES_PRESERVED = 8,    /* where the other preserved registers are is not known */
};

struct rule {
    uint8_t kind;
    uint8_t flags;
    uint8_t end;
    uint8_t cfa_register;
    int32_t cfa_offset;
    /* How many words below the CFA each is saved; 0 if it is unchanged. */
    uint16_t fp_slot;
    uint8_t preserved_slots[PRESERVED_COUNT];
};

static inline struct rule rule_stop(enum stack_end end)
{
    return (struct rule){.kind = RULE_STOP, .end = (uint8_t)end};
}

static inline bool rule_is_root(const struct rule *rule)
{
    return rule->kind == RULE_STOP && rule->end == STACK_WHOLE;
}

/* Whether the frame starts with the caller's fp and the return address, and fp points at those. */
static inline bool rule_keeps_frame_pointer(const struct rule *rule)
{
    if (rule->kind == RULE_OFFSET)
        return rule->cfa_register == REGISTER_FP && rule->cfa_offset == 2 * WORD_SIZE &&
               rule->fp_slot == 2;
    if (rule->kind == RULE_GO)
        return rule->cfa_offset > WORD_SIZE;
    return rule->kind == RULE_GO_SWITCH || rule->kind == RULE_GUESS;
}
