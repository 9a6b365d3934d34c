#include "unwind/code_scan.h"

enum {
    MAX_INSTRUCTIONS = 4096,
    MAX_PATHS = 256,
    WINDOW_SIZE = 1024,
    MAX_FRAME_SIZE = 1 << 24,
    STACK_ALIGNMENT = 16,

    /* For finding where a function starts. */
    SWEEP_SIZE = 8192,
    MAX_STARTS = 8,
    MAX_PROLOGUE_INSTRUCTIONS = 24,

    WORK_OF_INSTRUCTION = 4,
    WORK_OF_READ = 128,
};

/* A register on a path, in terms of the registers where the scan began. */
struct value {
    enum {
        VALUE_UNKNOWN,
        VALUE_SP,    /* sp + offset */
        VALUE_FP,    /* fp + offset */
        VALUE_AT_SP, /* the word at sp + offset */
        VALUE_AT_FP, /* the word at fp */
    } base;
    int64_t offset;
};

struct path {
    uint64_t address;
    unsigned calls;
    bool followed;
    bool in_switch;   /* it has passed a jump whose targets are not known */
    bool in_epilogue; /* the last change to sp gave stack back */
    struct value sp;
    struct value fp;
    struct value pushed_fp; /* what the path itself last pushed, and where */
    struct value pushed_at;
    int64_t highest_call; /* sp at the shallowest call, if there was one */
};

struct scan {
    struct elf_file *file;
    uint64_t *work;
    uint64_t goal; /* the address to reach, or 0 to reach a return */
    bool goal_follows_call;
    unsigned instructions;
    uint64_t window_start;
    size_t window_size;
    uint8_t window[WINDOW_SIZE];
    size_t path_count;
    struct path paths[MAX_PATHS];
};

static bool value_equal(struct value left, struct value right)
{
    return left.base == right.base && left.offset == right.offset;
}

static struct value value_plus(struct value value, int64_t offset)
{
    if (value.base != VALUE_SP && value.base != VALUE_FP)
        return (struct value){VALUE_UNKNOWN, 0};
    return (struct value){value.base, value.offset + offset};
}

static struct instruction decode_at(struct scan *scan, uint64_t address)
{
    uint64_t at = address - scan->window_start;
    if (at >= scan->window_size || scan->window_size - at < MAX_INSTRUCTION_SIZE) {
        scan->window_start = address;
        scan->window_size = elf_file_read(scan->file, address, scan->window, WINDOW_SIZE);
        *scan->work += WORK_OF_READ;
        at = 0;
    }
    *scan->work += WORK_OF_INSTRUCTION;
    return cpu_decode(scan->window + at, scan->window_size - at);
}

static void add_path(struct scan *scan, const struct path *from, uint64_t address)
{
    for (size_t i = 0; i < scan->path_count; i++)
        if (scan->paths[i].address == address && value_equal(scan->paths[i].sp, from->sp))
            return;
    if (scan->path_count == MAX_PATHS)
        return;
    struct path *path = &scan->paths[scan->path_count++];
    *path = *from;
    path->address = address;
    path->followed = false;
}

/* A call may never return, and then what follows it is other code: trust fewer calls more. */
static struct path *next_path(struct scan *scan)
{
    struct path *best = NULL;
    for (struct path *path = scan->paths; path < scan->paths + scan->path_count; path++)
        if (!path->followed && (!best || path->calls <= best->calls))
            best = path;
    return best;
}

static struct value load_fp(const struct path *path, struct value from)
{
    if (from.base != VALUE_UNKNOWN && value_equal(from, path->pushed_at))
        return path->pushed_fp;
    return (struct value){from.base == VALUE_SP ? VALUE_AT_SP : VALUE_UNKNOWN, from.offset};
}

static struct rule offset_rule(unsigned cfa_register, int64_t cfa_offset, int64_t fp_slot)
{
    return (struct rule){
        .kind = RULE_OFFSET,
        .flags = RULE_LOSES_PRESERVED,
        .cfa_register = (uint8_t)cfa_register,
        .cfa_offset = (int32_t)cfa_offset,
        .fp_slot = (uint16_t)fp_slot,
    };
}

static struct rule frame_pointer_rule(void)
{
    return offset_rule(REGISTER_FP, 2 * WORD_SIZE, 2);
}

