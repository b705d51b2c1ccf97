#include "schema/model/label_keys.h"

#include "common/text.h"

enum {
    KERNEL_NAME_MAX = 15 /* the kernel cuts a task's name here */
};

static bool matches_task_name(const char *name, const char *wanted)
{
    return strlen(name) == KERNEL_NAME_MAX ? text_starts_with(wanted, name) : !strcmp(name, wanted);
}

static bool matches_unit(const char *unit, const char *wanted)
{
    if (!text_starts_with(unit, wanted))
        return false;
    const char *rest = unit + strlen(wanted);
    return !*rest || !strcmp(rest, ".service");
}

static const char *within_hierarchy(const char *cgroup)
{
    static const char *const mounts[] = {"/sys/fs/cgroup/unified", "/sys/fs/cgroup"};
    for (size_t i = 0; i < COUNT_OF(mounts); i++)
        if (text_starts_with(cgroup, mounts[i]) && strchr("/", cgroup[strlen(mounts[i])]))
            cgroup += strlen(mounts[i]);
    return cgroup + strspn(cgroup, "/");
}

static bool matches_subtree(const char *path, const char *wanted)
{
    const char *cgroup = within_hierarchy(path), *top = within_hierarchy(wanted);
    size_t length = strlen(top);
    while (length && top[length - 1] == '/')
        length--;
    return !length || (!strncmp(cgroup, top, length) && (!cgroup[length] || cgroup[length] == '/'));
}

/* Add new keys at the end: SQL's `samples` has a column for each, in this order. */
const struct label_key label_keys[] = {
    {"uid", "process.user.id", .scope = OF_THREAD},
    {"program", "process.executable.name", OF_THREAD, .matches = matches_task_name},
    {"user", "process.owner", .scope = OF_THREAD},
    {"unit", "systemd.unit", OF_THREAD, .matches = matches_unit},
    {"container", "container.id", OF_THREAD, .matches = text_starts_with},
    {"cgroup", "process.linux.cgroup", OF_THREAD, .matches = matches_subtree},
    {"host", "host.name", .scope = OF_THREAD},
    {"trace_id", "trace_id", OF_SAMPLE, .is_fine_only = true},
    {"span_id", "span_id", OF_SAMPLE, .is_fine_only = true},
    {0},
};

struct label_key label_key_named(const char *name)
{
    for (const struct label_key *key = label_keys; key->name; key++)
        if (!strcmp(key->name, name))
            return *key;
    return (struct label_key){name, name, .scope = OF_SAMPLE};
}

const char *owner_label(const struct owner *owner, const char *key)
{
    if (!strcmp(key, "program"))
        return owner->thread.program;
    if (!strcmp(key, "host"))
        return owner->process.host;
    const char *value = label_set_find(owner->thread.labels, key);
    /* A program cannot put its samples into another unit. */
    return *value || !owner->sample_labels.size || label_key_named(key).scope == OF_THREAD
               ? value
               : label_set_find(owner->sample_labels, key);
}
