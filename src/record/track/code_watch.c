#include "record/track/code_watch.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "format/ext/retraction_extension.h"
#include "module/copied_code.h"
#include "module/module_name.h"

struct look {
    struct told_code *code;
    struct batch_builder *builder;
    int32_t tid;
    bool reads_memory;
    VECTOR(struct pending_map) pending;
};

/* /proc and the records can differ in the inode on an overlay, and in the path after a rename. */
static bool is_same_code(const struct told_range *told, const struct told_range *seen)
{
    return seen->inode && told->base == seen->base &&
           (told->inode == seen->inode || told->path_hash == seen->path_hash);
}

static struct mmap_record part_of(struct mmap_record map, struct code_range range)
{
    map.file_offset += range.start - map.start;
    map.start = range.start;
    map.size = range.end - range.start;
    return map;
}

/* What the recording has at the start of `*range`, which is cut to where that ends. */
static struct told_range told_at(const struct told_code *code, struct code_range *range)
{
    size_t at = told_code_locate(code, range->start);
    if (at == code->ranges.count)
        return (struct told_range){0};
    struct told_range told = code->ranges.items[at];
    bool covers = told.range.start <= range->start;
    range->end = MIN(range->end, covers ? told.range.end : told.range.start);
    return covers ? told : (struct told_range){0};
}

static void tell(const struct look *look, struct mmap_record map, struct told_range state)
{
    told_code_tell(look->code, look->builder, map);
    told_code_put(look->code, state);
}

/* It came at some time since the last look, and what that look found may have been a visit. */
static void tell_arrival(const struct look *look, const struct told_range *told,
                         struct told_range seen)
{
    struct told_code *code = look->code;
    bool restless = told->state == TOLD_ARRIVING || told->state == TOLD_MOVED;
    seen.since = told->inode ? told->since : code->agreed_at;
    seen.state = restless ? TOLD_RESTLESS : TOLD_ARRIVING;
    seen.inode = seen.inode ?: UINT64_MAX;
    struct time_span span = {restless ? seen.since : MAX(seen.since, code->agreed_at),
                             look->builder->time};
    retraction_extension_encode(
        &look->builder->records,
        &(struct retraction_extension){code->pid, seen.range.start, seen.range.end, span});
    tell(look, placeholder_record(PLACEHOLDER_CHANGING, seen.range), seen);
    code->looks_owed = MAX(code->looks_owed, 1U);
}

static void compare_part(const struct look *look, const struct mmap_record *map, bool is_copy,
                         struct told_range told)
{
    struct told_range seen = told_range_of(map, told.since);
    bool same = is_same_code(&told, &seen) || (told.inode == UINT64_MAX && !seen.inode);
    if (told.state == TOLD_RESTLESS || (!seen.inode && (!told.inode || told.state == TOLD_COPIED)))
        return;
    if (same && told.state == TOLD_ARRIVING) {
        seen.state = TOLD_MOVED;
        tell(look, *map, seen);
    } else if (is_copy && !told.inode) {
        seen.state = TOLD_COPIED;
        seen.since = look->builder->time;
        tell(look, *map, seen);
    } else if (!same) {
        tell_arrival(look, &told, seen);
    }
}

static void compare(const struct look *look, const struct mmap_record *map, bool is_copy)
{
    uint64_t end = map->start + map->size;
    for (struct code_range part = {map->start, end}; part.start < end;
         part = (struct code_range){part.end, end}) {
        struct told_range told = told_at(look->code, &part);
        struct mmap_record seen = part_of(*map, part);
        compare_part(look, &seen, is_copy, told);
    }
}

/* A program's data follows its code, and is left where it was. So `next` leads to the file. */
static void compare_anonymous(const struct look *look, const struct procfs_mapping *memory,
                              const struct procfs_mapping *next)
{
    struct mmap_record map = mmap_record_from_proc(memory);
    struct procfs_mapping original;
    if (!next || !look->reads_memory || !copied_code_find(look->tid, memory, next, &original)) {
        compare(look, &map, false);
        return;
    }
    struct mmap_record parts[] = {
        part_of(map, (struct code_range){memory->start, original.start}),
        mmap_record_from_proc(&original),
        part_of(map, (struct code_range){original.end, memory->end}),
    };
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        compare(look, &parts[i], i == 1);
}

static bool is_pending(const struct look *look, const struct procfs_mapping *mapping)
{
    const struct pending_map seen = {0, mapping->start, mapping->end, look->code->pid};
    vector_for_each(later, &look->pending) {
        if (pending_map_replaces(later, &seen))
            return true;
    }
    return false;
}

static void compare_all(const struct look *look, const struct procfs_mapping *mappings,
                        size_t count)
{
    const struct procfs_mapping *next_file = NULL;
    for (size_t i = count; i--;) {
        struct mmap_record map = mmap_record_from_proc(&mappings[i]);
        bool anonymous = mmap_record_may_be_copy(&map);
        if (map.protection & PROT_EXEC && !is_pending(look, &mappings[i])) {
            if (anonymous)
                compare_anonymous(look, &mappings[i], next_file);
            else if (map.inode)
                compare(look, &map, false);
        }
        if (map.inode && !anonymous)
            next_file = &mappings[i];
    }
}

void code_watch_look(const struct task_describer *describer, const struct known_thread *thread)
{
    struct look look = {&thread->process->code, describer->builder, thread->tid,
                        !describer->plan->options->no_runtime_frames};
    CLEANUP(buffer_free) struct buffer text = {0};
    CLEANUP(vector_free) VECTOR(struct procfs_mapping) mappings = {0};
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (!describer->blind && procfs_read_file(thread->tid, "maps", &text)) {
        char *rest = buffer_text(&text);
        for (struct procfs_mapping mapping; procfs_next_mapping(&rest, &mapping);)
            vector_push(&mappings, mapping);
    }
    told_code_note_look(look.code, mappings.count);
    if (!mappings.count || source_reader_will_replace(describer->reader, look.code->pid) ||
        describer->reader->gaps.count)
        return;

    const struct pending_map all = {look.builder->time, 0, UINT64_MAX, look.code->pid};
    vector_for_each(later, &describer->reader->pending_maps) {
        if (pending_map_replaces(later, &all))
            vector_push(&look.pending, *later);
    }
    compare_all(&look, mappings.items, mappings.count);
    vector_free(&look.pending);
    look.code->agreed_at = now;
    batch_add_made(look.builder);
}

static bool is_mapped_now(const struct mmap_record *map)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!procfs_read_file(map->tid, "maps", &text))
        return false;
    const struct told_range told = told_range_of(map, 0);
    char *rest = buffer_text(&text);
    for (struct procfs_mapping mapping; procfs_next_mapping(&rest, &mapping);) {
        struct mmap_record line = mmap_record_from_proc(&mapping);
        struct told_range seen = told_range_of(&line, 0);
        if (is_same_code(&told, &seen))
            return true;
    }
    return false;
}

bool code_watch_mapping_lasted(struct source_reader *reader, const struct mmap_record *map,
                               struct time_span span)
{
    struct pending_map place = {span.since, map->start, map->start + map->size, map->pid};
    bool is_there = is_mapped_now(map);
    bool other_program = source_reader_will_replace(reader, map->pid);
    uint64_t replaced_at = source_reader_next_change(reader, &place);
    if (is_there && !other_program && replaced_at == UINT64_MAX)
        return true;
    place.time = span.until;
    return replaced_at > span.until && source_reader_has_sample_in(reader, &place, replaced_at);
}
