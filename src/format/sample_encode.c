#include "format/sample.h"

static void put_word_if(struct buffer *out, uint64_t present, uint64_t value)
{
    if (present)
        buffer_put_u64(out, value);
}

static void put_words(struct buffer *out, const struct sample_words *words)
{
    buffer_put(out, words->bytes, words->count * sizeof(uint64_t));
}

static void put_padded(struct buffer *out, const struct sample_bytes *bytes, uint64_t size)
{
    buffer_put(out, bytes->bytes, bytes->size);
    buffer_put_repeated(out, '\0', size - bytes->size);
}

static void put_stamp(struct buffer *out, uint64_t fields, const struct stamp *stamp,
                      uint64_t address)
{
    if (fields & PERF_SAMPLE_TID) {
        buffer_put_u32(out, (uint32_t)stamp->pid);
        buffer_put_u32(out, (uint32_t)stamp->tid);
    }
    put_word_if(out, fields & PERF_SAMPLE_TIME, stamp->time);
    put_word_if(out, fields & PERF_SAMPLE_ADDR, address);
    put_word_if(out, fields & PERF_SAMPLE_ID, stamp->id);
    put_word_if(out, fields & PERF_SAMPLE_STREAM_ID, stamp->stream_id);
    if (fields & PERF_SAMPLE_CPU) {
        buffer_put_u32(out, (uint32_t)stamp->cpu);
        buffer_put_u32(out, 0);
    }
}

void stamp_encode(struct buffer *out, const struct event *event, const struct stamp *stamp)
{
    if (!event->attr.sample_id_all)
        return;
    uint64_t fields = event->attr.sample_type;
    put_stamp(out, fields & ~(uint64_t)PERF_SAMPLE_ADDR, stamp, 0);
    put_word_if(out, fields & PERF_SAMPLE_IDENTIFIER, stamp->id);
}

static void put_raw(struct buffer *out, const struct sample_bytes *raw)
{
    uint32_t size = (uint32_t)(align_up(raw->size + sizeof(size), 8) - sizeof(size));
    buffer_put_u32(out, size);
    put_padded(out, raw, size);
}

static void put_branches(struct buffer *out, uint64_t options, const struct sample *sample)
{
    buffer_put_u64(out, sample->branches.count);
    put_word_if(out, options & BRANCH_SAMPLE_HARDWARE_INDEX, sample->branch_hardware_index);
    buffer_put(out, sample->branches.bytes, sample->branches.count * 3 * sizeof(uint64_t));
    if (options & BRANCH_SAMPLE_COUNTERS)
        put_words(out, &sample->branch_counters);
}

static void put_registers(struct buffer *out, const struct sample_registers *registers)
{
    buffer_put_u64(out, registers->abi);
    if (registers->abi)
        put_words(out, &registers->values);
}

static void put_sized(struct buffer *out, const struct sample_bytes *bytes)
{
    buffer_put_u64(out, align_up(bytes->size, 8));
    put_padded(out, bytes, align_up(bytes->size, 8));
}

void sample_encode(struct buffer *out, const struct event *event, const struct sample *sample)
{
    uint64_t fields = event->attr.sample_type;
    size_t start = record_begin(out, PERF_RECORD_SAMPLE, sample->misc);
    put_word_if(out, fields & PERF_SAMPLE_IDENTIFIER, sample->stamp.id);
    put_word_if(out, fields & PERF_SAMPLE_IP, sample->ip);
    put_stamp(out, fields, &sample->stamp, sample->address);
    put_word_if(out, fields & PERF_SAMPLE_PERIOD, sample->period);
    if (fields & PERF_SAMPLE_READ)
        put_words(out, &sample->read);
    if (fields & PERF_SAMPLE_CALLCHAIN) {
        buffer_put_u64(out, sample->callchain.count);
        put_words(out, &sample->callchain);
    }
    if (fields & PERF_SAMPLE_RAW)
        put_raw(out, &sample->raw);
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        put_branches(out, event->attr.branch_sample_type, sample);
    if (fields & PERF_SAMPLE_REGS_USER)
        put_registers(out, &sample->user_registers);
    if (fields & PERF_SAMPLE_STACK_USER) {
        put_sized(out, &sample->user_stack);
        put_word_if(out, sample->user_stack.size, sample->user_stack.size);
    }
    put_word_if(out, fields & PERF_SAMPLE_WEIGHT_TYPE, sample->weight);
    put_word_if(out, fields & PERF_SAMPLE_DATA_SRC, sample->data_source);
    put_word_if(out, fields & PERF_SAMPLE_TRANSACTION, sample->transaction);
    if (fields & PERF_SAMPLE_REGS_INTR)
        put_registers(out, &sample->interrupt_registers);
    put_word_if(out, fields & PERF_SAMPLE_PHYS_ADDR, sample->physical_address);
    put_word_if(out, fields & PERF_SAMPLE_CGROUP, sample->cgroup);
    put_word_if(out, fields & PERF_SAMPLE_DATA_PAGE_SIZE, sample->data_page_size);
    put_word_if(out, fields & PERF_SAMPLE_CODE_PAGE_SIZE, sample->code_page_size);
    if (fields & PERF_SAMPLE_AUX)
        put_sized(out, &sample->aux);
    record_end(out, start);
}
