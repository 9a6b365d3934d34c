#include "unwind/go_frames.h"

enum {
    /* Go has had these flags since 1.18. */
    FUNCTION_IS_TOP_FRAME = 1,
    FUNCTION_WRITES_SP = 2,

    MAX_FRAME_SIZE = 1 << 30,
    PROLOGUE_SIZE = 4, /* of a function that saves and sets the frame pointer */
};

/* For assembly, which is all that has flags. */
static struct rule adjust_for_runtime(const struct go_header *header,
                                      const struct go_function *function, bool in_prologue,
                                      struct rule rule)
{
    char name[32] = "";
    elf_file_read(header->file, header->names + function->name, name, sizeof(name) - 1);

    if (!strcmp(name, "runtime.asyncPreempt"))
        rule.flags |= RULE_CALLER_INTERRUPTED;
    if (!strcmp(name, "runtime.sigtramp"))
        return rule;
    /* mcall leaves its goroutine for good, and starts the scheduler's stack afresh. */
    if (function->flags & FUNCTION_IS_TOP_FRAME || !strcmp(name, "runtime.mcall")) {
        rule = rule_stop(STACK_WHOLE);
        rule.flags = RULE_RETURNS_HERE; /* goroutines are made to return into goexit */
    } else if (function->flags & FUNCTION_WRITES_SP && !in_prologue) {
        bool has_frame = rule_keeps_frame_pointer(&rule);
        rule =
            has_frame ? (struct rule){.kind = RULE_GO_SWITCH} : rule_stop(STACK_ON_ANOTHER_STACK);
    }
    return rule;
}

bool go_frames_find(const struct go_header *header, uint64_t address, bool interrupted,
                    struct rule *rule)
{
    struct go_function function;
    int32_t size;
    if (!go_function_find(header, address, &function) ||
        !go_function_value(header, &function, function.stack_table, address, &size) || size < 0 ||
        size > MAX_FRAME_SIZE)
        return false;

    *rule = (struct rule){.kind = RULE_GO, .cfa_offset = size + WORD_SIZE};
    bool in_prologue = interrupted && address - function.start < PROLOGUE_SIZE;
    if (function.flags)
        *rule = adjust_for_runtime(header, &function, in_prologue, *rule);
    return true;
}
