#include "record/wait_writer.h"

#include "format/waits_extension.h"

enum {
    DEEPEST_SCHEDULER = 8 /* frames */
};

void wait_writer_free(struct wait_writer *writer)
{
    interner_free(&writer->kernel_addresses);
    vector_free(&writer->in_scheduler);
}

/* Such as __schedule, schedule_timeout and preempt_schedule_irq. */
static bool is_in_scheduler(struct wait_writer *writer, const struct task_view *task,
                            uint64_t address)
{
    uint32_t index = interner_add(&writer->kernel_addresses, &address, sizeof(address));
    if (index == writer->in_scheduler.count) {
        const struct mapping *mapping = address_space_find(task->kernel, address);
        struct resolution resolution = {0};
        if (mapping)
            symbolizer_resolve(writer->session->symbolizer, mapping->module,
                               mapping_offset(mapping, address), false, &resolution);
        const char *name = resolution.frames[0].name;
        vector_push(&writer->in_scheduler, name && strstr(name, "schedule"));
    }
    return writer->in_scheduler.items[index];
}

/* The index in the callchain of the first frame past the scheduler's; 1 to leave it as it is. */
static size_t find_waiting_frame(struct wait_writer *writer, const struct task_view *task,
                                 const u64_vector *callchain)
{
    size_t found = 1;
    if (!callchain->count || callchain->items[0] != PERF_CONTEXT_KERNEL)
        return found;
    for (size_t at = 1; at + 1 < MIN(callchain->count, (size_t)DEEPEST_SCHEDULER) &&
                        callchain->items[at + 1] < PERF_CONTEXT_MAX;
         at++) {
        if (is_in_scheduler(writer, task, callchain->items[at] - (at > 1)))
            found = at + 1;
        else if (found > 1)
            break;
    }
    return found;
}

/* Only a stack from /proc begins in user code. The rules that fail there are not at fault. */
static uint16_t blame_missing_registers(uint16_t misc)
{
    enum stack_end end = (misc & MISC_STACK_END_MASK) >> MISC_STACK_END_SHIFT;
    if ((misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER ||
        (end != STACK_BAD_RULES && end != STACK_NO_RULES))
        return misc;
    return (misc & ~MISC_STACK_END_MASK) | STACK_FOUND_ASLEEP << MISC_STACK_END_SHIFT;
}

void wait_writer_fill_site(struct wait_writer *writer, const struct task_view *task,
                           struct sample *sample, struct wait_site *site)
{
    u64_vector *callchain = &site->callchain;
    for (uint64_t at = 0; at < sample->callchain.count; at++)
        vector_push(callchain, sample_word(&sample->callchain, at));
    size_t leaf = find_waiting_frame(writer, task, callchain);
    if (leaf > 1) {
        vector_remove_run(callchain, 1, leaf - 1);
        /* It was a return address, but a leaf is looked up as it stands. */
        sample->ip = --callchain->items[1];
    }
    sample->callchain = (struct sample_words){(const uint8_t *)callchain->items, callchain->count};
    site->ip = sample->ip;
    site->misc = blame_missing_registers(sample->misc);
}

static struct stamp stamp_of(const struct wait_writer *writer, const struct wait_amount *amount)
{
    const struct waiter *waiter = &amount->key.waiter;
    uint64_t id = writer->event->ids.items[0];
    return (struct stamp){waiter->pid, waiter->tid, waiter->cpu, amount->end, id, id};
}

static void encode_extension(const struct wait_writer *writer, const struct wait_amount *amount,
                             struct buffer *out)
{
    waits_extension_encode(out,
                           &(struct waits_extension){
                               .kind = amount->key.is_contention ? WAITS_QUEUED_BEHIND : WAITS_RAN,
                               .stamp = stamp_of(writer, amount),
                               .cgroup = amount->key.waiter.cgroup,
                               .length = amount->length,
                               .holder = amount->key.holder,
                           });
}

static void encode_sample(const struct wait_writer *writer, const struct wait_amount *amount,
                          struct buffer *out)
{
    static const struct wait_site nowhere;
    const struct wait_site *site = amount->key.site ?: &nowhere;
    sample_encode(out, writer->event,
                  &(struct sample){
                      .stamp = stamp_of(writer, amount),
                      .misc = (uint16_t)(site->misc | amount->key.state << MISC_STATE_SHIFT),
                      .ip = site->ip,
                      .period = amount->length,
                      .callchain = {(const uint8_t *)site->callchain.items, site->callchain.count},
                      .cgroup = amount->key.waiter.cgroup,
                  });
}

/* Equal for the waits of one thread, stack and state. */
static void put_merge_key(const struct wait_amount *amount, struct buffer *key)
{
    const struct wait_site *site = amount->key.site;
    key->size = 0;
    buffer_put(key, &amount->key.waiter, sizeof(amount->key.waiter));
    buffer_put_u32(key, amount->key.state);
    if (!site)
        return;
    buffer_put_u32(key, site->misc);
    buffer_put_u64(key, site->ip);
    buffer_put(key, site->callchain.items, site->callchain.count * sizeof(uint64_t));
}

size_t wait_writer_encode(const struct wait_writer *writer, const struct wait_round *round,
                          struct buffer *out)
{
    CLEANUP(interner_free) struct interner keys = {0};
    CLEANUP(buffer_free) struct buffer key = {0};
    CLEANUP(vector_free) VECTOR(struct wait_amount) merged = {0};
    vector_for_each(amount, &round->amounts) {
        if (amount->key.is_contention || amount->key.state == THREAD_RUNNING) {
            encode_extension(writer, amount, out);
            continue;
        }
        put_merge_key(amount, &key);
        uint32_t index = interner_add(&keys, key.data, key.size);
        if (index == merged.count)
            vector_push(&merged, (struct wait_amount){.key = amount->key});
        merged.items[index].length += amount->length;
        merged.items[index].end = MAX(merged.items[index].end, amount->end);
    }
    vector_for_each(amount, &merged)
        encode_sample(writer, amount, out);
    return merged.count;
}
