#include "unwind/cfi_step.h"

static enum cfi_outcome apply_rule(const struct cfi_rule *rule, struct cfi_frame *frame,
                                   const uint64_t *cfa, uint64_t *value)
{
    enum cfi_outcome outcome;
    switch (rule->kind) {
    case CFI_AT_OFFSET:
        return cfi_read(frame, *cfa + (uint64_t)rule->offset, value);
    case CFI_IS_OFFSET:
        *value = *cfa + (uint64_t)rule->offset;
        return CFI_DONE;
    case CFI_IS_REGISTER:
        if (!register_is_known(frame->registers, rule->number))
            return CFI_REGISTER_UNKNOWN;
        *value = frame->registers->value[rule->number] + (uint64_t)rule->offset;
        return CFI_DONE;
    case CFI_AT_EXPRESSION:
        outcome = cfi_evaluate(rule, frame, cfa, value);
        return outcome == CFI_DONE ? cfi_read(frame, *value, value) : outcome;
    case CFI_IS_EXPRESSION:
        return cfi_evaluate(rule, frame, cfa, value);
    default:
        return CFI_BROKEN;
    }
}

static uint32_t preserved_mask(void)
{
    uint32_t mask = REGISTERS_TRACKED;
    for (size_t i = 0; i < PRESERVED_COUNT; i++)
        mask |= 1U << cpu_preserved_registers[i];
    return mask;
}

enum cfi_outcome cfi_step(const struct cfi_row *row, struct cfi_frame *frame)
{
    uint64_t cfa = 0;
    const struct cfi_rule *cfa_rule = &row->cfa;
    enum cfi_outcome outcome = cfa_rule->kind == CFI_IS_EXPRESSION
                                   ? cfi_evaluate(cfa_rule, frame, NULL, &cfa)
                                   : apply_rule(cfa_rule, frame, &cfa, &cfa);
    if (outcome != CFI_DONE)
        return outcome;

    struct registers caller = *frame->registers;
    caller.known &= preserved_mask();
    caller.value[REGISTER_SP] = cfa;
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        const struct cfi_rule *rule = &row->registers[number];
        if (rule->kind == CFI_SAME && number != REGISTER_IP)
            continue;

        uint64_t value;
        outcome = apply_rule(rule, frame, &cfa, &value);
        if (outcome == CFI_DONE) {
            caller.value[number] = value;
            caller.known |= 1U << number;
        } else if (number == REGISTER_IP || number == REGISTER_SP) {
            return outcome;
        } else if (outcome != CFI_OUTSIDE_COPY) {
            /* Outside the copy it keeps its value: compilers leave rules standing after a pop. */
            caller.known &= ~(1U << number) | REGISTERS_TRACKED;
            caller.value[number] = 0;
        }
    }
    *frame->registers = caller;
    return CFI_DONE;
}
