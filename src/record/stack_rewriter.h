/* Turns the kernel's samples, with registers and stack memory, into samples with callchains. */
#pragma once

#include "engine/user_stack.h"
#include "record/stack_plan.h"

/*
 * For the thread that drains the rings: appends a sample of the kernel's `event` without the unused
 * part of its stack copy, which is most of it. If `behind`, the whole copy is left out, and the
 * sample will be stored and counted as STACK_UNWINDER_BEHIND. Other records are appended unchanged.
 */
void stack_sample_append(struct buffer *out, const struct event *event, const struct record *record,
                         bool behind);

/* One thread at a time. */
struct stack_rewriter;

struct stack_rewriter *stack_rewriter_new(const struct features *features) MUST_CHECK;
void stack_rewriter_free(struct stack_rewriter *rewriter);
DEFINE_AUTO(stack_rewriter, stack_rewriter_free)

/*
 * Changes a sample of the kernel's `event` into what sample_encode() stores for the stored event.
 * Its callchain lasts until the next call. If `behind`, the user stack is its leaf alone. A sample
 * of an event without raw stacks is left as it is.
 */
void stack_rewriter_rewrite(struct stack_rewriter *rewriter, const struct event *event,
                            const struct address_space *space, bool behind, struct sample *sample);

/* At the end of a recording: warns of short stacks that another way of recording would cure. */
void stack_rewriter_warn(const struct stack_rewriter *rewriter, const struct stack_plan *plan);
