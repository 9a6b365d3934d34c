#include "runtime/stack_merge.h"

#include "format/callchain.h"

struct native_frame {
    uint64_t address;
    uint64_t sp;
    bool is_exact;
    bool is_evaluator;
    bool is_compiled; /* by the runtime, from the frames of a run */
    bool is_hosted;   /* generated code in an evaluator's frame, which a run takes the place of */
};

void stack_merger_free(struct stack_merger *merger)
{
    vector_free(&merger->natives);
    vector_free(&merger->holders);
}

/* Returns how many have a stack pointer. */
static size_t list_natives(struct stack_merger *merger, const struct native_stack *native)
{
    const u64_vector *chain = native->callchain, *pointers = native->stack_pointers;
    merger->natives.count = 0;
    merger->recent = NULL;
    for (size_t at = native->first; at < chain->count; at++) {
        size_t index = merger->natives.count;
        if (chain->items[at] != PERF_CONTEXT_USER)
            vector_push(&merger->natives,
                        (struct native_frame){
                            .address = chain->items[at],
                            .sp = index < pointers->count ? pointers->items[index] : 0,
                            .is_exact = at && chain->items[at - 1] == PERF_CONTEXT_USER,
                        });
    }
    return MIN(pointers->count, merger->natives.count);
}

/*
 * Whether the frame began by saving a register that had this value. x86-64 pushes them below the
 * return address; arm64's compilers put them beside the frame record, at either end of the frame.
 */
static bool has_saved(const struct native_stack *native, size_t index, uint64_t value)
{
    enum {
        SAVED_WORDS = ON_ARM64 ? 20 : 7
    };
    if (index + 1 >= native->stack_pointers->count)
        return false;
    uint64_t bottom = native->stack_pointers->items[index], saved;
    uint64_t words = (native->stack_pointers->items[index + 1] - bottom) / WORD_SIZE;
    for (uint64_t at = 0; at < MIN(words, SAVED_WORDS); at++) {
        if (stack_copy_read(&native->copy, bottom + (words - 1 - at) * WORD_SIZE, &saved) &&
            saved == value)
            return true;
        if (ON_ARM64 && stack_copy_read(&native->copy, bottom + at * WORD_SIZE, &saved) &&
            saved == value)
            return true;
    }
    return false;
}

/*
 * Marks the calls of the evaluator that have a run. The innermost has none while it is starting or
 * ending, which shows by whose the first run is, or else by their count. False if they are too few.
 */
static bool mark_evaluators(struct stack_merger *merger, const struct runtime_stack *runtime,
                            const struct native_stack *native)
{
    const struct runtime_instance *instance = runtime->instance;
    size_t wanted = 0, found = 0, innermost[2] = {0};
    uint64_t witness = 0;
    vector_for_each(run, &runtime->runs) {
        if (run->place == PLACE_AT_EVALUATOR && !wanted++)
            witness = run->stack_address;
    }
    for (size_t at = 0; wanted && at < merger->natives.count; at++) {
        struct native_frame *frame = &merger->natives.items[at];
        frame->is_hosted =
            managed_code_holds(native->managed, frame->address) && native->managed->host.size;
        frame->is_evaluator = frame->is_hosted || instance->runtime->is_evaluator(
                                                      instance, frame->address - !frame->is_exact);
        if (frame->is_evaluator && found < ARRAY_SIZE(innermost))
            innermost[found] = at;
        found += frame->is_evaluator;
    }
    bool is_whole = native->end == STACK_WHOLE;
    if (found > 1 && (witness ? has_saved(native, innermost[1], witness)
                              : is_whole && !runtime->is_cut && found == wanted + 1))
        merger->natives.items[innermost[0]].is_evaluator = false;
    return !is_whole || found >= wanted;
}

static bool is_at_code(const struct frame_run *run)
{
    return run->place == PLACE_AT_ENTRY || run->place == PLACE_AT_FUNCTION;
}

