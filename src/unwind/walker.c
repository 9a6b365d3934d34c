#include "unwind/walker.h"

#include "unwind/cfi_step.h"

enum {
    MAX_WORK = 8 << 20,       /* on rules that are not cached yet; see struct rule_workspace */
    MAX_STACK_SIZE = 8 << 20, /* what is further from the copy than this is on another stack */
    ROOT_SEARCH_WORDS = 64,
    TRAIL_SIZE = 64,
    RECENT_REGIONS = 4,
    PREFETCH_SIZE = 2048,
};

/* A step gives this if it found the caller, and else the reason that the walk ends. */
#define STEPPED STACK_UNCHECKED

struct walk {
    struct rule_cache *cache;
    const struct walk_input *input;
    struct registers registers;
    struct rule rule; /* of the frame that `registers` are in */
    bool interrupted;
    uint64_t *next_address;
    size_t frames;
    struct code_region regions[RECENT_REGIONS]; /* the latest first */

    /* Few rules need the preserved registers, so steps only note where those were saved. */
    size_t trail_count;
    struct trail_entry {
        uint64_t cfa;
        struct rule rule;
    } trail[TRAIL_SIZE];
};

static bool region_holds(const struct code_region *region, uint64_t address)
{
    return address - region->start < region->size;
}

static bool change_region(struct walk *walk, uint64_t address)
{
    struct code_region found;
    size_t at = 1;
    while (at < RECENT_REGIONS && !region_holds(&walk->regions[at], address))
        at++;
    if (at < RECENT_REGIONS)
        found = walk->regions[at];
    else if (!walk->input->find_region(walk->input->space, address, &found))
        return false;
    for (at = MIN(at, RECENT_REGIONS - 1); at; at--)
        walk->regions[at] = walk->regions[at - 1];
    walk->regions[0] = found;
    return true;
}

static inline struct rule find_rule(struct walk *walk, uint64_t address, bool interrupted)
{
    const struct code_region *region = &walk->regions[0];
    if (!region_holds(region, address) && !change_region(walk, address))
        return rule_stop(STACK_BAD_ADDRESS);
    if (!region->module)
        return (struct rule){.kind = RULE_GUESS, .flags = RULE_RETURNS_HERE};
    return rule_cache_find(walk->cache, region->module, rule_key_of(region, address, interrupted));
}

/* Adds the frame at `address`, unless nothing could return there. */
static inline bool enter(struct walk *walk, uint64_t address, bool interrupted)
{
    struct rule rule = find_rule(walk, address, interrupted);
    bool unmapped = rule.kind == RULE_STOP && rule.end == STACK_BAD_ADDRESS;
    if (interrupted ? unmapped && walk->frames : !(rule.flags & RULE_RETURNS_HERE))
        return false;
    if (interrupted || rule.flags & RULE_NOT_AFTER_CALL)
        *walk->next_address++ = walk->input->exact_marker;
    *walk->next_address++ = address;
    walk->frames++;
    walk->rule = rule;
    walk->interrupted = interrupted;
    walk->registers.value[REGISTER_IP] = address;
    return true;
}

static inline bool enter_caller(struct walk *walk, uint64_t address)
{
    return enter(walk, address, walk->rule.flags & RULE_CALLER_INTERRUPTED);
}

static enum stack_end why_not_copied(const struct stack_copy *stack, uint64_t address)
{
    if (address - stack->start > MAX_STACK_SIZE)
        return STACK_ON_ANOTHER_STACK;
    return stack->is_full ? STACK_COPY_TOO_SMALL : STACK_NOT_COPIED;
}

static void forget_preserved(struct walk *walk)
{
    walk->registers.known = REGISTERS_TRACKED;
    walk->trail_count = 0;
}

/* Brings the preserved registers up to date. */
static void settle_trail(struct walk *walk)
{
    struct registers *registers = &walk->registers;
    for (size_t at = 0; at < walk->trail_count; at++) {
        const struct trail_entry *step = &walk->trail[at];
        uint32_t known = REGISTERS_TRACKED;
        for (size_t i = 0; i < PRESERVED_COUNT && !(step->rule.flags & RULE_LOSES_PRESERVED); i++) {
            unsigned number = cpu_preserved_registers[i];
            uint64_t slot = step->rule.preserved_slots[i];
            bool restored =
                slot && stack_copy_read(&walk->input->stack, step->cfa - slot * WORD_SIZE,
                                        &registers->value[number]);
            known |= restored ? 1U << number : registers->known & 1U << number;
        }
        registers->known = known;
    }
    walk->trail_count = 0;
}

