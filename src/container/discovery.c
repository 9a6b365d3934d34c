#include "container/discovery.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "host/mounts.h"
#include "host/procfs.h"

struct store_place {
    enum store_kind kind;
    const char *path;
};

/* In these tables, "~" is the user's home and "@" the user's folder in /run. */
static const struct store_place system_places[] = {
    {STORE_DOCKER, "/var/lib/docker"},
    {STORE_DOCKER, "/var/snap/docker/common/var-lib-docker"},
    {STORE_CONTAINERD, "/run/containerd"},
    {STORE_CONTAINERD, "/run/k3s/containerd"},
    {STORE_STORAGE, "/run/containers/storage"},
    {STORE_STORAGE, "/var/lib/containers/storage"},
    {STORE_OCI, "/run/runc"},
    {STORE_OCI, "/run/crun"},
    {STORE_LOGS, "/var/log"},
    {0},
};

static const struct store_place user_places[] = {
    {STORE_DOCKER, "~/.local/share/docker"},
    {STORE_STORAGE, "~/.local/share/containers/storage"},
    {STORE_STORAGE, "@/containers"},
    {STORE_OCI, "@/runc"},
    {STORE_OCI, "@/crun"},
    {0},
};

static const struct store_place system_settings[] = {
    {STORE_DOCKER, "/etc/docker/daemon.json"},
    {STORE_CONTAINERD, "/etc/containerd/config.toml"},
    {STORE_STORAGE, "/etc/containers/storage.conf"},
    {STORE_STORAGE, "/usr/share/containers/storage.conf"},
    {STORE_STORAGE, "/etc/crio/crio.conf"},
    {0},
};

static const struct store_place user_settings[] = {
    {STORE_DOCKER, "~/.config/docker/daemon.json"},
    {STORE_STORAGE, "~/.config/containers/storage.conf"},
    {0},
};

static bool is_users(const struct runtime_set *set)
{
    return set->owner != 0 && set->owner != ANY_OWNER;
}

static struct runtime_folder top_of(const struct runtime_set *set, uid_t owner)
{
    return (struct runtime_folder){set->root, "", owner};
}

/* From the host's own file, since cgperf may have another root. NULL if it is not known. */
static char *find_home(const struct runtime_set *set)
{
    struct runtime_folder top = top_of(set, 0);
    CLEANUP(buffer_free) struct buffer text = {0};
    char *rest = runtime_folder_read(&top, "etc/passwd", &text) ? buffer_text(&text) : "";
    for (char *line; (line = text_next_line(&rest));) {
        char *fields[6];
        for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
            fields[i] = strsep(&line, ":");
        if (fields[5] && strtoul(fields[2], NULL, 10) == set->owner)
            return xstrdup(fields[5]);
    }
    return NULL;
}

static char *expand(const struct runtime_set *set, const char *home, const char *path)
{
    const char *in_home = *path == '~' ? path + 1 : text_after_prefix(path, "$HOME");
    if (in_home)
        return home ? xasprintf("%s%s", home, in_home) : NULL;
    return *path == '@' ? xasprintf("/run/user/%u%s", set->owner, path + 1) : xstrdup(path);
}

/* The value of a TOML line `key = "value"`, cut out in place; or NULL. */
static char *toml_value(char *line, const char *key)
{
    const char *after_key = text_after_prefix(line, key);
    if (!after_key || after_key[strspn(after_key, " \t")] != '=')
        return NULL;
    char *value = text_trim(strchr(line, '=') + 1);
    char *end = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    if (!end)
        return NULL;
    *end = '\0';
    return value + 1;
}

static void read_settings(struct runtime_set *set, enum store_kind kind, const char *file,
                          const char *home)
{
    static const char *const storage_keys[] = {"graphroot", "runroot", "root", NULL};
    static const char *const containerd_keys[] = {"state", NULL};
    struct runtime_folder top = top_of(set, set->owner);
    if (kind == STORE_DOCKER) {
        json_auto_t *settings = runtime_folder_read_json(&top, file);
        runtime_set_add(set, kind, json_text(settings, "data-root"));
        runtime_set_add(set, kind, json_text(settings, "graph"));
        return;
    }
    CLEANUP(buffer_free) struct buffer text = {0};
    char *rest = runtime_folder_read(&top, file, &text) ? buffer_text(&text) : "";
    for (char *line; (line = text_next_line(&rest));) {
        const char *const *key = kind == STORE_STORAGE ? storage_keys : containerd_keys;
        const char *value = NULL;
        for (line = text_trim(line); *key && !value; key++)
            value = toml_value(line, *key);
        AUTO_FREE char *path = value ? expand(set, home, value) : NULL;
        runtime_set_add(set, kind, path);
    }
}

void discover_configured(struct runtime_set *set)
{
    AUTO_FREE char *home = is_users(set) ? find_home(set) : NULL;
    for (const struct store_place *file = is_users(set) ? user_settings : system_settings;
         file->path; file++) {
        AUTO_FREE char *path = expand(set, home, file->path);
        if (path)
            read_settings(set, file->kind, path, home);
    }
    for (const struct store_place *place = is_users(set) ? user_places : system_places; place->path;
         place++) {
        AUTO_FREE char *path = expand(set, home, place->path);
        runtime_set_add(set, place->kind, path);
    }
}

