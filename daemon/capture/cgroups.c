#include "daemon/capture/cgroups.h"

#include <libgen.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "common/buffer.h"

static bool is_cgroup(const char *path, struct stat *folder)
{
    struct statfs filesystem;
    return !stat(path, folder) && S_ISDIR(folder->st_mode) && !statfs(path, &filesystem) &&
           filesystem.f_type == CGROUP2_SUPER_MAGIC;
}

/* Moves the last name of `*path` to `names`. */
static void climb(char **path, struct buffer *names, struct chosen_cgroup *chosen)
{
    scoped(memory) char *for_name = xstrdup(*path);
    scoped(memory) char *for_parent = take(path);
    const char *name = basename(for_name);
    if (strcmp(name, ".") != 0) {
        buffer_string(names, name);
        chosen->depth++;
    }
    *path = xstrdup(dirname(for_parent));
}

static struct error *choose(const char *given, struct buffer *names, struct chosen_cgroup *chosen)
{
    *chosen = (struct chosen_cgroup){.names_at = (u32)names->count};
    scoped(memory) char *existing = xstrdup(given);
    scoped(memory) char *path = NULL;
    while (*given && !(path = realpath(existing, NULL)) && errno == ENOENT && !strstr(existing, "/..") &&
           strcmp(existing, ".") != 0)
        climb(&existing, names, chosen);
    if (!path && errno == ENOENT && strstr(existing, "/.."))
        return error_new("%s does not exist, so its `..` means nothing yet; write the path without", given);
    struct stat folder, parent;
    if (!path || !is_cgroup(path, &folder))
        return error_new("%s is not a cgroup v2 directory; `findmnt -t cgroup2` shows where they are", given);
    for (;; folder = parent) {
        scoped(memory) char *above = xasprintf("%s/..", path);
        if (!is_cgroup(above, &parent) || parent.st_ino == folder.st_ino)
            break;
        climb(&path, names, chosen);
    }
    chosen->mount_point = folder.st_ino;
    buffer_string(names, "");
    return NULL;
}

/* systemd's own hierarchy has every unit. Without systemd, a container runtime uses those of the controllers. */
static s32 find_v1_hierarchy(void)
{
    static const char *const preferred[] = {"name=systemd", "pids", "cpu", "cpuacct", "memory"};
    scoped(file) FILE *file = fopen("/proc/self/cgroup", "re");
    scoped(memory) char *line = NULL;
    size_t best = COUNT_OF(preferred), capacity = 0;
    s32 hierarchy = 0;
    /* `ID:CONTROLLER,CONTROLLER:PATH` */
    while (file && getline(&line, &capacity, file) > 0) {
        char *rest = line, *id = strsep(&rest, ":"), *controllers = strsep(&rest, ":");
        for (const char *controller; (controller = strsep(&controllers, ","));) {
            for (size_t i = 0; i < best; i++) {
                if (!strcmp(controller, preferred[i])) {
                    best = i;
                    hierarchy = (s32)strtol(id, NULL, 10);
                }
            }
        }
    }
    return hierarchy;
}

const char *cgroups_find_missing(const struct cgroup_paths *paths)
{
    vector_each (path, paths)
        if (access(*path, F_OK))
            return *path;
    return NULL;
}

struct error *cgroups_choose(const struct cgroup_paths *paths, struct settings *settings)
{
    scoped(vector) struct buffer names = {0};
    for (size_t i = 0; i < paths->count; i++)
        TRY(choose(paths->at[i], &names, &settings->cgroups[i]));
    if (names.count > sizeof(settings->cgroup_names))
        return error_new("the paths of the cgroups are longer than %d bytes in all; name a parent of theirs",
                         CGROUP_NAMES_SIZE);
    memcpy(settings->cgroup_names, buffer_text(&names), names.count);
    settings->cgroup_count = (u32)paths->count;
    settings->v1_hierarchy = find_v1_hierarchy();
    return NULL;
}
