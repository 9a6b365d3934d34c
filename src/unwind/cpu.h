/*
 * All that the unwinder knows of the recorded CPU. x86_64.c is the one implementation, and it runs
 * on any host. The rest of this folder assumes only that a call pushes its return address.
 */
#pragma once

#include <elf.h>

#include "base/compiler.h"

enum {
    CPU_ELF_MACHINE = EM_X86_64,
    WORD_SIZE = 8,

    /* DWARF's numbers. */
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_IP = 16,
    REGISTER_COUNT = 17,

    PRESERVED_COUNT = 5, /* registers that a callee preserves, besides those three */
    MAX_INSTRUCTION_SIZE = 15,
};

extern const uint8_t cpu_preserved_registers[PRESERVED_COUNT];

/* By the name that uname gives it. */
bool cpu_is_called(const char *arch);
/* The bit of attr.sample_regs_user for a register. */
unsigned cpu_sample_bit(unsigned dwarf_register);
/* How far above a signal trampoline's stack pointer the kernel saved a register. */
unsigned cpu_signal_slot(unsigned dwarf_register);

/* The code on either side of an address. What the file lacks is zero. */
struct code_window {
    uint8_t before[16];
    uint8_t after[16];
};

bool cpu_follows_call(const struct code_window *code);
bool cpu_is_signal_trampoline(const struct code_window *code, bool interrupted);
/* The stubs that threads and coroutines return to, where the C library gives them no rules. */
bool cpu_is_root_stub(const struct code_window *code);
/* How much of the code at a file's entry point starts a process; 0 if it does no such thing. */
size_t cpu_entry_stub_size(const uint8_t *code, size_t size);

/* An instruction, by what it does to the flow of control and to the stack and frame pointers. */
struct instruction {
    enum instruction_effect {
        EFFECT_NONE,
        EFFECT_HALT, /* also for what is not an instruction */
        EFFECT_CALL,
        EFFECT_RETURN,        /* also for a jump through the global offset table */
        EFFECT_JUMP,          /* by `operand` from the next instruction */
        EFFECT_BRANCH,        /* the same, or not */
        EFFECT_INDIRECT_JUMP, /* a switch or a tail call */
        EFFECT_MOVE_SP,       /* sp += operand */
        EFFECT_LOSE_SP,
        EFFECT_SP_FROM_FP, /* sp = fp + operand */
        EFFECT_FP_FROM_SP, /* fp = sp + operand */
        EFFECT_LOAD_FP,    /* fp = the word at sp + operand */
        EFFECT_FOLLOW_FP,  /* fp = the word at fp */
        EFFECT_PUSH_FP,
        EFFECT_POP_FP,
        EFFECT_LEAVE, /* sp = fp, then pop fp */
    } effect;
    unsigned size;
    int64_t operand;
};

struct instruction cpu_decode(const uint8_t *code, size_t size);
