#include "cli/analysis/selection.h"

#include <ctype.h>

#include "common/error.h"
#include "common/hash.h"

uint64_t owner_lifetime(const struct owner *owner)
{
    const struct process *process = &owner->process;
    uint64_t hash = hash_bytes(&process->started, sizeof(process->started), process->pid);
    return hash_string(process->host, hash_string(process->boot_id, hash));
}

/* `python3.11` and `redis-server` have the words `python` and `redis`, but `bash` does not have `sh`. */
static bool has_word(const char *name, const char *word)
{
    for (const char *at = name; *word && (at = strcasestr(at, word)); at++)
        if ((at == name || !isalpha((unsigned char)at[-1])) && !isalpha((unsigned char)at[strlen(word)]))
            return true;
    return false;
}

static bool is_new_near_miss(struct condition *condition, const struct conditions *all, const struct owner *owner)
{
    const char *program = owner->thread.program, *wanted = condition->wanted;
    if (condition->subject != ON_COMM || condition->near_misses == NEAR_MISSES_MAX || !has_word(program, wanted))
        return false;
    uint64_t hash = hash_string(program, 0);
    for (unsigned i = 0; i < condition->near_misses; i++)
        if (condition->near_miss_hashes[i] == hash)
            return false;
    /* Its name must be all that keeps it out. */
    condition->wanted = program;
    bool is_near = conditions_hold_for_thread(all, owner);
    condition->wanted = wanted;
    if (is_near)
        condition->near_miss_hashes[condition->near_misses++] = hash;
    return is_near;
}

bool selection_wants_thread(const struct selection *selection, const struct owner *owner)
{
    if (conditions_hold_for_thread(&selection->conditions, owner))
        return true;
    vector_each (condition, &selection->conditions)
        if (is_new_near_miss(condition, &selection->conditions, owner))
            log_line("--comm %s leaves out the program '%s'; add another --comm to include it", condition->argument,
                     owner->thread.program);
    return false;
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