/* The path has reached a return, so the return address is on top of its stack. */
static bool conclude(const struct path *path, struct rule *rule)
{
    /* V8 leaves frames so. Its callees pop their arguments, so that only fp can be trusted. */
    if (path->fp.base == VALUE_AT_FP) {
        *rule = frame_pointer_rule();
        return true;
    }
    int64_t cfa = path->sp.offset + WORD_SIZE;
    if (path->sp.base != VALUE_SP || cfa < WORD_SIZE || cfa > MAX_FRAME_SIZE || cfa % WORD_SIZE)
        return false;
    /* A caller has a frame, to align the stack. Without one, we ran into the next function. */
    if (path->calls && cfa - path->highest_call < 2 * WORD_SIZE)
        return false;

    int64_t fp_slot = 0;
    if (path->fp.base == VALUE_AT_SP && path->fp.offset >= 0)
        fp_slot = (cfa - path->fp.offset) / WORD_SIZE;
    if (fp_slot < 0 || fp_slot > UINT16_MAX)
        return false;
    *rule = offset_rule(REGISTER_SP, cfa, fp_slot);
    return true;
}

/* True if that shows the function to have a frame pointer already. */
static bool pop_fp(struct path *path)
{
    if (value_equal(path->sp, (struct value){VALUE_FP, 0}))
        return true;
    path->fp = load_fp(path, path->sp);
    path->sp = value_plus(path->sp, WORD_SIZE);
    path->in_epilogue = true;
    return false;
}

/* The same result, for any instruction that goes on to the next. */
static bool apply(struct path *path, struct instruction instruction)
{
    switch (instruction.effect) {
    case EFFECT_MOVE_SP:
        path->sp = value_plus(path->sp, instruction.operand);
        path->in_epilogue = instruction.operand > 0;
        return false;
    case EFFECT_LOSE_SP:
        path->sp = (struct value){VALUE_UNKNOWN, 0};
        return false;
    case EFFECT_SP_FROM_FP:
        path->sp = value_plus(path->fp, instruction.operand);
        return false;
    case EFFECT_FP_FROM_SP:
        path->fp = value_plus(path->sp, instruction.operand);
        return false;
    case EFFECT_LOAD_FP:
        path->fp = load_fp(path, value_plus(path->sp, instruction.operand));
        return false;
    case EFFECT_FOLLOW_FP:
        /* If the path has made a frame of its own, this leaves that. */
        path->fp = value_equal(path->fp, (struct value){VALUE_FP, 0})
                       ? (struct value){VALUE_AT_FP, 0}
                       : load_fp(path, path->fp);
        return false;
    case EFFECT_PUSH_FP:
        path->pushed_at = path->sp = value_plus(path->sp, -WORD_SIZE);
        path->pushed_fp = path->fp;
        path->in_epilogue = false;
        return false;
    case EFFECT_LEAVE:
        path->sp = value_plus(path->fp, 0);
        return pop_fp(path);
    case EFFECT_POP_FP:
        return pop_fp(path);
    default:
        return false;
    }
}

static void note_call(struct path *path)
{
    if (path->sp.base == VALUE_SP)
        path->highest_call = MAX(path->highest_call, path->sp.offset);
    path->calls++;
    path->in_epilogue = false;
}

/* The path has come from what may be the start of the function to the goal. */
static bool arrive(const struct scan *scan, const struct path *path, struct rule *rule)
{
    struct value first_slot = {VALUE_SP, -WORD_SIZE};
    if (value_equal(path->fp, first_slot) && value_equal(path->pushed_at, first_slot)) {
        *rule = frame_pointer_rule();
        return true;
    }
    /* Only a path from a true start finds the stack aligned at a call. */
    int64_t cfa = WORD_SIZE - path->sp.offset;
    if (path->sp.base != VALUE_SP || cfa <= WORD_SIZE || cfa > MAX_FRAME_SIZE ||
        cfa % (scan->goal_follows_call ? STACK_ALIGNMENT : WORD_SIZE))
        return false;

    int64_t fp_slot = path->pushed_at.base == VALUE_SP ? 1 - path->pushed_at.offset / WORD_SIZE : 0;
    if (fp_slot < 0 || fp_slot > UINT16_MAX)
        return false;
    *rule = offset_rule(REGISTER_SP, cfa, fp_slot);
    return true;
}

