#include "record/enrich/name_store.h"

#include "base/clock.h"
#include "base/id_map.h"
#include "engine/session/function_entry.h"
#include "foreign/file_server.h"
#include "record/enrich/name_lists.h"

/* After this long on one module, another container's may have a turn. */
#define TURN (50 * NS_PER_MS)
#define LOADING_PATIENCE (3 * NS_PER_SECOND) /* with a file server */

enum {
    /* Past this many in one module, they are forgotten, and some are written a second time. */
    MAX_REMEMBERED_OFFSETS = 1 << 17,
    MAX_UNASKED_OFFSETS = 1 << 20,
    LARGE_FILE_SIZE = 32 << 20,
};

/* What the current output has of one module. */
struct written_names {
    uint64_t output;
    bool described;
    bool unreadable; /* the description gives the reason for all its addresses */
    bool in_hand;
    bool has_answers;
    enum name_lane lane;
    uint64_t last_sample_time;
    struct id_map offsets;
    u64_vector unasked;

    /* While `resolving`, the lane's thread reads the next four and writes the rest. */
    atomic_bool resolving;
    struct share *payer; /* for the time */
    enum name_wait wait;
    uint64_t asked_at;
    u64_vector asked;
    size_t answered;
    struct name_lists lists;
    bool loaded;
    atomic_bool has_turn;
};

static void *written_names_new(UNUSED struct module *module, UNUSED void *context)
{
    struct written_names *written = NEW(struct written_names);
    written->lane = LANE_SMALL_FILES;
    return written;
}

static void written_names_free(void *made)
{
    struct written_names *written = made;
    id_map_free(&written->offsets);
    vector_free(&written->unasked);
    vector_free(&written->asked);
    share_release(written->payer);
    name_lists_clear(&written->lists);
    free(written);
}

static struct written_names *written_names_of(struct module *module)
{
    static const struct module_slot_maker maker = {written_names_new, written_names_free};
    return module_slot_get(module, MODULE_SLOT_STORING, &maker, NULL);
}

/* Returns the reason that it gave, which is the file's own unless `reason` is one. */
static enum unknown_reason put_description(struct name_store *store, struct module *module,
                                           enum unknown_reason reason, struct buffer *out)
{
    struct file_description description;
    module_describe(module, &description);
    name_build_ids_add(&store->build_ids, module, &description.build_id);
    struct written_names *written = written_names_of(module);
    if (written->lane == LANE_SMALL_FILES && description.size > LARGE_FILE_SIZE)
        written->lane = LANE_LARGE_FILES;
    if (!module->file_number)
        return description.why_unread ? description.why_unread : UNKNOWN_NOT_STORED;
    description.why_unread = reason ? reason : description.why_unread;
    name_description_encode(out, module, &description);
    return description.why_unread;
}

static struct written_names *describe_once(struct name_store *store, struct module *module,
                                           struct buffer *out)
{
    struct written_names *written = written_names_of(module);
    if (likely(written->described && written->output == store->output))
        return written;
    id_map_free(&written->offsets);
    written->output = store->output;
    written->described = true;
    written->unreadable = put_description(store, module, UNKNOWN_NONE, out) != UNKNOWN_NONE;
    return written;
}

void name_store_describe(struct name_store *store, struct module *module, struct buffer *out)
{
    describe_once(store, module, out);
}

void name_store_add(struct name_store *store, struct module *module, uint64_t offset, uint64_t time,
                    struct buffer *out)
{
    struct written_names *written = describe_once(store, module, out);
    if (written->unreadable)
        return;
    written->last_sample_time = time;
    if (!written->in_hand) {
        written->in_hand = true;
        module->holds++;
        vector_push(&store->in_hand, module);
    }
    if (likely(id_map_get(&written->offsets, offset)) ||
        written->unasked.count == MAX_UNASKED_OFFSETS)
        return;
    if (id_map_count(&written->offsets) >= MAX_REMEMBERED_OFFSETS)
        id_map_free(&written->offsets);
    id_map_put(&written->offsets, offset, written);
    vector_push(&written->unasked, offset);
}

static void resolve_one(struct name_store *store, struct module *module, uint64_t offset)
{
    struct name_lists *lists = &written_names_of(module)->lists;
    AUTO(share) *payer = bill_payer(module_bill(module), RESOURCE_OUTPUT);
    size_t size = name_lists_size(lists);
    struct resolution resolution, entry;
    if (!share_allows(payer, RESOURCE_OUTPUT, 1)) {
        resolution_set_unknown(&resolution, UNKNOWN_OVER_SHARE);
        name_lists_put(lists, offset, &resolution);
        return;
    }
    symbolizer_resolve(store->symbolizer, module, offset, true, &resolution);
    name_lists_put(lists, offset, &resolution);
    if (store->stores_code)
        code_list_add(&lists->code, store->symbolizer, module, &resolution);

    /* Any stack of the kernel's may turn out to have been interrupted. */
    if (function_entry_find(store->symbolizer, module, offset, &resolution,
                            !module_has_file_offsets(module), true, &entry))
        name_lists_put(lists, offset + 1, &entry);
    share_spend(payer, RESOURCE_OUTPUT, name_lists_size(lists) - size);
}

