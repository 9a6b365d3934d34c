/*
 * Empties the rings, and puts their records in an order in which each cause precedes its effects.
 * For the thread that drains the rings.
 */
#pragma once

#include "base/time_parse.h"
#include "engine/session/order.h"
#include "format/task_event.h"
#include "record/source/sample_source.h"
#include "record/source/stack_relay.h"

/* How far the thread that unwinds is behind, and so what becomes of a sample. */
enum source_reader_pressure {
    PRESSURE_NONE,
    PRESSURE_DROP_STACKS,
    PRESSURE_DROP_SAMPLES,
};

struct arrival {
    size_t offset;
    uint64_t time;
    const struct event *event;
};

/* Code that a process has mapped, by a record that may not have had its turn. */
struct pending_map {
    uint64_t time;
    uint64_t start;
    uint64_t end;
    int32_t pid;
};

struct forerunners {
    struct stack_relay stacks;
    struct sample_bytes stack;
    struct buffer payload;
};

/* What a sample has that the kernel's record of it lacks. Either may be empty. */
struct sample_parts {
    struct sample_bytes stack, payload;
};

/* Set `source` and the order's first two fields, and leave the rest zero. */
struct source_reader {
    struct sample_source *source;
    /* It delivers the kernel's event, but the ids in the record are those of the stored one. */
    struct order order;
    enum source_reader_pressure pressure;
    u64_vector dropped; /* samples so far, for each sampled event */
    struct time_span
        overflow; /* when records may have been lost, or zeros; for the caller to clear */
    uint64_t last_read_time;
    uint64_t rounds;

    /* It is given each description that a runtime's program sends, as soon as that is read. */
    void (*described)(void *context, struct sample_bytes message);
    void *described_context;
    /* For each ring, by CPU: what came ahead of the sample that should be its next record. */
    VECTOR(struct forerunners) forerunners;
    u32_vector socket_waits; /* likewise, by CPU, for the ring of switches */

    struct buffer bytes; /* of `arrivals`, which the order has yet to get */
    struct buffer spare;
    VECTOR(struct arrival) arrivals;
    struct id_map pending_execs;
    VECTOR(struct pending_map) pending_maps;
    struct floods floods;
    VECTOR(struct time_span) gaps; /* in the task records; for the caller to take out */
};

/*
 * Appends a record of the kernel's `event`; a sample without the unused part of its stack copy,
 * and with the payload as its surplus. If `behind`, the whole copy is left out, as
 * STACK_UNWINDER_BEHIND.
 */
void stack_sample_append(struct buffer *out, const struct event *event, const struct record *record,
                         struct sample_parts parts, bool behind);

/* Sets `lost` to what the source and the reader have lost so far, for each stored event. */
void source_reader_count_losses(const struct source_reader *reader, u64_vector *lost);

void source_reader_free(struct source_reader *reader);

/* Delivers all that had arrived before the call. */
void source_reader_pull(struct source_reader *reader);

/* Makes room in the rings. What it reads waits for the next pull. */
void source_reader_read_ahead(struct source_reader *reader, bool tasks_only);

/* Each delivered task event goes through this, once it has been acted on or just before. */
void source_reader_retire(struct source_reader *reader, const struct task_event *event);
/* Whether what is not yet retired, or even read, gives the pid another program, or a flood. */
bool source_reader_will_replace(struct source_reader *reader, int32_t pid);
/* When other code is next mapped there, or may be, by what has been read; else UINT64_MAX. */
uint64_t source_reader_next_change(const struct source_reader *reader,
                                   const struct pending_map *map);
/* Whether a sample was taken there between `map->time`, whose turn is yet to come, and `until`. */
bool source_reader_has_sample_in(const struct source_reader *reader, const struct pending_map *map,
                                 uint64_t until);
/* The records up to that time have been acted on. */
void source_reader_forget(struct source_reader *reader, uint64_t time);

static inline bool pending_map_replaces(const struct pending_map *later,
                                        const struct pending_map *map)
{
    return later->pid == map->pid && later->time > map->time && later->start < map->end &&
           map->start < later->end;
}
