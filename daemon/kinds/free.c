/* Frees. Each is stored with the thread, stack and weight of its allocation, so that what is live is a subtraction. */
#include "daemon/kinds/free.h"

#include <sys/param.h>

#include "common/budget.h"
#include "daemon/helpers/heap/flow.h"
#include "daemon/kinds/kept_stacks.h"
#include "daemon/kinds/live_allocations.h"
#include "daemon/kinds/source.h"

struct heap {
    struct live_allocations live;
    struct kept_stacks stacks;
};

/* It has no programs: those of alloc.c see the frees too. */
static struct kind_needs prepare(struct probes *probes __attribute__((unused)), const struct sampler_scope *scope,
                                 int64_t timer_period __attribute__((unused)))
{
    return (struct kind_needs){.period = scope->is_exact ? 0 : HEAP_PERIOD};
}

static bool recall(struct sample_output *out, const struct sample_record *record, struct new_sample *sample)
{
    struct heap *heap = out->states[KIND_ID_FREE];
    struct live_allocation allocation;
    if (!live_allocations_take(&heap->live, record, &allocation))
        return false;
    sample->weight = (int64_t)allocation.weight;
    sample->count = allocation.count;
    sample->thread.id = allocation.thread;
    memcpy(sample->thread.program, allocation.program, NAME_SIZE);
    return kept_stacks_recall(&heap->stacks, allocation.stack_id, sample);
}

bool expect_free(struct sample_output *out, const struct sample_record *record, const struct new_sample *allocation)
{
    /* If the address is still live, the record of its free was lost. */
    struct new_sample missed_free = {KIND_ID_FREE, .time = allocation->time};
    if (recall(out, record, &missed_free))
        out->add(out, &missed_free);

    struct heap *heap = out->states[KIND_ID_FREE];
    struct live_allocation live = {record->stack_id, record->weight, record->count, allocation->thread.id, ""};
    memcpy(live.program, allocation->thread.program, NAME_SIZE);
    size_t room = budget_share(SHARE_LIVE_ALLOCATIONS);
    if (!live_allocations_add(&heap->live, record, live, room - MIN(heap->stacks.bytes, room)))
        return false;
    kept_stacks_add(&heap->stacks, record->stack_id, allocation->locations, allocation->stack->depth);
    return true;
}

static void sweep(void *state)
{
    struct heap *heap = state;
    live_allocations_sweep(&heap->live);
    vector_each (site, &heap->live.sites)
        if (site->users)
            kept_stacks_recall(&heap->stacks, site->allocation.stack_id, &(struct new_sample){0});
    kept_stacks_sweep(&heap->stacks);
}

static void forget(void *state)
{
    struct heap *heap = state;
    live_allocations_cleanup(&heap->live);
    kept_stacks_cleanup(&heap->stacks);
}

const struct source free_source = {
    .group = "alloc",
    .is_only_in_group = true,
    .prepare = prepare,
    .recall = recall,
    .state_size = sizeof(struct heap),
    .sweep = sweep,
    .forget = forget,
};