/*
 * The kernel followed frame pointers through all of memory, blindly. Finds where its chain has the
 * return address of the frame at our fp, by retracing it through the copy.
 */
static bool join_kernel_chain(const struct walk *walk, size_t *position)
{
    const struct walk_input *input = walk->input;
    uint64_t fp = input->registers.value[REGISTER_FP], address;
    for (*position = 0; *position < input->kernel_chain_count; ++*position) {
        if (fp == walk->registers.value[REGISTER_FP])
            return true;
        if (!stack_copy_read(&input->stack, fp + WORD_SIZE, &address) ||
            address != load_u64(input->kernel_chain + *position * WORD_SIZE) ||
            !stack_copy_read(&input->stack, fp, &fp))
            break;
    }
    return false;
}

/* Past the copy, that chain is right for as long as each frame is known to keep a frame pointer. */
static enum stack_end finish_by_kernel_chain(struct walk *walk, enum stack_end otherwise)
{
    const struct walk_input *input = walk->input;
    size_t at;
    if (!join_kernel_chain(walk, &at))
        return otherwise;
    while (at < input->kernel_chain_count && walk->frames < WALK_MAX_FRAMES &&
           walk->cache->workspace.work < MAX_WORK && rule_keeps_frame_pointer(&walk->rule))
        if (!enter_caller(walk, load_u64(input->kernel_chain + at++ * WORD_SIZE)))
            break;
    return rule_is_root(&walk->rule) ? STACK_WHOLE : otherwise;
}

/* Leaves a frame whose return address is just below `cfa`. */
static inline enum stack_end leave_frame(struct walk *walk, uint64_t cfa, uint64_t fp_slot)
{
    const struct stack_copy *stack = &walk->input->stack;
    uint64_t *value = walk->registers.value, address;
    if (unlikely(!stack_copy_read(stack, cfa - WORD_SIZE, &address))) {
        enum stack_end end = why_not_copied(stack, cfa - WORD_SIZE);
        return value[REGISTER_FP] == cfa - 2 * WORD_SIZE ? finish_by_kernel_chain(walk, end) : end;
    }
    if (unlikely(!enter_caller(walk, address)))
        return STACK_BAD_ADDRESS;
    /* A slot below the copy has been popped already, though compilers leave its rule standing. */
    if (fp_slot)
        stack_copy_read(stack, cfa - fp_slot * WORD_SIZE, &value[REGISTER_FP]);
    value[REGISTER_SP] = cfa;
    return STEPPED;
}

static inline enum stack_end step_by_offset(struct walk *walk)
{
    const struct rule rule = walk->rule;
    const struct registers *registers = &walk->registers;
    bool tracked = rule.cfa_register == REGISTER_SP || rule.cfa_register == REGISTER_FP;
    if (unlikely(!tracked || walk->trail_count == TRAIL_SIZE)) {
        settle_trail(walk);
        if (!register_is_known(registers, rule.cfa_register))
            return STACK_NO_RULES;
    }
    uint64_t cfa = registers->value[rule.cfa_register] + (uint64_t)rule.cfa_offset;
    if (unlikely(cfa <= registers->value[REGISTER_SP]))
        return rule.flags & RULE_LOSES_PRESERVED ? STACK_NO_RULES : STACK_BAD_RULES;
    walk->trail[walk->trail_count++] = (struct trail_entry){cfa, rule};
    return leave_frame(walk, cfa, rule.fp_slot);
}

static enum stack_end step_in_go(struct walk *walk)
{
    const uint64_t *value = walk->registers.value;
    uint64_t frame_cfa = value[REGISTER_FP] + 2 * WORD_SIZE;
    uint64_t cfa = walk->rule.kind == RULE_GO_SWITCH
                       ? frame_cfa
                       : value[REGISTER_SP] + (uint64_t)walk->rule.cfa_offset;
    forget_preserved(walk);
    return leave_frame(walk, cfa, cfa == frame_cfa ? 2 : 0);
}

/*
 * A function that never returns gives a scan nothing to go by, and musl starts programs and threads
 * in such. If the nearest return address above it is a root's, no frame can lie between the two.
 */
static bool enter_root_above(struct walk *walk)
{
    uint64_t slot = walk->registers.value[REGISTER_SP], address;
    for (unsigned tried = 0; tried < ROOT_SEARCH_WORDS; tried++, slot += WORD_SIZE) {
        if (!stack_copy_read(&walk->input->stack, slot, &address))
            break;
        struct rule rule = find_rule(walk, address, false);
        if (rule.flags & RULE_RETURNS_HERE)
            return rule_is_root(&rule) && enter(walk, address, false);
    }
    return false;
}

