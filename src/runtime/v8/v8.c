/* V8, as node has it, whose frames a BPF program reads. */
#include "runtime/v8/v8_frames.h"
#include "runtime/v8/v8_layout.h"
#include "runtime/v8/v8_outside.h"

extern const struct bpf_image v8_bpf;

static struct error *load(struct elf_file *file, const struct exports *exports, void **loaded)
{
    struct v8_layout layout;
    TRY(v8_layout_read(file, exports, &layout));
    *loaded = xmemdup(&layout, sizeof(layout));
    return NULL;
}

static struct error *attach(struct runtime_instance *instance)
{
    const struct v8_layout *layout = instance->layout;
    struct v8_parameters parameters = layout->parameters;
    parameters.text_start += instance->bias;
    parameters.builtins_start += instance->bias;
    memcpy(instance->parameters, &parameters, sizeof(parameters));

    /* The rest of the file collects garbage, compresses and so on, which users want to see. */
    instance->interpreter_offset = layout->builtins_offset;
    instance->interpreter_size = parameters.builtins_size;
    struct v8_scripts scripts = {instance->descriptions, &instance->memory};
    instance->state = xmemdup(&scripts, sizeof(scripts));
    return NULL;
}

static void detach(struct runtime_instance *instance)
{
    v8_scripts_free(instance->state);
    free(instance->state);
}

static void name_frame(const struct runtime_instance *instance, const struct payload_frame *frame,
                       UNUSED struct cursor description, struct frame_store *store,
                       u32_vector *frames)
{
    const struct v8_layout *layout = instance->layout;
    v8_frames_name(instance->state, &layout->encoding, frame, store, frames);
}

const struct runtime v8_runtime = {
    .name = "v8",
    .title = "JavaScript",
    .command = "node",
    .marker = "v8dbg_HeapObjectTag",
    .follows_forks = true,
    .is_interpreter = true,
    .load = load,
    .unload = free,
    .attach = attach,
    .detach = detach,
    .program = &v8_bpf,
    .run_outside = v8_run_outside,
    .keeps_frame_pointers = true,
    .name_frame = name_frame,
};
