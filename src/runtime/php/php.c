/* PHP, whose frames a BPF program reads. */
#include "runtime/evaluator.h"
#include "runtime/php/php_names.h"
#include "runtime/php/php_outside.h"
#include "runtime/php/php_versions.h"
#include "runtime/runtime.h"

extern const struct bpf_image php_bpf;

enum {
    /* An evaluator that holds every instruction's code and jumps between them is at least this. */
    SMALLEST_HYBRID_EVALUATOR = 16 << 10,
    INSTRUCTION_REGISTER = ON_ARM64 ? 28 : 15, /* where that one keeps its place */
};

struct php_file {
    struct php_parameters parameters;
    struct evaluator evaluator;
};

struct php_process {
    uint64_t space_id; /* for which the JIT's buffer was last looked for */
    struct managed_code jit;
};

static struct error *load(struct elf_file *file, const struct exports *exports, void **loaded)
{
    struct php_file php = {0};
    TRY(php_find_parameters(file, exports, &php.parameters));
    const struct export *evaluator = exports_find(exports, "execute_ex");
    if (evaluator)
        php.evaluator = evaluator_find(file, evaluator->address);
    *loaded = xmemdup(&php, sizeof(php));
    return NULL;
}

static struct error *attach(struct runtime_instance *instance)
{
    const struct php_file *php = instance->layout;
    struct php_parameters parameters = php->parameters;
    parameters.globals += instance->bias;
    parameters.resume += instance->bias;
    _Static_assert(sizeof(parameters) <= sizeof(instance->parameters), "it has to fit");
    memcpy(instance->parameters, &parameters, sizeof(parameters));
    instance->state = NEW(struct php_process);
    return NULL;
}

static void detach(struct runtime_instance *instance)
{
    free(instance->state);
}

/* The JIT writes into opcache's shared memory. Compiled regular expressions are private. */
static struct managed_code find_jit(const struct address_space *space)
{
    struct managed_code jit = {0};
    for (const struct mapping *each = address_space_next(space, 0); each;
         each = address_space_next(space, each->end)) {
        if (!each->shared || each->data || module_has_file_offsets(each->module))
            continue;
        if (!jit.size)
            jit.start = each->start;
        if (each->start == jit.start + jit.size)
            jit.size = each->end - jit.start;
    }
    return jit;
}

static struct managed_code *find_code(struct runtime_instance *instance,
                                      struct frame_store *frames UNUSED,
                                      const struct address_space *space, uint64_t time UNUSED)
{
    const struct php_file *php = instance->layout;
    struct php_process *process = instance->state;
    process->jit.host.registers.known = 0;
    if (!space || php->evaluator.hot.size < SMALLEST_HYBRID_EVALUATOR)
        return NULL;
    if (space->id != process->space_id) {
        process->space_id = space->id;
        process->jit = find_jit(space);
        process->jit.host.start = instance->bias + php->evaluator.hot.start;
        process->jit.host.size = php->evaluator.hot.size;
    }
    return &process->jit;
}

static bool is_evaluator(const struct runtime_instance *instance, uint64_t address)
{
    const struct php_file *php = instance->layout;
    return evaluator_holds(&php->evaluator, address - instance->bias);
}

/* Only the evaluator's register shows that a line is current. Compiled code does not keep it. */
static void check_leaf(const struct runtime_instance *instance, struct payload_frame *leaf)
{
    const struct php_process *process = instance->state;
    const struct registers *registers = &process->jit.host.registers;
    uint64_t instruction = leaf->stack_address;
    leaf->stack_address = 0;
    if (instruction && (!register_is_known(registers, INSTRUCTION_REGISTER) ||
                        registers->value[INSTRUCTION_REGISTER] != instruction))
        leaf->position = 0;
}

static void name_frame(const struct runtime_instance *instance, const struct payload_frame *frame,
                       struct cursor description, struct frame_store *store, u32_vector *frames)
{
    CLEANUP(php_function_free) struct php_function function = {0};
    uint32_t runtime = frame_store_text(store, instance->runtime->name);
    if (!php_function_read(description, &function)) {
        vector_push(frames, frame_store_frame(store, runtime, 0, 0, 0));
        return;
    }
    uint32_t name = frame_store_text(store, buffer_text(&function.name));
    uint32_t file = frame_store_text(store, buffer_text(&function.file));
    vector_push(frames, frame_store_frame(store, runtime, name, file, frame->position));
}

const struct runtime php_runtime = {
    .name = "php",
    .title = "PHP",
    .command = "php",
    .marker = "zend_execute_ex",
    .follows_forks = true,
    .is_interpreter = true,
    .load = load,
    .unload = free,
    .attach = attach,
    .detach = detach,
    .find_code = find_code,
    .program = &php_bpf,
    .run_outside = php_run_outside,
    .name_frame = name_frame,
    .is_evaluator = is_evaluator,
    .check_leaf = check_leaf,
};
