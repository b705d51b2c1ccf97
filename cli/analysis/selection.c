#include "cli/analysis/selection.h"

#include "common/hash.h"
#include "common/text.h"

enum {
    KERNEL_NAME_MAX = 15 /* the kernel cuts a task's name here */
};

uint64_t owner_lifetime(const struct owner *owner)
{
    const struct process *process = &owner->process;
    uint64_t hash = hash_bytes(&process->started, sizeof(process->started), process->pid);
    return hash_string(process->host, hash_string(process->boot_id, hash));
}

const char *knowledge_name(enum knowledge knowledge)
{
    static const char *const names[] = {
        "times", "duration",   "events",  "modules", "processes", "threads", "names of processes",
        "units", "containers", "cgroups", "users",   "hosts"};
    return names[__builtin_ctz(knowledge)];
}

static bool matches_pid(const struct owner *owner, const struct condition *condition)
{
    return owner->process.pid == condition->number;
}

static bool matches_tid(const struct owner *owner, const struct condition *condition)
{
    return owner->thread.tid == condition->number;
}

static bool is_task_name(const char *stored, const char *wanted)
{
    return strlen(stored) == KERNEL_NAME_MAX ? text_starts_with(wanted, stored) : !strcmp(stored, wanted);
}

static bool matches_comm(const struct owner *owner, const struct condition *condition)
{
    return is_task_name(owner->thread.program, condition->text) || is_task_name(owner->thread.name, condition->text);
}

static bool matches_unit(const struct owner *owner, const struct condition *condition)
{
    if (!text_starts_with(owner->thread.unit, condition->text))
        return false;
    const char *rest = owner->thread.unit + strlen(condition->text);
    return !*rest || !strcmp(rest, ".service");
}

static bool matches_container(const struct owner *owner, const struct condition *condition)
{
    return text_starts_with(owner->thread.container, condition->text);
}

static const char *within_hierarchy(const char *cgroup)
{
    static const char *const mounts[] = {"/sys/fs/cgroup/unified", "/sys/fs/cgroup"};
    for (size_t i = 0; i < COUNT_OF(mounts); i++)
        if (text_starts_with(cgroup, mounts[i]) && strchr("/", cgroup[strlen(mounts[i])]))
            cgroup += strlen(mounts[i]);
    return cgroup + strspn(cgroup, "/");
}

static bool matches_cgroup(const struct owner *owner, const struct condition *condition)
{
    const char *cgroup = within_hierarchy(owner->thread.cgroup), *top = within_hierarchy(condition->text);
    size_t length = strlen(top);
    while (length && top[length - 1] == '/')
        length--;
    return !length || (!strncmp(cgroup, top, length) && (!cgroup[length] || cgroup[length] == '/'));
}

static bool matches_user(const struct owner *owner, const struct condition *condition)
{
    return owner->thread.uid == condition->number || !strcmp(owner->thread.user, condition->text);
}

static bool matches_host(const struct owner *owner, const struct condition *condition)
{
    return !strcmp(owner->process.host, condition->text);
}

const struct selector selectors[] = {
    {"pid", true, matches_pid, KNOWS_PROCESSES},
    {"tid", true, matches_tid, KNOWS_THREADS},
    {"comm", false, matches_comm, KNOWS_PROGRAMS},
    {"unit", false, matches_unit, KNOWS_UNITS},
    {"container", false, matches_container, KNOWS_CONTAINERS},
    {"cgroup", false, matches_cgroup, KNOWS_CGROUPS},
    {"user", false, matches_user, KNOWS_USERS},
    {"host", false, matches_host, KNOWS_HOSTS},
    {0},
};

bool selection_wants(const struct selection *selection, const struct owner *owner)
{
    uint32_t used = 0, held = 0;
    vector_each (condition, &selection->conditions) {
        uint32_t selector = 1U << (condition->selector - selectors);
        used |= selector;
        if (condition->selector->matches(owner, condition))
            held |= selector;
    }
    return held == used;
}

size_t selection_pids(const struct selection *selection, uint32_t *only)
{
    size_t count = 0;
    *only = 0;
    vector_each (condition, &selection->conditions)
        if (condition->selector->matches == matches_pid)
            *only = count++ ? 0 : (uint32_t)condition->number;
    return count;
}
