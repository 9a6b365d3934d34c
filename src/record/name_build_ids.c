#include "record/name_build_ids.h"

#include <linux/perf_event.h>

#include "module/module_name.h"

enum {
    MAX_PATHS = 16384
};

void name_build_ids_add(struct name_build_ids *list, const struct module *module,
                        const struct build_id *id)
{
    const struct module_facts *facts = &module->facts;
    bool kernel = facts->kind == MODULE_KERNEL;
    /* Given the vdso's id, perf would look for it only in its cache. */
    if (!kernel && (facts->kind != MODULE_FILE || path_is_runtime_copy(facts->path)))
        return;

    size_t length = strlen(facts->path);
    uint32_t index = interner_find(&list->paths, facts->path, length);
    if (index != INTERNER_ABSENT) {
        struct build_id *listed = &list->entries.items[index].id;
        if (!build_id_matches(listed, id))
            *listed = (struct build_id){0};
    } else if (list->entries.count < MAX_PATHS) {
        index = interner_add(&list->paths, facts->path, length);
        vector_push(&list->entries,
                    (struct build_id_entry){
                        .path = interner_key(&list->paths, index),
                        .id = *id,
                        .pid = -1,
                        .cpu_mode = kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                    });
    }
}

void name_build_ids_publish(const struct name_build_ids *list, struct features *features)
{
    features->build_ids.count = 0;
    vector_for_each(entry, &list->entries)
        if (entry->id.size && entry->id.size <= BUILD_ID_PERF_SIZE)
            vector_push(&features->build_ids, *entry);
}

void name_build_ids_clear(struct name_build_ids *list)
{
    interner_free(&list->paths);
    vector_free(&list->entries);
}
