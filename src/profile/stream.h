/* Samples and other records, one by one and in time order, for a printer to turn into text. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "profile/frame.h"
#include "profile/labels.h"

struct event;
struct event_list;
struct features;
struct output;
struct reader;
struct record;
struct sample;
struct stamp;

struct stream_frame {
    const struct frame *frame;
    uint64_t address;
    uint32_t id; /* small, and the same for the same frame as long as the printer's state lasts */
};

struct stream_sample {
    const struct event *event;
    const struct sample *sample;
    const struct labels *labels;
    struct stream_frame at; /* the sample's own ip */
    /* The callchain as recorded or unwound, leaf first. Empty unless stacks were asked for. */
    const struct stream_frame *callchain;
    size_t depth;
    uint64_t count; /* how many samples it stands for */
    bool ours;      /* cgperf recorded it */
    /* Names any other address, as the sample's task saw it. */
    struct stream_frame (*locate)(const struct stream_sample *sample, uint64_t address);
};

/* Among a printer's record types, this bit stands for FINISHED_ROUND. */
enum {
    STREAM_ROUNDS_BIT = 0
};

/* The end of a round has the record alone. */
struct stream_record {
    const struct event *event;
    const struct record *record;
    const struct stamp *stamp;
    const struct labels *labels; /* of the task that the record is about */
};

enum stream_inlines {
    STREAM_INLINES_NONE,
    STREAM_INLINES_UNWOUND, /* only in stacks that were stored raw, as perf has it */
    STREAM_INLINES_ALL,
};

/* Each thread prints with a state of its own, made anew for each recording. */
struct stream_printer {
    void *settings;
    bool stacks;
    bool lines;
    enum stream_inlines inlines;
    uint32_t record_types; /* a bit for each PERF_RECORD_ type to print besides samples */

    /* These two come before anything of a recording is printed. The first may be NULL. */
    struct error *(*print_header)(struct reader *reader, struct output *output);
    struct error *(*check)(void *settings, const struct event_list *events);
    void *(*begin)(void *settings, const struct event_list *events,
                   const struct features *features);
    void (*print_sample)(void *state, const struct stream_sample *sample, struct buffer *out);
    void (*print_record)(void *state, const struct stream_record *record, struct buffer *out);
    void (*end)(void *state);
};
