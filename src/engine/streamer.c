#include "engine/streamer.h"

#include "engine/frames/frame_names.h"
#include "engine/frames/stack_reader.h"
#include "engine/replay.h"

/* Small enough that a batch's text stays in the CPU's cache. */
enum {
    BATCH_SIZE = 256
};

enum verdict {
    VERDICT_PENDING,
    VERDICT_SELECTED,
    VERDICT_LEFT_OUT,
};

struct worker {
    struct stack_reader reader;
    struct frame_names names;
    void *printer_state;
    VECTOR(uint8_t) verdicts; /* by frame */

    /* The item in hand. */
    const struct work_item *item;
    struct labels labels;
    struct buffer label_text;
    struct stream_sample sample;
    VECTOR(struct stream_frame) callchain;
};

struct streamer {
    struct consumer consumer;
    const struct stream_printer *printer;
    struct output *output;
    struct replay *replay;
    VECTOR(struct worker *) workers;
};

static struct streamer *streamer_of(struct consumer *consumer)
{
    return container_of(consumer, struct streamer, consumer);
}

static struct error *begin_recording(struct consumer *consumer, struct replay *replay)
{
    struct streamer *streamer = streamer_of(consumer);
    const struct stream_printer *printer = streamer->printer;
    const struct replay_options *options = &replay->options;
    TRY(error_context(printer->check(printer->settings, options->events), "%s", options->name));
    if (printer->print_header && options->reader)
        TRY(printer->print_header(options->reader, streamer->output));
    streamer->replay = replay;
    for (unsigned i = 0; i < options->request->threads; i++) {
        struct worker *worker = NEW(struct worker);
        worker->names.index = &worker->reader.index;
        worker->names.options = (struct naming_options){
            .demangle = options->request->demangle,
            .source = printer->lines || printer->inlines == STREAM_INLINES_ALL,
            .unwound_source = printer->inlines == STREAM_INLINES_UNWOUND,
        };
        worker->printer_state =
            printer->begin(printer->settings, options->events, options->features);
        vector_push(&streamer->workers, worker);
    }
    return NULL;
}

static void end_recording(struct consumer *consumer)
{
    struct streamer *streamer = streamer_of(consumer);
    vector_for_each(each, &streamer->workers) {
        struct worker *worker = *each;
        streamer->printer->end(worker->printer_state);
        frame_names_free(&worker->names);
        stack_reader_free(&worker->reader);
        vector_free(&worker->verdicts);
        vector_free(&worker->callchain);
        buffer_free(&worker->label_text);
        free(worker);
    }
    vector_free(&streamer->workers);
}

static void set_labels(const struct streamer *streamer, struct worker *worker,
                       const struct work_item *item, const struct stamp *stamp)
{
    const struct work_item *last = worker->item;
    if (!last || last->task != item->task || last->cgroup != item->cgroup) {
        worker->labels = (struct labels){
            .host = streamer->replay->options.features->hostname,
            .comm = item->task->comm,
            .namespaces = item->task->namespaces,
        };
        if (item->cgroup)
            cgroup_fill_labels(item->cgroup, &worker->labels, &worker->label_text);
    }
    worker->item = item;
    worker->labels.pid = stamp->pid;
    worker->labels.tid = stamp->tid;
    worker->labels.cpu = stamp->cpu;
    worker->labels.state = item->state;
    worker->labels.time = stamp->time;
}

static struct stream_frame name_frame(struct worker *worker, uint32_t frame, uint64_t address)
{
    return (struct stream_frame){frame_names_get(&worker->names, frame), address, frame};
}

static struct stream_frame locate_address(const struct stream_sample *sample, uint64_t address)
{
    struct worker *worker = container_of(sample, struct worker, sample);
    const struct task_view *task = worker->item->task;
    uint32_t mode =
        address_space_find(task->user, address) ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL;
    uint32_t frame =
        frame_index_locate(&worker->reader.index, task, sample->sample->stamp.time, address, mode);
    return name_frame(worker, frame, address);
}

static bool is_selected(struct filter *filter, struct worker *worker, struct stream_frame at)
{
    if (likely(!filter_looks_at_frames(filter)))
        return true;
    vector_extend_to(&worker->verdicts, (size_t)at.id + 1);
    uint8_t *verdict = &worker->verdicts.items[at.id];
    if (*verdict == VERDICT_PENDING)
        *verdict = filter_admits_frame(filter, at.frame) ? VERDICT_SELECTED : VERDICT_LEFT_OUT;
    return *verdict == VERDICT_SELECTED;
}

