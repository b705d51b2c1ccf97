#include "cli/analysis/selection.h"

#include "common/hash.h"

uint64_t owner_lifetime(const struct owner *owner)
{
    const struct process *process = &owner->process;
    uint64_t hash = hash_bytes(&process->started, sizeof(process->started), process->pid);
    return hash_string(process->host, hash_string(process->boot_id, hash));
}

bool selection_reads_sample_labels(const struct selection *selection)
{
    vector_each (condition, &selection->conditions)
        if (condition_is_on_samples(condition))
            return true;
    return false;
}

size_t selection_pids(const struct selection *selection, uint32_t *only)
{
    size_t count = 0;
    *only = 0;
    vector_each (condition, &selection->conditions)
        if (condition->subject == ON_PID)
            *only = count++ ? 0 : condition->id;
    return count;
}
