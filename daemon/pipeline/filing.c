#include "daemon/pipeline/filing.h"

#include <sys/param.h>

static struct known_stack *find_stack(struct filing *filing, struct stacks *stacks, const struct sample_record *record,
                                      const uint32_t **locations)
{
    if (record->end != STACK_AS_BEFORE)
        return stacks_find(stacks, record, locations);
    struct kept_stack *kept = kept_stacks_find(&filing->of_waits, record->key);
    *locations = kept ? kept->locations : NULL;
    return kept ? &kept->stack : NULL;
}

bool filing_has_stack(struct filing *filing, struct stacks *stacks, const struct sample_record *record)
{
    return find_stack(filing, stacks, record, &(const uint32_t *){NULL});
}

static void file(struct filing *filing, enum takes kind, const char *program, struct sample sample,
                 struct known_stack *stack, const uint32_t *locations)
{
    open_blocks_add(&filing->blocks, &sample_kinds[kind], program, sample, stack, locations);
    filing->uncommitted[kind] += sample.count;
}

void filing_free(struct filing *filing, const struct sample_record *record, int64_t time)
{
    struct live_block block;
    if (!live_blocks_take(&filing->live, record, &block))
        return;
    struct kept_stack *kept = kept_stacks_find(&filing->of_blocks, block.stack_id);
    filing->taken += block.count;
    file(filing, TAKES_FREE, block.program, (struct sample){time, (int64_t)block.weight, block.thread, 0, block.count},
         &kept->stack, kept->locations);
}

void filing_add(struct filing *filing, struct stacks *stacks, const struct sample_record *record,
                struct known_thread thread, int64_t time)
{
    const uint32_t *locations = NULL;
    struct known_stack *stack = find_stack(filing, stacks, record, &locations);
    struct sample sample = {time, (int64_t)record->weight, thread.id, 0, record->count};
    if (record->kind == TAKES_CPU) {
        /* One sample for each period. */
        sample.time -= (int64_t)record->earlier_by + (record->count - 1) * sample.weight;
        sample.count = 1;
        for (u32 i = 1; i < record->count; i++, sample.time += sample.weight)
            file(filing, TAKES_CPU, thread.program, sample, stack, locations);
    } else if (record->kind == TAKES_ALLOC) {
        filing_free(filing, record, time); /* in case the free of the address was lost */
        struct live_block block = {record->stack_id, record->weight, record->count, thread.id, ""};
        memcpy(block.program, thread.program, NAME_SIZE);
        live_blocks_add(&filing->live, record, block);
        kept_stacks_add(&filing->of_blocks, record->stack_id, locations, stack->depth);
    } else if (record->kind == TAKES_OFFCPU) {
        if (record->key && record->end != STACK_AS_BEFORE)
            kept_stacks_add(&filing->of_waits, record->key, locations, stack->depth);
        for (int64_t left; (left = FINE_SLOT - sample.time % FINE_SLOT) < sample.weight; filing->taken++) {
            file(filing, TAKES_OFFCPU, thread.program, (struct sample){sample.time, left, thread.id, 0, 1}, stack,
                 locations);
            sample.time += left;
            sample.weight -= left;
        }
    }
    file(filing, record->kind, thread.program, sample, stack, locations);
}

void filing_forget(struct filing *filing)
{
    open_blocks_free(&filing->blocks);
    live_blocks_cleanup(&filing->live);
    kept_stacks_cleanup(&filing->of_blocks);
    kept_stacks_cleanup(&filing->of_waits);
    memset(filing->uncommitted, 0, sizeof(filing->uncommitted));
}
