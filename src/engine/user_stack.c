#include "engine/user_stack.h"

#include "base/text.h"
#include "unwind/walker.h"

enum {
    /* The kernel shortens the largest copies, so that the sample fits in a record. */
    SURELY_FULL_COPY = 56 << 10,
};

struct user_stack_walker {
    const struct features *features;
    struct rule_cache *cache;

    /* Where each register is among a sample's, for the mask that was last seen. */
    uint64_t mask;
    uint32_t sampled;
    uint8_t positions[REGISTER_COUNT];
};

static void *load_tables(struct module *module, void *context UNUSED)
{
    enum unknown_reason why_not;
    struct elf_file *file = module_elf(module, &why_not);
    return file ? unwind_tables_load(file) : NULL;
}

static void free_tables(void *tables)
{
    if (tables)
        unwind_tables_free(tables);
}

static const struct unwind_tables *tables_of(void *context, void *module)
{
    static const struct module_slot_maker maker = {load_tables, free_tables};
    return module_slot_get(module, MODULE_SLOT_UNWINDING, &maker, context);
}

struct user_stack_walker *user_stack_walker_new(const struct features *features)
{
    struct user_stack_walker *walker = NEW(struct user_stack_walker);
    walker->features = features;
    walker->cache = rule_cache_new(tables_of, NULL);
    return walker;
}

void user_stack_walker_free(struct user_stack_walker *walker)
{
    if (!walker)
        return;
    rule_cache_free(walker->cache);
    free(walker);
}

/* Some runtimes write their code through a second mapping of a file in memory. */
static bool is_generated(struct module *module)
{
    return !module_has_file_offsets(module) ||
           (text_starts_with(module->facts.path, "/memfd:") && !tables_of(NULL, module));
}

static bool find_region(const void *space, uint64_t address, struct code_region *region)
{
    const struct mapping *mapping = address_space_find(space, address);
    if (!mapping || mapping->data)
        return false;
    *region = (struct code_region){
        .start = mapping->start,
        .size = mapping->end - mapping->start,
        .file_offset = mapping->file_offset,
        .module_id = mapping->module->id,
        .module = is_generated(mapping->module) ? NULL : mapping->module,
    };
    return true;
}

static uint8_t position_of(uint64_t mask, unsigned number)
{
    return (uint8_t)__builtin_popcountll(mask & ((UINT64_C(1) << cpu_sample_bit(number)) - 1));
}

void user_stack_lay_out_registers(const struct event *event, uint64_t sp, uint64_t ip,
                                  u64_vector *values)
{
    uint64_t mask = event->attr.sample_regs_user;
    vector_extend_to(values, (size_t)__builtin_popcountll(mask));
    values->items[position_of(mask, REGISTER_SP)] = sp;
    values->items[position_of(mask, REGISTER_IP)] = ip;
}

static void learn_mask(struct user_stack_walker *walker, uint64_t mask)
{
    walker->mask = mask;
    walker->sampled = 0;
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        uint64_t bit = UINT64_C(1) << cpu_sample_bit(number);
        walker->positions[number] = position_of(mask, number);
        walker->sampled |= mask & bit ? 1U << number : 0;
    }
}

/* False if the registers are another CPU's, or too few to start from. */
static bool read_registers(struct user_stack_walker *walker, const struct event *event,
                           const struct sample *sample, struct registers *registers)
{
    const char *arch = walker->features->arch;
    if (walker->features->other_byte_order || (arch && !cpu_is_called(arch)))
        return false;
    if (walker->mask != event->attr.sample_regs_user)
        learn_mask(walker, event->attr.sample_regs_user);

    const struct sample_words *values = &sample->user_registers.values;
    registers->known = walker->sampled;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        registers->value[number] = register_is_known(registers, number)
                                       ? sample_word(values, walker->positions[number])
                                       : 0;
    return (registers->known & REGISTERS_TRACKED) == REGISTERS_TRACKED;
}

/* The user part of the sample's own callchain is a marker, the leaf, and return addresses. */
static void find_kernel_chain(const struct sample_words *callchain, struct walk_input *input)
{
    for (uint64_t at = 0; at + 2 < callchain->count; at++) {
        if (sample_word(callchain, at) == PERF_CONTEXT_USER) {
            input->kernel_chain = callchain->bytes + (at + 2) * sizeof(uint64_t);
            input->kernel_chain_count = callchain->count - (at + 2);
            return;
        }
    }
}

static enum stack_end add_leaf_alone(uint64_t address, enum stack_end why, u64_vector *callchain)
{
    vector_push(callchain, PERF_CONTEXT_USER);
    vector_push(callchain, address);
    return why;
}

enum stack_end user_stack_walk(struct user_stack_walker *walker, const struct event *event,
                               const struct sample *sample, const struct address_space *space,
                               u64_vector *callchain)
{
    if (sample->user_registers.abi == PERF_SAMPLE_REGS_ABI_NONE)
        return STACK_WHOLE;

    struct walk_input input = {
        .find_region = find_region,
        .space = space,
        .exact_marker = PERF_CONTEXT_USER,
    };
    if (!read_registers(walker, event, sample, &input.registers)) {
        bool in_user = (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
        return in_user ? add_leaf_alone(sample->ip, STACK_OTHER_CPU, callchain) : STACK_OTHER_CPU;
    }
    uint64_t leaf = input.registers.value[REGISTER_IP];
    if ((sample->misc & MISC_STACK_END_MASK) >> MISC_STACK_END_SHIFT == STACK_UNWINDER_BEHIND)
        return add_leaf_alone(leaf, STACK_UNWINDER_BEHIND, callchain);
    if (sample->user_registers.abi != PERF_SAMPLE_REGS_ABI_64)
        return add_leaf_alone(leaf, STACK_OTHER_CPU, callchain);
    if (!sample->user_stack.size)
        return add_leaf_alone(leaf, STACK_NOT_COPIED, callchain);

    input.stack = (struct stack_copy){
        .bytes = sample->user_stack.bytes,
        .start = input.registers.value[REGISTER_SP],
        .size = sample->user_stack.size,
        .is_full = sample->user_stack.size >= MIN(event->attr.sample_stack_user, SURELY_FULL_COPY),
    };
    find_kernel_chain(&sample->callchain, &input);
    return walk_stack(walker->cache, &input, callchain);
}
