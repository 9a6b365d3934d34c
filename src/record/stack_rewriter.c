#include "record/stack_rewriter.h"

#include "base/log.h"

struct stack_rewriter {
    struct user_stack_walker *walker;
    u64_vector callchain;
    uint64_t counts[STACK_END_COUNT];
};

static uint16_t misc_with_stack_end(uint16_t misc, enum stack_end end)
{
    return (uint16_t)((misc & ~MISC_STACK_END_MASK) | end << MISC_STACK_END_SHIFT);
}

void stack_sample_append(struct buffer *out, const struct event *event, const struct record *record,
                         bool behind)
{
    struct sample sample;
    if (record->type != PERF_RECORD_SAMPLE || !event_has_raw_stacks(event) ||
        !sample_decode(event, record, &sample) || !sample.user_stack.bytes) {
        buffer_put(out, record->bytes, record->size);
        return;
    }

    /* The field is the size of the copy, the copy, and how much of it is valid. */
    const uint8_t *field = sample.user_stack.bytes - sizeof(uint64_t);
    uint64_t copy_size = load_u64(field);
    const uint8_t *rest = sample.user_stack.bytes + (copy_size ? copy_size + sizeof(uint64_t) : 0);
    uint64_t kept = behind ? 0 : sample.user_stack.size & ~(sizeof(uint64_t) - 1);

    uint16_t misc =
        behind ? misc_with_stack_end(record->misc, STACK_UNWINDER_BEHIND) : record->misc;
    size_t start = record_begin(out, record->type, misc);
    const uint8_t *body = record->bytes + RECORD_HEADER_SIZE;
    buffer_put(out, body, (size_t)(field - body));
    buffer_put_u64(out, kept);
    if (kept) {
        buffer_put(out, sample.user_stack.bytes, kept);
        buffer_put_u64(out, kept);
    }
    buffer_put(out, rest, (size_t)(record->bytes + record->size - rest));
    record_end(out, start);
}

struct stack_rewriter *stack_rewriter_new(const struct features *features)
{
    struct stack_rewriter *rewriter = NEW(struct stack_rewriter);
    rewriter->walker = user_stack_walker_new(features);
    return rewriter;
}

void stack_rewriter_free(struct stack_rewriter *rewriter)
{
    user_stack_walker_free(rewriter->walker);
    vector_free(&rewriter->callchain);
    free(rewriter);
}

void stack_rewriter_rewrite(struct stack_rewriter *rewriter, const struct event *event,
                            const struct address_space *space, bool behind, struct sample *sample)
{
    if (!event_has_raw_stacks(event))
        return;

    u64_vector *callchain = &rewriter->callchain;
    callchain->count = 0;
    for (uint64_t at = 0; at < sample->callchain.count; at++) {
        uint64_t entry = sample_word(&sample->callchain, at);
        if (entry == PERF_CONTEXT_USER)
            break;
        vector_push(callchain, entry);
    }

    if (behind) {
        sample->misc = misc_with_stack_end(sample->misc, STACK_UNWINDER_BEHIND);
        sample->user_stack.size = 0;
    }
    enum stack_end end = user_stack_walk(rewriter->walker, event, sample, space, callchain);
    rewriter->counts[end]++;

    sample->misc = misc_with_stack_end(sample->misc, end);
    sample->callchain = (struct sample_words){(const uint8_t *)callchain->items, callchain->count};
    sample->user_registers = (struct sample_registers){0};
    sample->user_stack = (struct sample_bytes){0};
}

void stack_rewriter_warn(const struct stack_rewriter *rewriter, const struct stack_plan *plan)
{
    unsigned long long total = 0;
    for (size_t end = 0; end < STACK_END_COUNT; end++)
        total += rewriter->counts[end];

    unsigned long long behind = rewriter->counts[STACK_UNWINDER_BEHIND];
    if (behind)
        log_warning(
            "unwinding fell behind, so %llu of %llu samples have no user callers (lower -F)",
            behind, total);

    unsigned long long cut = rewriter->counts[STACK_COPY_TOO_SMALL];
    if (cut * 20 > total && plan->copy_size < 60 << 10)
        log_warning("%llu of %llu stacks were deeper than the %u bytes copied (try --call-graph "
                    "%s,64K)",
                    cut, total, plan->copy_size, plan->mode == STACKS_RAW ? "dwarf" : "auto");
}
