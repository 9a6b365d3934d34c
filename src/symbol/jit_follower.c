#include "symbol/jit_follower.h"

#include <unistd.h>

#include "base/clock.h"

enum {
    CHUNK_SIZE = 256 << 10,
    STDIO_BLOCK_SIZE = 4096,
};

static const uint64_t pause_length = NS_PER_SECOND;

/* Over the life of the process. A jitdump file also holds the code itself. */
static const uint64_t byte_limits[JIT_SOURCE_COUNT] = {
    [JIT_SOURCE_JITDUMP] = UINT64_C(2) << 30,
    [JIT_SOURCE_PERF_MAP] = UINT64_C(256) << 20,
};

struct reading {
    struct jit_follower *follower;
    const struct jit_poll *poll;
    uint64_t now;
};

/* A late writer's lines may be of any time since it wrote before. */
static uint64_t earliest_untimed(const struct jit_follower *follower)
{
    if (!follower->last.order)
        return 0;
    return follower->writes_late ? follower->before_pause : follower->polled;
}

static bool add_claim(struct reading *reading, const struct jit_function *function, uint64_t time)
{
    struct jit_follower *follower = reading->follower;
    bool timed = time && time >= follower->started && time <= reading->now;
    uint64_t earliest = follower->batch.count ? 0 : earliest_untimed(follower);
    follower->last = (struct jit_claim){
        .function = *function,
        .earliest = MAX(follower->last.earliest, timed ? time : earliest),
        .latest = MAX(follower->last.latest, timed ? time : reading->now),
        .order = follower->last.order + 1,
    };
    struct jit_claim *claim = jit_code_add(&follower->code, &follower->last);
    follower->last.function.name = NULL;
    if (claim)
        vector_push(&follower->batch, claim);
    return claim != NULL;
}

/* From here on, any address may be reused unseen. */
static void stop(struct reading *reading, enum jit_problem problem)
{
    struct jit_follower *follower = reading->follower;
    if (follower->stopped)
        return;
    follower->stopped = true;
    follower->problem = problem;
    if (follower->last.order)
        add_claim(reading, &(struct jit_function){.size = UINT64_MAX}, 0);
}

static void add_function(struct reading *reading, const struct jit_function *function,
                         uint64_t time)
{
    if (reading->follower->stopped)
        return;
    if (jit_code_memory(&reading->follower->code) > reading->poll->memory_limit ||
        !add_claim(reading, function, time))
        stop(reading, JIT_PROBLEM_TOO_LARGE);
}

static void visit_line(void *reading, const struct jit_function *function)
{
    add_function(reading, function, 0);
}

static void visit_entry(void *context, const struct jitdump_entry *entry)
{
    struct reading *reading = context;
    struct jit_function function = entry->function;
    if (!function.name) {
        const struct jit_function *moved = jit_evidence_function(
            jit_code_weigh(&reading->follower->code, entry->moved_from, UINT64_MAX));
        if (moved && moved->start == entry->moved_from) {
            function.name = moved->name;
            add_function(reading, &(struct jit_function){moved->start, moved->size}, entry->time);
        }
    } else if (!*function.name) {
        function.name = NULL;
    }
    add_function(reading, &function, entry->time);
}

/* Returns how far to step, or 0 if the rest has yet to be written. */
static uint64_t parse_chunk(struct reading *reading, const char *bytes, size_t size, bool at_end)
{
    struct jit_follower *follower = reading->follower;
    if (follower->source == JIT_SOURCE_JITDUMP) {
        uint64_t step = jitdump_parse(&follower->parser, bytes, size, visit_entry, reading);
        if (follower->parser.damaged)
            stop(reading, JIT_PROBLEM_DAMAGED);
        return step;
    }
    size_t step = perf_map_parse(bytes, size, false, visit_line, reading);
    if (!step && !at_end)
        return perf_map_parse(bytes, size, true, visit_line, reading);
    /* A buffered writer stops in mid-line, but then at the end of a block. */
    if (!step && reading->poll->last && reading->poll->view.size % STDIO_BLOCK_SIZE)
        perf_map_parse(bytes, size, true, visit_line, reading);
    return step;
}

static uint64_t read_from(struct reading *reading, uint64_t offset)
{
    const struct jit_file_view *view = &reading->poll->view;
    AUTO_FREE char *chunk = xmalloc(CHUNK_SIZE);
    while (offset < view->size && !reading->follower->stopped) {
        size_t wanted = MIN(view->size - offset, (uint64_t)CHUNK_SIZE);
        ssize_t size = pread(view->descriptor, chunk, wanted, (off_t)offset);
        if (size < 0)
            stop(reading, JIT_PROBLEM_UNREADABLE);
        uint64_t step = size > 0 ? parse_chunk(reading, chunk, (size_t)size, size < CHUNK_SIZE) : 0;
        if (!step)
            break;
        offset += step;
    }
    return offset;
}

static void read_news(struct reading *reading)
{
    struct jit_follower *follower = reading->follower;
    const struct jit_file_view *view = &reading->poll->view;
    if (!jit_file_mark_holds(view->descriptor, follower->mark)) {
        /* Written anew, as by `jcmd Compiler.perfmap`. */
        follower->writes_late |= follower->last.order > 0;
        follower->mark.offset = follower->skip = 0;
        follower->parser.started = false;
    }
    uint64_t offset = MAX(follower->mark.offset + follower->skip, view->start);
    if (offset >= view->size)
        return;
    if (follower->bytes_read + (view->size - offset) > byte_limits[follower->source]) {
        stop(reading, JIT_PROBLEM_TOO_LARGE);
        return;
    }
    uint64_t end = read_from(reading, offset);
    follower->bytes_read += end - offset;
    follower->mark = jit_file_mark_at(view->descriptor, MIN(end, view->size));
    follower->skip = end - follower->mark.offset;
}

void jit_follower_poll(struct jit_follower *follower, const struct jit_poll *poll)
{
    AUTO_CLOSE int descriptor = poll->view.descriptor;
    struct reading reading = {follower, poll, clock_now(CLOCK_MONOTONIC)};
    vector_free(&follower->batch);
    follower->earliest_of_older = follower->last.earliest;
    if (!follower->stopped) {
        follower->problem = poll->view.problem;
        if (descriptor >= 0)
            read_news(&reading);
    }
    if (follower->batch.count)
        follower->before_batch = follower->polled;
    else if (poll->time > follower->last.latest + pause_length)
        follower->before_pause = follower->before_batch;
    follower->polled = poll->time;
}

void jit_follower_found_late(struct jit_follower *follower)
{
    follower->writes_late = true;
    follower->last.earliest =
        MIN(follower->last.earliest, MAX(follower->before_pause, follower->earliest_of_older));
    vector_for_each(claim, &follower->batch)
        (*claim)->earliest = follower->last.earliest;
}

void jit_follower_free(struct jit_follower *follower)
{
    jit_code_free(&follower->code);
    vector_free(&follower->batch);
}
