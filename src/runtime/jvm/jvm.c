/* HotSpot, whose frames are read as its samples are unwound. */
#include <errno.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/log.h"
#include "runtime/jvm/java_stack.h"
#include "runtime/runtime.h"

/* Samples that are waiting when a JVM exits lose their names, so the wait grows with its age. */
#define SHORTEST_WAIT (10 * NS_PER_MS)
enum {
    AGE_PER_WAIT = 32
};

struct jvm {
    enum {
        STARTING,
        HAS_LAYOUT,
        RUNNING,
        UNREADABLE,
    } phase;
    uint64_t born_at, tried_at;
    struct java_code java;
};

static struct error *load(struct elf_file *file, const struct exports *exports, void **layout)
{
    struct vm_library library;
    TRY(vm_library_read(&library, file, exports));
    *layout = xmemdup(&library, sizeof(library));
    return NULL;
}

static void refuse(uint32_t version, const char *missing)
{
    static _Atomic uint64_t told; /* a bit for each version */
    uint64_t bit = UINT64_C(1) << version % 64;
    if (atomic_fetch_or(&told, bit) & bit)
        return;
    if (version < VM_OLDEST || version > VM_NEWEST)
        log_warning(
            "Java functions are not shown: the JVM is HotSpot %u, and cgperf reads %d to %d",
            version, VM_OLDEST, VM_NEWEST);
    else
        log_warning("Java functions are not shown: this HotSpot %u does not describe %s", version,
                    missing);
}

static uint64_t longest_wait(const struct jvm *jvm, uint64_t time)
{
    return MAX((MAX(time, jvm->born_at) - jvm->born_at) / AGE_PER_WAIT, SHORTEST_WAIT);
}

/* The library is mapped well before the JVM has filled its tables and generated its code. */
static void try_to_start(struct runtime_instance *instance, uint64_t time)
{
    struct jvm *jvm = instance->state;
    /* A program may map it and never start it. */
    uint64_t pause = jvm->phase == STARTING ? longest_wait(jvm, time) - SHORTEST_WAIT : 0;
    if (jvm->phase >= RUNNING || time <= jvm->tried_at + pause)
        return;
    const struct vm_library *library = instance->layout;
    struct vm_layout *layout = &jvm->java.vm.layout;
    const char *missing;
    jvm->tried_at = clock_now(CLOCK_MONOTONIC);
    if (jvm->phase == STARTING &&
        vm_layout_read(layout, library, &instance->memory, instance->bias, &missing)) {
        bool is_known = !missing && layout->version >= VM_OLDEST && layout->version <= VM_NEWEST;
        jvm->phase = is_known ? HAS_LAYOUT : UNREADABLE;
        if (!is_known)
            refuse(layout->version, missing);
    }
    if (jvm->phase == HAS_LAYOUT &&
        java_code_open(&jvm->java, library->sweeps ? library->sweeps + instance->bias : 0))
        jvm->phase = RUNNING;
}

static struct error *attach(struct runtime_instance *instance)
{
    int failure = instance->memory_failure;
    if (failure == EACCES || failure == EPERM)
        return error_cure(error_errno(failure, "cannot read the JVM's memory"),
                          "That takes root, or CAP_SYS_PTRACE.");
    struct jvm *jvm = instance->state = NEW(struct jvm);
    jvm->java.vm.cpu = cpu_of_host();
    jvm->java.vm.memory = &instance->memory;
    jvm->born_at = clock_now(CLOCK_MONOTONIC);
    return NULL;
}

static void detach(struct runtime_instance *instance)
{
    struct jvm *jvm = instance->state;
    java_code_close(&jvm->java);
    free(jvm);
}

static struct managed_code *find_code(struct runtime_instance *instance, struct frame_store *frames,
                                      const struct address_space *space UNUSED, uint64_t time)
{
    struct jvm *jvm = instance->state;
    try_to_start(instance, time);
    if (jvm->phase != RUNNING)
        return NULL;
    java_code_prepare(&jvm->java, frames, time);
    return &jvm->java.managed;
}

static uint64_t watch(struct runtime_instance *instance)
{
    struct jvm *jvm = instance->state;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    try_to_start(instance, now);
    if (jvm->phase == UNREADABLE || (jvm->phase == RUNNING && !java_code_check(&jvm->java)))
        return UINT64_MAX;
    return longest_wait(jvm, now);
}

const struct runtime jvm_runtime = {
    .name = "jvm",
    .title = "Java",
    .marker = "gHotSpotVMStructs",
    .command = "java",
    .has_deep_stacks = true,
    .load = load,
    .unload = free,
    .attach = attach,
    .detach = detach,
    .find_code = find_code,
    .watch = watch,
};
