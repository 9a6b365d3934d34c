/* CPython, whose frames a BPF program reads. */
#include "runtime/evaluator.h"
#include "runtime/python/python_code.h"
#include "runtime/python/python_outside.h"
#include "runtime/python/python_versions.h"
#include "runtime/runtime.h"

extern const struct bpf_image python_bpf;

struct python_file {
    struct python_layout layout;
    struct evaluator evaluator;
};

static struct error *load(struct elf_file *file, const struct exports *exports, void **loaded)
{
    struct python_file python = {0};
    TRY(python_find_layout(file, exports, &python.layout));
    const struct export *evaluator = exports_find(exports, "_PyEval_EvalFrameDefault");
    if (evaluator && !python.layout.frame_entry)
        python.evaluator = evaluator_find(file, evaluator->address);
    *loaded = xmemdup(&python, sizeof(python));
    return NULL;
}

static struct error *attach(struct runtime_instance *instance)
{
    const struct python_file *python = instance->layout;
    struct python_layout layout = python->layout;
    layout.interpreters += instance->bias;
    _Static_assert(sizeof(layout) <= sizeof(instance->parameters), "it has to fit");
    memcpy(instance->parameters, &layout, sizeof(layout));
    return NULL;
}

static bool is_evaluator(const struct runtime_instance *instance, uint64_t address)
{
    const struct python_file *python = instance->layout;
    return evaluator_holds(&python->evaluator, address - instance->bias);
}

static void name_frame(const struct runtime_instance *instance, const struct payload_frame *frame,
                       struct cursor description, struct frame_store *store, u32_vector *frames)
{
    const struct python_file *python = instance->layout;
    CLEANUP(python_place_free) struct python_place place = {0};
    uint32_t runtime = frame_store_text(store, instance->runtime->name);
    if (!python_code_locate(description, python->layout.minor, (int32_t)frame->position, &place)) {
        vector_push(frames, frame_store_frame(store, runtime, 0, 0, 0));
        return;
    }
    uint32_t name = frame_store_text(store, buffer_text(&place.name));
    uint32_t file = frame_store_text(store, buffer_text(&place.file));
    /* From 3.13, a frame that only checks what __init__ returns lies under each such call. */
    if (name != file || place.line)
        vector_push(frames, frame_store_frame(store, runtime, name, file, place.line));
}

const struct runtime python_runtime = {
    .name = "python",
    .title = "Python",
    .command = "python",
    .marker = "Py_GetVersion",
    .follows_forks = true,
    .is_interpreter = true,
    .load = load,
    .unload = free,
    .attach = attach,
    .program = &python_bpf,
    .run_outside = python_run_outside,
    .name_frame = name_frame,
    .is_evaluator = is_evaluator,
};