static enum stack_end step_by_guess(struct walk *walk)
{
    uint64_t fp = walk->registers.value[REGISTER_FP], sp = walk->registers.value[REGISTER_SP];
    size_t frames = walk->frames;
    enum stack_end end = STACK_NO_RULES;
    forget_preserved(walk);
    if (fp % WORD_SIZE == 0 && fp - sp < MAX_STACK_SIZE)
        end = leave_frame(walk, fp + 2 * WORD_SIZE, 2);
    if (walk->frames > frames)
        return end;
    if (enter_root_above(walk))
        return STEPPED;
    return end == STACK_COPY_TOO_SMALL ? end : STACK_NO_RULES;
}

static enum stack_end step_over_signal(struct walk *walk)
{
    const struct stack_copy *stack = &walk->input->stack;
    uint64_t context = walk->registers.value[REGISTER_SP];
    forget_preserved(walk);
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        uint64_t slot = context + cpu_signal_slot(number);
        if (!stack_copy_read(stack, slot, &walk->registers.value[number]))
            return why_not_copied(stack, slot);
        walk->registers.known |= 1U << number;
    }
    return enter_caller(walk, walk->registers.value[REGISTER_IP]) ? STEPPED : STACK_BAD_ADDRESS;
}

static enum stack_end step_by_row(struct walk *walk)
{
    const uint64_t *value = walk->registers.value;
    const struct code_region *region = &walk->regions[0];
    const struct cfi_row *row = rule_cache_find_row(
        walk->cache, region->module, rule_key_of(region, value[REGISTER_IP], walk->interrupted));
    if (!row)
        return STACK_NO_FILE;

    settle_trail(walk);
    /* Only an interrupted function can have no frame at all, and only a signal changes stacks. */
    uint64_t lowest_sp = row->is_signal_frame ? 0 : value[REGISTER_SP] + !walk->interrupted;
    struct cfi_frame frame = {.registers = &walk->registers, .stack = &walk->input->stack};
    enum cfi_outcome outcome = cfi_step(row, &frame);
    if (outcome == CFI_OUTSIDE_COPY)
        return why_not_copied(frame.stack, frame.missing);
    if (outcome == CFI_REGISTER_UNKNOWN)
        return STACK_NO_RULES;
    if (outcome == CFI_BROKEN || value[REGISTER_SP] < lowest_sp)
        return STACK_BAD_RULES;
    return enter_caller(walk, value[REGISTER_IP]) ? STEPPED : STACK_BAD_ADDRESS;
}

static inline enum stack_end step(struct walk *walk)
{
    if (walk->rule.kind == RULE_STOP)
        return walk->rule.end;
    if (unlikely(walk->frames == WALK_MAX_FRAMES))
        return STACK_TOO_MANY_FRAMES;
    if (unlikely(walk->cache->workspace.work >= MAX_WORK))
        return STACK_BAD_RULES;
    if (likely(walk->rule.kind == RULE_OFFSET))
        return step_by_offset(walk);

    switch (walk->rule.kind) {
    case RULE_GUESS:
        return step_by_guess(walk);
    case RULE_SIGNAL:
        return step_over_signal(walk);
    case RULE_ROW:
        return step_by_row(walk);
    default:
        return step_in_go(walk);
    }
}

enum stack_end walk_stack(struct rule_cache *cache, const struct walk_input *input,
                          u64_vector *addresses)
{
    vector_reserve(addresses, addresses->count + 2 * WALK_MAX_FRAMES);
    cache->workspace.work = 0;
    /* The copy is cold, and each step would wait for memory before it knew the next address. */
    memory_prefetch((uintptr_t)input->stack.bytes, MIN(input->stack.size, PREFETCH_SIZE));

    struct walk walk; /* the trail is too large to clear */
    walk.cache = cache;
    walk.input = input;
    walk.registers = input->registers;
    walk.next_address = addresses->items + addresses->count;
    walk.frames = walk.trail_count = 0;
    memset(walk.regions, 0, sizeof(walk.regions));

    enum stack_end end = STEPPED;
    enter(&walk, input->registers.value[REGISTER_IP], true);
    while (end == STEPPED)
        end = step(&walk);
    addresses->count = (size_t)(walk.next_address - addresses->items);
    return end;
}
