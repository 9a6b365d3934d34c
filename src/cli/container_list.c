#include "cli/container_list.h"

#include <unistd.h>

#include "base/escape.h"
#include "base/log.h"
#include "container/catalog.h"
#include "view/table.h"

static void put_member(struct buffer *out, const char *separator, const char *key, const char *text)
{
    buffer_printf(out, "%s\"%s\": ", separator, key);
    escape_json(out, text);
}

static void print_json(const running_containers *running, struct buffer *out)
{
    buffer_put_text(out, "{\"containers\": [");
    for (size_t i = 0; i < running->count; i++) {
        const struct container *container = &running->items[i].container;
        AUTO_FREE char *pod = container_pod_label(container);
        put_member(out, i ? ",\n  {" : "\n  {", "container", container->name);
        put_member(out, ", ", "id", container->id);
        put_member(out, ", ", "runtime", container->runtime);
        put_member(out, ", ", "image", container->image);
        put_member(out, ", ", "pod", pod);
        put_member(out, ", ", "cgroup", running->items[i].cgroup);
        buffer_put_char(out, '}');
    }
    buffer_put_text(out, "]}\n");
}

static void print_table(const running_containers *running, struct output *output)
{
    static const char *const titles[] = {"Container", "Id", "Runtime", "Image", "Pod", "Cgroup"};
    CLEANUP(table_free) struct table table = {0};
    for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
        table_add_column(&table, titles[i], TABLE_LEFT);
    for (size_t i = 0; i < running->count; i++) {
        const struct container *container = &running->items[i].container;
        AUTO_FREE char *pod = container_pod_label(container);
        AUTO_FREE char *id = container->id ? xstrdup(container->id) : NULL;
        if (id && is_container_id(id))
            id[CONTAINER_SHORT_ID_LENGTH] = '\0';
        const char *cells[] = {container->name,  id,  container->runtime,
                               container->image, pod, running->items[i].cgroup};
        for (size_t k = 0; k < ARRAY_SIZE(cells); k++)
            table_add_text(&table, cells[k] ? cells[k] : "-");
    }
    table_print(&table, output);
}

struct error *container_list_print(const char *host_root, const text_vector *runtime_directories,
                                   bool json, struct output *output)
{
    AUTO(container_catalog) *catalog = NULL;
    TRY(container_catalog_open(host_root, runtime_directories, &catalog));
    CLEANUP(running_containers_free) running_containers running = {0};
    TRY(container_catalog_list(catalog, &running));

    CLEANUP(vector_free) running_containers shown = {0};
    vector_for_each(entry, &running)
        if (!container_is_service(&entry->container))
            vector_push(&shown, *entry);
    if (json)
        print_json(&shown, &output->buffer);
    else if (shown.count)
        print_table(&shown, output);
    else
        log_note("no container is running");
    if (shown.count && geteuid() != 0)
        log_note("only root can read the names of other users' containers");
    return NULL;
}