static bool holds(const struct native_frame *frame, const struct frame_run *run, bool has_extent,
                  bool is_last)
{
    if (is_at_code(run))
        return true; /* or rather, it lies no further in: see refine_holders() */
    if (run->place == PLACE_AT_ROOT)
        return is_last;
    if (run->place == PLACE_AT_EVALUATOR)
        return frame->is_evaluator;
    return run->place != PLACE_WITH_CALLER && has_extent && frame->sp <= run->stack_address &&
           run->stack_address < frame[1].sp;
}

/* For the first runs, until one is in no native frame that is known. */
static void find_holders(struct stack_merger *merger, const struct runtime_stack *runtime,
                         size_t measured)
{
    size_t at = 0;
    merger->holders.count = 0;
    vector_for_each(run, &runtime->runs) {
        while (at < merger->natives.count &&
               !holds(&merger->natives.items[at], run, at + 1 < measured,
                      at + 1 == merger->natives.count))
            at++;
        if (at == merger->natives.count)
            return;
        vector_push(&merger->holders, at);
        merger->natives.items[at].is_evaluator = false;
    }
}

/* The number of the file, or 0 for generated code. */
static uint64_t file_at(struct stack_merger *merger, const struct native_stack *native,
                        uint64_t address)
{
    const struct mapping *mapping = merger->recent;
    if (!mapping || address < mapping->start || address >= mapping->end)
        mapping = merger->recent = address_space_find(native->space, address);
    if (mapping && !module_has_file_offsets(mapping->module))
        return 0;
    return mapping && mapping->module->file_number ? mapping->module->file_number : UINT64_MAX;
}

/* The generated code that the frame `outer` calls, through the runtime's own file alone. */
static size_t find_compiled(struct stack_merger *merger, const struct native_stack *native,
                            uint64_t own_file, size_t inner, size_t outer)
{
    struct native_frame *frames = merger->natives.items;
    size_t at = outer, found = outer;
    while (at > inner && file_at(merger, native, frames[at].address) == own_file)
        at--;
    for (at++; at-- > inner && !file_at(merger, native, frames[at].address); found = at)
        frames[at].is_compiled = true;
    return found;
}

/* If the function has left by a jump, so that no frame is near its start, it takes the innermost.
 */
static size_t find_entry(struct stack_merger *merger, const struct native_stack *native,
                         uint64_t own_file, const struct frame_run *run, size_t inner, size_t outer)
{
    enum {
        NEAR_START = 1024
    };
    const struct native_frame *frames = merger->natives.items;
    uint64_t wanted = file_at(merger, native, run->stack_address), least_distance = NEAR_START;
    uint64_t caller = file_at(merger, native, frames[outer].address) ?: own_file;
    size_t entry = outer, nearest = outer;
    for (size_t at = outer; at-- > inner;) {
        uint64_t file = file_at(merger, native, frames[at].address);
        if (file == wanted && caller != wanted)
            entry = at;
        if (entry != outer && run->place == PLACE_AT_ENTRY)
            break;
        if (frames[at].address - run->stack_address < least_distance) {
            least_distance = frames[at].address - run->stack_address;
            nearest = entry;
        }
        caller = file;
    }
    return nearest != outer ? nearest : entry;
}

/* What depends on a run's caller, and so goes from the outside inwards. */
static void refine_holders(struct stack_merger *merger, const struct runtime_stack *runtime,
                           const struct native_stack *native)
{
    const struct runtime_instance *instance = runtime->instance;
    const struct frame_run *runs = runtime->runs.items;
    size_t *holders = merger->holders.items;
    while (merger->holders.count && is_at_code(&runs[merger->holders.count - 1]))
        merger->holders.count--;
    for (size_t i = merger->holders.count; i--;) {
        struct native_frame *holder = &merger->natives.items[holders[i]];
        if (is_at_code(&runs[i]))
            holders[i] = find_entry(merger, native, instance->file_number, &runs[i], holders[i],
                                    holders[i + 1]);
        else if (instance->runtime->compiles && runs[i].count)
            holders[i] = find_compiled(merger, native, instance->file_number,
                                       i ? holders[i - 1] : 0, holders[i]);
        else if (runs[i].place == PLACE_AT_ADDRESS && runs[i].count && !holder->is_exact)
            holder->is_compiled |= !file_at(merger, native, holder->address);
    }
}