static enum stack_end read_callchain(struct worker *worker, const struct sample *sample)
{
    struct stack_reader *reader = &worker->reader;
    enum stack_end end = stack_reader_read(reader, worker->item, sample);
    size_t depth = reader->frames.count;
    vector_reserve(&worker->callchain, depth);
    for (size_t i = 0; i < depth; i++)
        worker->callchain.items[i] =
            name_frame(worker, reader->frames.items[i], reader->addresses.items[i]);
    worker->sample.callchain = worker->callchain.items;
    worker->sample.depth = depth;
    return end;
}

static bool print_sample(const struct streamer *streamer, struct worker *worker,
                         const struct work_item *item, struct buffer *out)
{
    struct sample sample;
    if (!work_item_decode(item, &sample))
        return false;
    set_labels(streamer, worker, item, &sample.stamp);
    worker->sample = (struct stream_sample){
        .event = item->counted,
        .sample = &sample,
        .labels = &worker->labels,
        .at = name_frame(worker, stack_reader_leaf(&worker->reader, item, &sample), sample.ip),
        .count = merged_sample_count(&streamer->replay->session->merged, &sample),
        .ours = streamer->replay->session->ours,
        .locate = locate_address,
    };
    if (is_selected(streamer->replay->options.filter, worker, worker->sample.at)) {
        worker->labels.stack_end = streamer->printer->stacks
                                       ? read_callchain(worker, &sample)
                                       : stack_reader_stored_end(&worker->reader, item, &sample);
        streamer->printer->print_sample(worker->printer_state, &worker->sample, out);
    }
    worker->sample.sample = NULL;
    return true;
}

static bool print_record(const struct streamer *streamer, struct worker *worker,
                         const struct work_item *item, struct buffer *out)
{
    struct record record = record_at(item->bytes, NULL);
    if (record.type == RECORD_FINISHED_ROUND) {
        streamer->printer->print_record(worker->printer_state,
                                        &(struct stream_record){.record = &record}, out);
        return true;
    }
    struct stamp stamp;
    if (!stamp_decode(item->event, &record, &stamp))
        return false;
    set_labels(streamer, worker, item, &stamp);
    worker->labels.pid = item->task->pid;
    worker->labels.tid = item->task->tid;
    streamer->printer->print_record(
        worker->printer_state,
        &(struct stream_record){item->event, &record, &stamp, &worker->labels}, out);
    return true;
}

/* The first kernel frame will wait for the kernel's names, so the files' are loaded meanwhile. */
static void name_user_frames(const struct streamer *streamer, struct worker *worker,
                             const struct batch *batch)
{
    const struct symbolizer *symbolizer = streamer->replay->session->symbolizer;
    struct stack_reader *reader = &worker->reader;
    vector_for_each(item, &batch->items) {
        struct sample sample;
        if (!symbolizer_is_prefetching(symbolizer))
            return;
        if (record_at(item->bytes, NULL).type != PERF_RECORD_SAMPLE ||
            !work_item_decode(item, &sample))
            continue;
        stack_reader_read(reader, item, &sample);
        vector_for_each(frame, &reader->frames) {
            if ((frame_index_place(&reader->index, *frame)->flags & ADDRESS_KIND_MASK) ==
                FRAME_USER)
                frame_names_get(&worker->names, *frame);
        }
    }
}

static size_t print_batch(struct consumer *consumer, unsigned number, struct batch *batch)
{
    const struct streamer *streamer = streamer_of(consumer);
    struct worker *worker = streamer->workers.items[number];
    /* Only now, since its cache is large and a small file leaves most workers idle. */
    if (!worker->reader.index.session)
        stack_reader_init(&worker->reader, streamer->replay->session);
    if (streamer->printer->stacks)
        name_user_frames(streamer, worker, batch);
    struct buffer text = batch->text; /* a copy, off the cache line that other batches share */
    size_t damaged = 0;
    worker->item = NULL;
    for (size_t i = 0; i < batch->items.count; i++) {
        const struct work_item *item = batch_item_ahead(batch, i);
        bool sample = record_at(item->bytes, NULL).type == PERF_RECORD_SAMPLE;
        damaged += !(sample ? print_sample : print_record)(streamer, worker, item, &text);
    }
    batch->text = text;
    return damaged;
}

static bool write_batch(struct consumer *consumer, struct batch *batch)
{
    struct output *output = streamer_of(consumer)->output;
    output_write(output, batch->text.data, batch->text.size);
    return !output->failure;
}

struct consumer *streamer_new(const struct stream_printer *printer, struct output *output)
{
    static const struct consumer_hooks hooks = {
        .begin = begin_recording,
        .work = print_batch,
        .retire = write_batch,
        .end = end_recording,
    };
    struct streamer *streamer = NEW(struct streamer);
    streamer->consumer = (struct consumer){&hooks, BATCH_SIZE, printer->record_types};
    streamer->printer = printer;
    streamer->output = output;
    return &streamer->consumer;
}

void streamer_free(struct consumer *consumer)
{
    free(streamer_of(consumer));
}
