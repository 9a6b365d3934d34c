#include "view/flame_frames.h"

static uint32_t add_frame(struct flame_frames *frames, struct flame_frame frame)
{
    struct buffer *key = &frames->key;
    key->size = 0;
    buffer_put_u8(key, frame.kind);
    buffer_put(key, frame.name, strlen(frame.name) + 1);
    buffer_put_text(key, frame.file ?: "");
    uint32_t id = interner_add(&frames->keys, key->data, key->size);
    if (id == frames->list.count)
        vector_push(&frames->list, frame);
    return id;
}

void flame_frames_init(struct flame_frames *frames, enum flame_grouping by, bool comparing)
{
    *frames = (struct flame_frames){.by = by, .comparing = comparing};
    add_frame(frames, (struct flame_frame){FLAME_ROOT, "all"});
    add_frame(frames, (struct flame_frame){FLAME_PRUNED, "[pruned]", NULL,
                                           "Rare stacks, merged to keep the page small."});
}

void flame_frames_free(struct flame_frames *frames)
{
    vector_free(&frames->list);
    interner_free(&frames->keys);
    buffer_free(&frames->key);
}

static enum flame_kind kind_of_code(enum code_kind code, bool named, bool inlined)
{
    if (!named)
        return FLAME_UNKNOWN;
    if (inlined)
        return FLAME_INLINED;
    return code == CODE_KERNEL ? FLAME_KERNEL : code == CODE_JIT ? FLAME_JIT : FLAME_NATIVE;
}

uint32_t flame_frames_of_location(struct flame_frames *frames, const struct profile *profile,
                                  uint32_t location)
{
    const struct profile_function *function = profile_function_at(profile, location);
    const struct profile_dso *dso = &profile->dsos.items[function->dso];
    bool inlined = profile->locations.items[location].inlined;
    const char *file = frames->comparing ? dso->name : dso->path;
    return add_frame(frames, (struct flame_frame){
                                 .kind = kind_of_code(dso->kind, function->name, inlined),
                                 .name = function->label,
                                 /* The name of a JIT's map has a pid in it. */
                                 .file = dso->kind == CODE_JIT ? "[jit]" : file,
                                 .note = function->name ? NULL : function->why_unknown,
                             });
}

const char *flame_group_name(enum flame_grouping by, const struct labels *labels)
{
    const char *command = labels->comm ?: "[unknown]";
    const char *owner = labels->container ?: labels->cgroup ?: command;
    switch (by) {
    case FLAME_BY_CONTAINER:
        return owner;
    case FLAME_BY_POD:
        return labels->pod ?: owner;
    case FLAME_BY_CGROUP:
        return labels->cgroup ?: "[no cgroup]";
    case FLAME_BY_COMM:
        return command;
    default:
        return NULL;
    }
}

static const char *group_note(const char *group, const struct labels *labels)
{
    if (group == labels->container)
        return labels->image ?: labels->pod;
    return group == labels->cgroup ? labels->container : NULL;
}

static void extend_prefix(struct flame_prefix *prefix, struct flame_frames *frames,
                          struct flame_frame frame)
{
    prefix->frames[prefix->count++] = add_frame(frames, frame);
}

struct flame_prefix flame_frames_of_labels(struct flame_frames *frames, const struct labels *labels)
{
    struct flame_prefix prefix = {1, {FLAME_ROOT_FRAME}};
    const char *group = flame_group_name(frames->by, labels);
    if (group)
        extend_prefix(&prefix, frames,
                      (struct flame_frame){FLAME_GROUP, group, NULL, group_note(group, labels)});
    if (labels->state != THREAD_RUNNING)
        extend_prefix(&prefix, frames,
                      (struct flame_frame){FLAME_STATE, thread_state_name(labels->state)});

    bool is_the_group = group && group == labels->comm && group != labels->container;
    if (labels->comm && !is_the_group && (group || !frames->comparing))
        extend_prefix(&prefix, frames, (struct flame_frame){FLAME_COMMAND, labels->comm});
    if (stack_end_is_truncated(labels->stack_end))
        extend_prefix(&prefix, frames,
                      (struct flame_frame){FLAME_TRUNCATED, "[truncated]",
                                           stack_end_describe(labels->stack_end)});
    return prefix;
}