/* Adds what stands before the last `marker` in `path`. */
static void add_before(struct runtime_set *set, enum store_kind kind, const char *path,
                       const char *marker)
{
    const char *last = NULL;
    for (const char *at = path; (at = strstr(at, marker)); at++)
        last = at;
    AUTO_FREE char *folder = last ? xstrndup(path, (size_t)(last - path)) : NULL;
    runtime_set_add(set, kind, folder);
}

void discover_from_mounts(struct runtime_set *set, int pid)
{
    CLEANUP(mount_table_free) struct mount_table table = {0};
    error_free(mount_table_read(&table, pid));
    vector_for_each(mount, &table.entries) {
        /* Any user can mount FUSE. */
        if (text_starts_with(mount->type, "fuse"))
            continue;
        if (text_ends_with(mount->point, "/merged")) {
            add_before(set, STORE_DOCKER, mount->point, "/overlay2/");
            add_before(set, STORE_STORAGE, mount->point, "/overlay/");
        }
        add_before(set, STORE_DOCKER, mount->point, "/rootfs/overlayfs/");
        add_before(set, STORE_CONTAINERD, mount->point, "/io.containerd.runtime.v2.task/");
    }
}

static const struct daemon_flag {
    const char *program;
    const char *flag;
    enum store_kind kind;
    enum {
        NAMES_FOLDER,
        NAMES_SETTINGS,
        NAMES_BUNDLE, /* STORE/DRIVER-containers/ID/userdata */
    } meaning;
} daemon_flags[] = {
    {"dockerd", "--data-root", STORE_DOCKER},
    {"dockerd", "--config-file", STORE_DOCKER, NAMES_SETTINGS},
    {"containerd", "--state", STORE_CONTAINERD},
    {"containerd", "--config", STORE_CONTAINERD, NAMES_SETTINGS},
    {"containerd", "-c", STORE_CONTAINERD, NAMES_SETTINGS},
    {"crio", "--root", STORE_STORAGE},
    {"crio", "--runroot", STORE_STORAGE},
    {"conmon", "-b", STORE_STORAGE, NAMES_BUNDLE},
    {"runc", "--root", STORE_OCI},
    {"crun", "--root", STORE_OCI},
};

static void take_flag(struct runtime_set *set, const struct daemon_flag *flag, const char *value)
{
    if (flag->meaning == NAMES_FOLDER) {
        runtime_set_add(set, flag->kind, value);
    } else if (flag->meaning == NAMES_SETTINGS) {
        read_settings(set, flag->kind, value, NULL);
    } else {
        const char *marker = strstr(value, "-containers/");
        AUTO_FREE char *driver = xstrndup(value, marker ? (size_t)(marker - value) : 0);
        add_before(set, flag->kind, driver, "/");
    }
}

static void find_flag(struct runtime_set *set, const struct daemon_flag *flag, struct buffer *words)
{
    const char *word = buffer_text(words), *end = word + words->size;
    for (const char *next; word < end; word = next) {
        next = word + strlen(word) + 1;
        const char *rest = text_after_prefix(word, flag->flag);
        if (rest && *rest == '=')
            take_flag(set, flag, rest + 1);
        else if (rest && !*rest && next < end)
            take_flag(set, flag, next);
    }
}

/* Anybody can call a program "dockerd", and so can root in a container. */
static bool is_owners(const struct runtime_set *set, int pid)
{
    CLEANUP(buffer_free) struct buffer status = {0};
    const char *user =
        procfs_read_file(pid, "status", &status) ? strstr(buffer_text(&status), "\nUid:") : NULL;
    AUTO_FREE char *link = xasprintf("/proc/%d/root", pid);
    struct stat theirs, ours;
    return user && strtoul(user + strlen("\nUid:"), NULL, 10) == set->owner &&
           stat(link, &theirs) == 0 && fstat(set->root, &ours) == 0 &&
           theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

static void discover_from_process(struct runtime_set *set, int pid)
{
    AUTO_FREE char *file = xasprintf("/proc/%d/comm", pid);
    AUTO_FREE char *comm = file_read_value(AT_FDCWD, file);
    CLEANUP(buffer_free) struct buffer words = {0};
    for (size_t i = 0; i < ARRAY_SIZE(daemon_flags); i++) {
        if (!text_equal(comm, daemon_flags[i].program))
            continue;
        if (!words.size && !(is_owners(set, pid) && procfs_read_file(pid, "cmdline", &words)))
            return;
        find_flag(set, &daemon_flags[i], &words);
    }
}

void discover_from_processes(struct runtime_set *set)
{
    CLEANUP(vector_free) int_vector pids = {0};
    procfs_list_processes(&pids);
    vector_for_each(pid, &pids)
        discover_from_process(set, *pid);
}
