#include "engine/session/mappings.h"

#include <sys/mman.h>

#include "base/text.h"

static const char kernel_name[] = "[kernel.kallsyms]";

bool mmap_record_is_jit_code(const struct mmap_record *record)
{
    static const char *const prefixes[] = {
        "//anon",    "[heap]",         "[stack", "[anon:",
        "/dev/zero", "/anon_hugepage", "/SYSV",  "/memfd:doublemapper", /* .NET */
    };
    if (!(record->protection & PROT_EXEC))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (text_starts_with(record->path, prefixes[i]))
            return true;
    /* A runtime writes such code through a second mapping. A program is mapped privately. */
    if (text_starts_with(record->path, "/memfd:") && record->flags & MAP_SHARED)
        return true;
    return record->flags & MAP_HUGETLB;
}

static enum module_kind user_mapping_kind(const struct mmap_record *record)
{
    if (!strcmp(record->path, "[vdso]"))
        return MODULE_VDSO;
    return mmap_record_is_jit_code(record) ? MODULE_ANONYMOUS : MODULE_FILE;
}

/* In a pipe, perf's build ids arrive as they are found. */
static void add_new_build_ids(struct mappings *mappings)
{
    while (mappings->build_ids_seen < mappings->features->build_ids.count) {
        const struct build_id_entry *entry =
            &mappings->features->build_ids.items[mappings->build_ids_seen++];
        if (entry->cpu_mode == PERF_RECORD_MISC_KERNEL || entry->cpu_mode == PERF_RECORD_MISC_USER)
            module_table_add_build_id(mappings->modules, entry->path, &entry->id,
                                      entry->cpu_mode == PERF_RECORD_MISC_KERNEL);
    }
}

static struct mapping mapping_of(struct mappings *mappings, const struct module_facts *facts)
{
    add_new_build_ids(mappings);
    return (struct mapping){
        .start = facts->start,
        .end = facts->size > UINT64_MAX - facts->start ? UINT64_MAX : facts->start + facts->size,
        .file_offset = facts->kind == MODULE_VDSO ? 0 : facts->file_offset,
        .module = module_table_get(mappings->modules, facts),
    };
}

struct module *mappings_placeholder(struct mappings *mappings, const char *path)
{
    return module_table_get(mappings->modules, &(struct module_facts){.path = path});
}

static void map_in_kernel(struct mappings *mappings, struct module_facts *facts)
{
    facts->anchor_symbol = text_after_prefix(facts->path, kernel_name);
    facts->kind = MODULE_KERNEL_MODULE;
    if (facts->anchor_symbol || (facts->path[0] != '/' && facts->path[0] != '[')) {
        facts->kind = MODULE_KERNEL;
        facts->path = kernel_name;
        /* A recorder that may not see the kernel's addresses writes zeros. */
        if (!facts->start && !facts->size)
            facts->size = UINT64_MAX;
    }
    struct mapping mapping = mapping_of(mappings, facts);
    task_table_map_kernel(mappings->tasks, &mapping);
}

struct module_facts mapping_facts_of(const struct mmap_record *record, uint64_t time)
{
    return (struct module_facts){
        .path = record->path,
        .major = record->major,
        .minor = record->minor,
        .inode = record->inode,
        .generation = record->generation,
        .build_id = record->build_id,
        .pid = record->pid,
        .time = time,
        .start = record->start,
        .size = record->size,
        .file_offset = record->file_offset,
    };
}

void mappings_foresee(struct mappings *mappings, const struct mmap_record *record)
{
    if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
        return;
    struct module_facts facts = mapping_facts_of(record, 0);
    add_new_build_ids(mappings);
    module_table_foresee(mappings->modules, &facts);
}

void mappings_apply_mmap(struct mappings *mappings, const struct mmap_record *record, uint64_t time)
{
    struct module_facts facts = mapping_facts_of(record, time);
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL) {
        map_in_kernel(mappings, &facts);
    } else if (mode != PERF_RECORD_MISC_GUEST_KERNEL && mode != PERF_RECORD_MISC_GUEST_USER) {
        facts.kind = user_mapping_kind(record);
        facts.mount_namespace =
            task_table_namespaces(mappings->tasks, record->pid, record->tid)->of[NAMESPACE_MNT];
        struct mapping mapping = mapping_of(mappings, &facts);
        mapping.data = !(record->protection & PROT_EXEC);
        mapping.shared = record->flags & MAP_SHARED;
        task_table_map_user(mappings->tasks, record->pid, record->tid, &mapping);
    }
}

void mappings_apply_ksymbol(struct mappings *mappings, const struct ksymbol_record *record,
                            uint64_t time)
{
    struct mapping mapping = {.start = record->address, .end = record->address + record->size};
    if (!(record->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
        mapping = mapping_of(mappings, &(struct module_facts){
                                           .kind = MODULE_KERNEL_SYMBOL,
                                           .path = record->name,
                                           .pid = -1,
                                           .time = time,
                                           .start = record->address,
                                           .size = record->size,
                                       });
    task_table_map_kernel(mappings->tasks, &mapping);
}
