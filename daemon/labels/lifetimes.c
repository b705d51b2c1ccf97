#include "daemon/labels/lifetimes.h"

#include "common/process.h"
#include "daemon/capture/kernel_clock.h"

static bool is_young(int64_t started)
{
    return kernel_clock_now(CLOCK_BOOTTIME) - started < BRIEF_LIFE;
}

bool lifetimes_add(struct lifetimes *lifetimes, const struct task_identity *task)
{
    if (!task->pid || !is_young((int64_t)task->started))
        return false;
    if (process_is_gone(task->pid))
        return true;
    if (!id_map_get(&lifetimes->watched, task->pid))
        vector_push(&lifetimes->young, {task->pid, (int64_t)task->started});
    id_map_set(&lifetimes->watched, task->pid, 1);
    return false;
}

void lifetimes_check(struct lifetimes *lifetimes, struct store_writer *store)
{
    for (size_t i = lifetimes->young.count; i--;) {
        struct young_process *process = &lifetimes->young.at[i];
        bool is_brief = process_is_gone(process->pid) && is_young(process->started);
        if (is_brief)
            store_mark_brief(store, process->pid, process->started);
        if (is_brief || !is_young(process->started)) {
            id_map_remove(&lifetimes->watched, process->pid);
            vector_remove(&lifetimes->young, process);
        }
    }
}

void lifetimes_cleanup(struct lifetimes *lifetimes)
{
    vector_free(&lifetimes->young);
    id_map_free(&lifetimes->watched);
}
