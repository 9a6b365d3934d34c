/* What a sample caught of a thread: its registers, and the top of its stack. */
#pragma once

#include <endian.h>

#include "base/cursor.h"
#include "unwind/cpu.h"

struct registers {
    uint64_t value[REGISTER_COUNT];
    uint32_t known; /* a bit for each */
};

/* The registers that every step of a walk works out. */
#define REGISTERS_TRACKED (1U << REGISTER_FP | 1U << REGISTER_SP | 1U << REGISTER_IP)

static inline bool register_is_known(const struct registers *registers, uint64_t number)
{
    return number < REGISTER_COUNT && registers->known >> number & 1;
}

struct stack_copy {
    const uint8_t *bytes;
    uint64_t start; /* the address of the first byte */
    uint64_t size;
    bool is_full; /* the kernel stopped at the size asked for, not at the end of the stack */
};

static inline bool stack_copy_read(const struct stack_copy *stack, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - stack->start;
    if (unlikely(offset >= stack->size || stack->size - offset < WORD_SIZE))
        return false;
    *word = le64toh(load_u64(stack->bytes + offset));
    return true;
}
