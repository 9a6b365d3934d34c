#include "container/kubelet_logs.h"

#include "base/text.h"

enum {
    MIN_ID_PREFIX = 8 /* the kubelet cuts long names, and the id with them */
};

/* Cuts "A_B_C" into its parts, in place. */
static bool split_in_three(char *name, char *parts[3])
{
    parts[0] = strsep(&name, "_");
    parts[1] = strsep(&name, "_");
    parts[2] = name;
    return name != NULL;
}

/* POD_NAMESPACE_CONTAINER-ID.log */
static bool take_container_link(const char *link, struct container *container)
{
    const char *dash = strrchr(link, '-');
    size_t id_length = dash ? strcspn(dash + 1, ".") : 0;
    if (id_length < MIN_ID_PREFIX || strncmp(dash + 1, container->id, id_length) != 0)
        return false;
    AUTO_FREE char *names = xstrndup(link, (size_t)(dash - link));
    char *parts[3];
    if (!split_in_three(names, parts))
        return false;
    container_set(&container->pod, parts[0]);
    container_set(&container->pod_namespace, parts[1]);
    container_set(&container->name, parts[2]);
    return true;
}

/* NAMESPACE_POD_UID */
static bool take_pod_folder(const char *folder, struct container *container)
{
    if (!text_ends_with(folder, container->pod))
        return false;
    AUTO_FREE char *names = xstrdup(folder);
    char *parts[3];
    if (!split_in_three(names, parts) || strcmp(parts[2], container->pod) != 0)
        return false;
    container_set(&container->pod_namespace, parts[0]);
    container_set(&container->pod, parts[1]);
    return true;
}

static bool take_any(const struct runtime_folder *logs, const char *folder,
                     bool (*take)(const char *name, struct container *container),
                     struct container *container)
{
    CLEANUP(name_list_free) struct name_list list = {0};
    runtime_folder_list(logs, folder, &list);
    vector_for_each(name, &list.names)
        if (take(*name, container))
            return true;
    return false;
}

bool kubelet_logs_find_container(const struct runtime_folder *logs, struct container *container)
{
    return container->id && take_any(logs, "containers", take_container_link, container);
}

bool kubelet_logs_find_pod(const struct runtime_folder *logs, struct container *container)
{
    return container->pod && take_any(logs, "pods", take_pod_folder, container);
}
