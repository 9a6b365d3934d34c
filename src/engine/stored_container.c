#include "engine/extensions.h"
#include "format/container_extension.h"

enum extension_outcome stored_container_apply(struct session *session, struct extension extension)
{
    struct container_extension stored;
    enum extension_outcome outcome = container_extension_decode(extension, &stored);
    if (outcome != EXTENSION_APPLIED)
        return outcome;
    struct container *container = &cgroup_table_get(&session->cgroups, stored.cgroup)->container;
    container_clear(container);
    container_set(&container->name, stored.name);
    container_set(&container->id, stored.id);
    container_set(&container->runtime, stored.runtime);
    container_set(&container->image, stored.image);
    container_set(&container->pod, stored.pod);
    container_set(&container->pod_namespace, stored.pod_namespace);
    return EXTENSION_APPLIED;
}
