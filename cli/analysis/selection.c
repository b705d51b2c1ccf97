#include "cli/analysis/selection.h"

#include "common/hash.h"
#include "schema/model/label_keys.h"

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

static bool matches_comm(const struct owner *owner, const struct condition *condition)
{
    struct label_key key = label_key_named("program");
    return label_matches(&key, owner->thread.program, condition->text) ||
           label_matches(&key, owner->thread.name, condition->text);
}

/* The selector has its key's name. */
static bool matches_label(const struct owner *owner, const struct condition *condition)
{
    struct label_key key = label_key_named(condition->selector->name);
    return label_matches(&key, owner_label(owner, key.name), condition->text);
}

static bool matches_user(const struct owner *owner, const struct condition *condition)
{
    const char *uid = owner_label(owner, "uid");
    return (*uid && strtol(uid, NULL, 10) == condition->number) || matches_label(owner, condition);
}

const struct selector selectors[] = {
    {"pid", true, matches_pid, KNOWS_PROCESSES},
    {"tid", true, matches_tid, KNOWS_THREADS},
    {"comm", false, matches_comm, KNOWS_PROGRAMS},
    {"unit", false, matches_label, KNOWS_UNITS},
    {"container", false, matches_label, KNOWS_CONTAINERS},
    {"cgroup", false, matches_label, KNOWS_CGROUPS},
    {"user", false, matches_user, KNOWS_USERS},
    {"host", false, matches_label, KNOWS_HOSTS},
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