/* Nothing is worth loading for an output that has ended. */
static bool has_questions(const struct name_store *store, const struct written_names *written)
{
    return written->answered < written->asked.count && written->lists.output == store->output;
}

/* Returns what it cost. */
static uint64_t take_turn(struct name_store *store, struct module *module, struct stopwatch *watch)
{
    struct written_names *written = written_names_of(module);
    stopwatch_start(watch);
    if (has_questions(store, written) && !written->answered)
        written->loaded = symbolizer_prepare(store->symbolizer, module, &written->asked);
    uint64_t end = clock_now(CLOCK_MONOTONIC_COARSE) + TURN;
    while (has_questions(store, written)) {
        resolve_one(store, module, written->asked.items[written->answered++]);
        if (clock_now(CLOCK_MONOTONIC_COARSE) > end)
            break;
    }
    uint64_t cost = stopwatch_read(watch);
    share_spend(written->payer, RESOURCE_SYMBOL_TIME, cost);
    return cost;
}

/* Where there is no later round, only another container's need is a reason to stop. */
static bool may_take_time(const struct written_names *written)
{
    return written->wait < WAIT_FOR_STREAM
               ? share_allows(written->payer, RESOURCE_SYMBOL_TIME, 1)
               : !share_must_yield(written->payer, RESOURCE_SYMBOL_TIME);
}

/* Until one module is done with, which is also when its container's time has run out. */
static void serve_lane(void *context, void *modules)
{
    struct name_store *store = context;
    struct stopwatch watch = {0};
    for (struct module *module; (module = fair_queue_pop(modules));) {
        struct written_names *written = written_names_of(module);
        bool has_time = may_take_time(written);
        written->has_turn = true;
        file_server_begin_step((struct server_patience){LOADING_PATIENCE});
        if (has_time)
            take_turn(store, module, &watch);
        written->has_turn = false;
        if (!has_time || !has_questions(store, written)) {
            written->resolving = false;
            return;
        }
        fair_queue_push(modules, written->payer, module);
    }
}

/* False if its container has no time left for now. */
static bool ask(struct name_store *store, struct module *module, enum name_wait wait)
{
    struct written_names *written = written_names_of(module);
    share_release(written->payer);
    written->payer = bill_payer(module_bill(module), RESOURCE_SYMBOL_TIME);
    written->wait = wait;
    if (!may_take_time(written))
        return false;
    name_lists_prepare(&written->lists, store->output, module->file_number);
    written->asked = written->unasked;
    written->unasked = (u64_vector){0};
    written->asked_at = clock_now(CLOCK_MONOTONIC);

    /* A search of a table in memory costs less than waking a thread. */
    if (written->lane == LANE_LOADED && store->without_source &&
        share_room(written->payer, RESOURCE_WAITING_TIME)) {
        share_spend(written->payer, RESOURCE_WAITING_TIME, take_turn(store, module, &store->watch));
        return true;
    }
    struct name_worker *lane = &store->lanes[written->lane];
    if (!lane->thread.work)
        *lane = (struct name_worker){{"cgperf-names", serve_lane, store},
                                     {PTHREAD_MUTEX_INITIALIZER, RESOURCE_SYMBOL_TIME}};
    written->resolving = true;
    fair_queue_push(&lane->modules, written->payer, module);
    job_thread_give(&lane->thread, &lane->modules);
    return true;
}

static void take_answers(struct name_store *store, struct written_names *written,
                         struct buffer *out)
{
    if (written->loaded)
        written->lane = LANE_LOADED;
    written->has_answers |= written->answered > 0;
    while (has_questions(store, written))
        vector_push(&written->unasked, written->asked.items[written->answered++]);
    vector_free(&written->asked);
    written->answered = 0;
    if (written->lists.output == store->output && !written->unreadable)
        name_lists_flush(&written->lists, out);
}

/* Takes the module's answers if they are ready, and asks what is left. */
static void advance(struct name_store *store, struct module *module, enum name_wait wait,
                    struct buffer *out)
{
    struct written_names *written = written_names_of(module);
    while (!written->resolving) {
        take_answers(store, written, out);
        if (!written->unasked.count || !ask(store, module, wait))
            return;
    }
}

uint64_t name_store_waiting_since(const struct name_store *store)
{
    uint64_t since = UINT64_MAX;
    vector_for_each(module, &store->in_hand) {
        const struct written_names *written = written_names_of(*module);
        if (written->asked.count)
            since = MIN(since, written->asked_at);
    }
    return since;
}

/* Until when an open question is worth waiting for. */
static uint64_t deadline_of(const struct written_names *written, enum name_wait wait, uint64_t now)
{
    if (wait == WAIT_AT_END)
        return now + TURN;
    if (wait == WAIT_FOR_STREAM)
        return share_must_yield(written->payer, RESOURCE_WAITING_TIME) ? 0 : now + TURN;
    uint64_t room = share_room(written->payer, RESOURCE_WAITING_TIME);
    uint64_t patience = wait == WAIT_FOR_OUTPUT ? 2 * NS_PER_SECOND : 500 * NS_PER_MS;
    return room < NS_PER_MS ? 0 : MIN(written->asked_at + patience, now + MIN(room, TURN));
}

