/* Ruby, whose frames a BPF program reads. */
#include "runtime/ruby/file.h"
#include "runtime/ruby/lines.h"
#include "runtime/runtime.h"

_Static_assert(sizeof(struct ruby_parameters) <= RUNTIME_PARAMETER_WORDS * sizeof(uint64_t), "");

extern const struct bpf_image ruby_bpf;

static struct error *load(struct elf_file *file, const struct exports *exports, void **layout)
{
    struct ruby_file ruby;
    TRY(ruby_file_read(file, exports, &ruby));
    *layout = xmemdup(&ruby, sizeof(ruby));
    return NULL;
}

static void unload(void *layout)
{
    free(((struct ruby_file *)layout)->constants);
    free(layout);
}

static struct error *attach(struct runtime_instance *instance)
{
    struct ruby_parameters parameters = ((const struct ruby_file *)instance->layout)->parameters;
    parameters.bias = instance->bias;
    memcpy(instance->parameters, &parameters, sizeof(parameters));
    return NULL;
}

static struct cursor take_text(const struct ruby_file *ruby, struct cursor *description)
{
    uint64_t constant = description_number(description);
    struct cursor bytes = description_part(description);
    if (!constant)
        return bytes;
    struct cursor constants = cursor_over(ruby->constants, ruby->parameters.constants_size);
    cursor_take(&constants, (uint32_t)constant);
    return cursor_split(&constants, constant >> 32);
}

static void put_part(struct buffer *text, struct cursor part)
{
    buffer_put(text, part.at, cursor_left(&part));
}

/* As Ruby's backtraces have it: "rescue in block (2 levels) in ". */
static void put_surroundings(struct buffer *name, uint64_t block_levels, uint64_t code_type)
{
    if (code_type == RUBY_CODE_RESCUE)
        buffer_put_text(name, "rescue in ");
    else if (code_type == RUBY_CODE_ENSURE)
        buffer_put_text(name, "ensure in ");
    if (block_levels == 1)
        buffer_put_text(name, "block in ");
    else if (block_levels)
        buffer_printf(name, "block (%llu levels) in ", (unsigned long long)block_levels);
}

static void name_frame(const struct runtime_instance *instance, const struct payload_frame *frame,
                       struct cursor description, struct frame_store *store, u32_vector *frames)
{
    CLEANUP(buffer_free) struct buffer name = {0}, path = {0};
    uint32_t line = 0;
    bool is_singleton = description_number(&description);
    struct cursor owner = take_text(instance->layout, &description);
    struct cursor function = take_text(instance->layout, &description);
    if (cursor_left(&description)) {
        uint64_t block_levels = description_number(&description);
        put_surroundings(&name, block_levels, description_number(&description));
        put_part(&path, take_text(instance->layout, &description));
        line = ruby_line_at(&description, frame->position);
    }
    /* Inside a module without a name, a class's begins with that one's address. */
    if (cursor_left(&owner) && *owner.at != '#') {
        put_part(&name, owner);
        buffer_put_char(&name, is_singleton ? '.' : '#');
    }
    put_part(&name, function);
    if (description.failed)
        name.size = path.size = line = 0;
    vector_push(frames, frame_store_frame(store, frame_store_text(store, instance->runtime->name),
                                          frame_store_text(store, buffer_text(&name)),
                                          frame_store_text(store, buffer_text(&path)), line));
}

const struct runtime ruby_runtime = {
    .name = "ruby",
    .title = "Ruby",
    .command = "ruby",
    .marker = "ruby_run_node",
    .follows_forks = true,
    .compiles = true,
    .has_bare_frames = true,
    .is_interpreter = true,
    .load = load,
    .unload = unload,
    .attach = attach,
    .program = &ruby_bpf,
    .name_frame = name_frame,
};
