#include "cli/commands/diff_overlap.h"

#include "common/hash.h"

/* The identity of a program's brief processes, which coarse data has merged. It stands for any of them. */
#define ANY_PROCESS 0

static struct profile_frame by_lifetime(const struct split *split __attribute__((unused)), const struct owner *owner,
                                        struct buffer *scratch __attribute__((unused)))
{
    return (struct profile_frame){.name = owner->thread.program,
                                  .identity =
                                      owner->process.exec == BRIEF_PROCESSES ? ANY_PROCESS : owner_lifetime(owner)};
}

static bool has_process_of(const struct profile *profile, const struct profile *other)
{
    scoped(id_map) struct id_map own = {0};
    vector_each (stack, &profile->stacks) {
        const struct profile_frame *process = profile_frame_of(profile, stack->node);
        id_map_set(&own, hash_string(process->name, process->identity), 1);
    }
    vector_each (stack, &other->stacks) {
        const struct profile_frame *process = profile_frame_of(other, stack->node);
        if (id_map_get(&own, hash_string(process->name, process->identity)) ||
            id_map_get(&own, hash_string(process->name, ANY_PROCESS)))
            return true;
    }
    return false;
}

/* False if it cannot tell. The comparison has already logged all that there is to say of these inputs. */
static bool load_processes(const struct request *side, struct profile *out)
{
    struct split split = {"process", by_lifetime, .has_pid = true};
    struct request bare = {
        side->inputs, .now = side->now,
        .query = {side->query.selection, side->query.event, .splits = {.at = &split, .count = 1}, .is_compared = true}};
    scoped(pipeline) struct pipeline pipeline = {.request = &bare, .view = &(struct view){.may_be_coarse = true}};
    log_mute(true);
    scoped(error) struct error *error = pipeline_load(&pipeline);
    log_mute(false);
    *out = pipeline.profile;
    pipeline.profile = (struct profile){0};
    return !error || error->code == ENODATA;
}

bool sides_may_share_a_process(const struct request *base, const struct request *later)
{
    scoped(profile) struct profile of_base = {0}, of_later = {0};
    if (!load_processes(base, &of_base) || !load_processes(later, &of_later))
        return true;
    return has_process_of(&of_base, &of_later) || has_process_of(&of_later, &of_base);
}