/* Whoever has its turn in that lane is what the others wait for. */
static struct share *holder_of_lane(const struct name_store *store, enum name_lane lane)
{
    vector_for_each(module, &store->in_hand) {
        const struct written_names *written = written_names_of(*module);
        if (written->has_turn && written->lane == lane)
            return written->payer;
    }
    return NULL;
}

/* False if no question is worth waiting for. */
static bool wait_for_a_lane(struct name_store *store, enum name_wait wait)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    vector_for_each(module, &store->in_hand) {
        const struct written_names *written = written_names_of(*module);
        uint64_t deadline = written->asked.count ? deadline_of(written, wait, now) : 0;
        if (deadline <= now)
            continue;
        struct share *holder = holder_of_lane(store, written->lane) ?: written->payer;
        job_thread_wait(&store->lanes[written->lane].thread, deadline);
        share_spend(holder, RESOURCE_WAITING_TIME, clock_now(CLOCK_MONOTONIC) - now);
        return true;
    }
    return false;
}

static void release_answered(struct name_store *store)
{
    size_t kept = 0;
    vector_for_each(module, &store->in_hand) {
        struct written_names *written = written_names_of(*module);
        written->in_hand = written->asked.count || written->unasked.count;
        if (written->in_hand)
            store->in_hand.items[kept++] = *module;
        else
            (*module)->holds--;
    }
    store->in_hand.count = kept;
}

void name_store_flush(struct name_store *store, enum name_wait wait, struct buffer *out)
{
    do {
        vector_for_each(module, &store->in_hand)
            advance(store, *module, wait, out);
    } while (wait_for_a_lane(store, wait));
    vector_for_each(module, &store->in_hand) {
        struct written_names *written = written_names_of(*module);
        /* A task that goes on after its library was overwritten runs the new file's code. */
        if (written->output == store->output && !written->unreadable &&
            module_was_overwritten_before(*module, written->last_sample_time))
            written->unreadable = put_description(store, *module, UNKNOWN_OVERWRITTEN, out);
    }
    release_answered(store);
}

static void put_late(const struct module *module, const u64_vector *offsets, struct buffer *out)
{
    struct names_list_encoder list = {EXTENSION_NAMES, module->file_number};
    vector_for_each(offset, offsets)
        names_list_put_function(&list, &(struct names_function){*offset, 1, UNKNOWN_LATE});
    names_list_flush(&list, out);
}

void name_store_give_up(struct name_store *store, struct buffer *out)
{
    vector_for_each(module, &store->in_hand) {
        const struct written_names *written = written_names_of(*module);
        if (written->lists.output == store->output)
            put_late(*module, &written->asked, out);
        put_late(*module, &written->unasked, out);
    }
}

bool name_store_has_loaded(struct module *module)
{
    const struct written_names *written = written_names_of(module);
    bool is_settled = !written->asked.count && !written->unasked.count;
    return written->lane == LANE_LOADED ||
           (is_settled && (written->unreadable || written->has_answers));
}

void name_store_restart(struct name_store *store)
{
    vector_for_each(module, &store->in_hand)
        vector_free(&written_names_of(*module)->unasked);
    store->output++;
    name_build_ids_clear(&store->build_ids);
}

void name_store_free(struct name_store *store)
{
    name_store_restart(store);
    for (enum name_lane lane = 0; lane < LANE_COUNT; lane++)
        job_thread_finish(&store->lanes[lane].thread);
    vector_for_each(module, &store->in_hand)
        vector_free(&written_names_of(*module)->asked);
    release_answered(store);
    vector_free(&store->in_hand);
}

void name_description_encode(struct buffer *out, const struct module *module,
                             const struct file_description *description)
{
    struct names_file file = {
        .number = module->file_number,
        .reason = (uint8_t)description->why_unread,
        .path = module->facts.path,
        .build_id = description->build_id,
        .size = description->size,
        .modified = description->modified,
        .fingerprint = description->fingerprint,
    };
    for (size_t i = 0; i < description->segment_count; i++) {
        const struct elf_segment *segment = &description->segments[i];
        if (segment->executable && file.segment_count < NAMES_MAX_SEGMENTS)
            file.segments[file.segment_count++] =
                (struct names_segment){segment->offset, segment->address, segment->file_size};
    }
    names_file_encode(out, &file);
}

void name_binding_encode(struct buffer *out, struct mapping_binding binding)
{
    if (binding.file_number || binding.why_not)
        names_mapping_encode(out, &(struct names_mapping){
                                      .pid = binding.pid,
                                      .time = binding.time,
                                      .start = binding.start,
                                      .file_number = binding.file_number,
                                      .reason = (uint8_t)binding.why_not,
                                  });
}