/* How many native frames surely lie inside the first run that has no holder. */
static size_t count_inside(const struct stack_merger *merger, const struct runtime_stack *runtime,
                           size_t measured, enum stack_end end)
{
    const struct frame_run *run = &runtime->runs.items[merger->holders.count];
    while (is_at_code(run) && run != &vector_last(&runtime->runs))
        run++;
    bool is_paired = run->place == PLACE_AT_EVALUATOR;
    if (end != STACK_WHOLE && is_paired)
        return merger->natives.count;
    if (!is_paired && run->place != PLACE_WITH_CALLER && measured &&
        run->stack_address >= merger->natives.items[measured - 1].sp)
        return measured;
    return merger->holders.count ? vector_last(&merger->holders) + 1 : 1;
}

static void put_runs(u64_vector *callchain, struct frame_store *store,
                     const struct runtime_stack *runtime, size_t first, size_t end)
{
    if (first == end)
        return;
    const struct frame_run *last = &runtime->runs.items[end - 1];
    size_t start = runtime->runs.items[first].first, count = last->first + last->count - start;
    if (count)
        vector_push(callchain, frame_store_address(store, runtime->frames.items + start,
                                                   MIN(count, RUNTIME_MAX_DEPTH)));
}

static void put_stack(const struct stack_merger *merger, struct frame_store *store,
                      const struct runtime_stack *runtime, size_t kept, u64_vector *callchain)
{
    size_t next = 0;
    for (size_t at = 0; at < kept; at++) {
        const struct native_frame *frame = &merger->natives.items[at];
        size_t first = next;
        bool is_replaced = frame->is_compiled;
        for (; next < merger->holders.count && merger->holders.items[next] == at; next++)
            is_replaced |= (runtime->runs.items[next].place == PLACE_INSTEAD || frame->is_hosted) &&
                           runtime->runs.items[next].count;
        if (frame->is_exact)
            vector_push(callchain, PERF_CONTEXT_USER);
        if (!is_replaced)
            vector_push(callchain, frame->address);
        put_runs(callchain, store, runtime, first, next);
    }
    put_runs(callchain, store, runtime, next, runtime->runs.count);
}

/* No copy gets across that frame, and only the C library's start of a thread lies beyond it. */
static bool ends_at_own_stack(const struct runtime_stack *runtime,
                              const struct native_stack *native)
{
    enum {
        LARGEST_GAP = 64
    };
    return (native->end == STACK_NOT_COPIED || native->end == STACK_COPY_TOO_SMALL) &&
           runtime->own_stack - vector_last(native->stack_pointers) < LARGEST_GAP;
}

enum stack_end stack_merge(struct stack_merger *merger, struct frame_store *store,
                           const struct runtime_stack *runtime, const struct native_stack *native)
{
    enum stack_end end = native->end;
    size_t measured = list_natives(merger, native), kept = merger->natives.count;
    if (!kept)
        return end;
    merger->holders.count = 0;
    if (mark_evaluators(merger, runtime, native))
        find_holders(merger, runtime, measured);
    refine_holders(merger, runtime, native);

    /* Native frames whose order among the runtime's is in doubt are left out. */
    if (merger->holders.count < runtime->runs.count) {
        kept = count_inside(merger, runtime, measured, end);
        /* If the walk ended in generated code, that is the runtime's. */
        struct native_frame *last = &merger->natives.items[kept - 1];
        last->is_compiled |= runtime->instance->runtime->compiles &&
                             !file_at(merger, native, last->address) && runtime->frames.count;
        if (end == STACK_WHOLE)
            end = measured < merger->natives.count ? STACK_COPY_TOO_SMALL : STACK_RUNTIME_UNREAD;
    } else if (runtime->is_cut && merger->holders.count) {
        kept = vector_last(&merger->holders) + 1;
    }
    native->callchain->count = native->first;
    put_stack(merger, store, runtime, kept, native->callchain);
    if (runtime->is_cut)
        return STACK_RUNTIME_UNREAD;
    return ends_at_own_stack(runtime, native) ? STACK_WHOLE : end;
}