static bool follow(struct scan *scan, struct path path, struct rule *rule)
{
    bool to_return = !scan->goal;
    while (scan->instructions++ < MAX_INSTRUCTIONS) {
        if (!to_return && path.address == scan->goal)
            return arrive(scan, &path, rule);
        struct instruction instruction = decode_at(scan, path.address);
        path.address += instruction.size;
        switch (instruction.effect) {
        case EFFECT_HALT:
            return false;
        case EFFECT_RETURN:
            return to_return && conclude(&path, rule);
        case EFFECT_INDIRECT_JUMP:
            /* Right after an epilogue it is a tail call. Else the cases of a switch follow it. */
            if (to_return || path.in_epilogue)
                return to_return && path.in_epilogue && conclude(&path, rule);
            path.in_switch = true;
            break;
        case EFFECT_CALL:
            note_call(&path);
            add_path(scan, &path, path.address);
            return false;
        case EFFECT_JUMP:
        case EFFECT_BRANCH:
            add_path(scan, &path, path.address + (uint64_t)instruction.operand);
            if (instruction.effect == EFFECT_JUMP && (!path.in_switch || path.in_epilogue))
                return false;
            path.in_epilogue = false;
            break;
        default:
            if (apply(&path, instruction)) {
                *rule = frame_pointer_rule();
                return to_return;
            }
        }
    }
    return false;
}

static struct path path_from(uint64_t address)
{
    return (struct path){
        .address = address,
        .sp.base = VALUE_SP,
        .fp.base = VALUE_FP,
        .highest_call = -MAX_FRAME_SIZE,
    };
}

static bool search(struct scan *scan, struct path first, struct rule *rule)
{
    scan->instructions = 0;
    scan->path_count = 0;
    add_path(scan, &first, first.address);
    for (struct path *path; scan->instructions < MAX_INSTRUCTIONS && (path = next_path(scan));) {
        path->followed = true;
        if (follow(scan, *path, rule))
            return true;
    }
    return false;
}

/* Whether a function can end with it: one that never returns ends with a call. */
static bool may_end_function(enum instruction_effect effect)
{
    return effect == EFFECT_HALT || effect == EFFECT_CALL || effect == EFFECT_RETURN ||
           effect == EFFECT_JUMP || effect == EFFECT_INDIRECT_JUMP;
}

/*
 * Notes the last places before the goal where code that may be a function's start makes a frame,
 * and returns how many there were. Decoding falls into step within a few instructions.
 */
static size_t sweep_for_starts(struct scan *scan, uint64_t code_start, uint64_t starts[MAX_STARTS])
{
    uint64_t address = scan->goal - MIN(scan->goal - code_start, SWEEP_SIZE);
    struct path run = path_from(address);
    size_t count = 0;
    for (unsigned length = 0; address < scan->goal; length++) {
        struct instruction instruction = decode_at(scan, address);
        if (!scan->window_size)
            return 0;
        address += instruction.size;
        apply(&run, instruction);
        bool ends = may_end_function(instruction.effect);
        bool prologue_is_over =
            length == MAX_PROLOGUE_INSTRUCTIONS ||
            (length < MAX_PROLOGUE_INSTRUCTIONS && (ends || address >= scan->goal));
        if (prologue_is_over && (run.sp.offset < 0 || run.fp.base == VALUE_SP))
            starts[count++ % MAX_STARTS] = run.address;
        if (ends) {
            run = path_from(address);
            length = 0;
        }
    }
    return count;
}

static bool search_from_start(struct scan *scan, uint64_t code_start, struct rule *rule)
{
    uint64_t starts[MAX_STARTS];
    size_t count = sweep_for_starts(scan, code_start, starts);
    for (size_t back = 1; back <= MIN(count, MAX_STARTS); back++)
        if (search(scan, path_from(starts[(count - back) % MAX_STARTS]), rule))
            return true;
    return false;
}

struct rule code_scan(struct elf_file *file, const struct elf_segment *segment, uint64_t address,
                      bool interrupted, uint64_t *work)
{
    struct scan scan; /* too large to clear */
    scan.file = file;
    scan.work = work;
    scan.goal = scan.window_start = scan.window_size = 0;

    struct rule rule;
    struct path here = path_from(address);
    if (!interrupted)
        note_call(&here);
    if (search(&scan, here, &rule))
        return rule;

    scan.goal = address;
    scan.goal_follows_call = !interrupted;
    return search_from_start(&scan, segment->address, &rule) ? rule
                                                             : (struct rule){.kind = RULE_GUESS};
}
