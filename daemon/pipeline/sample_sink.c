#include "daemon/pipeline/sample_sink.h"

#include <sys/param.h>

static struct known_stack *find_stack(struct sample_sink *sink, struct stacks *stacks,
                                      const struct sample_record *record, const uint32_t **locations)
{
    if (record->end != STACK_AS_BEFORE)
        return stacks_find(stacks, record, locations);
    struct kept_stack *kept = kept_stacks_find(&sink->of_waits, record->key);
    *locations = kept ? kept->locations : NULL;
    return kept ? &kept->stack : NULL;
}

bool sample_sink_has_stack(struct sample_sink *sink, struct stacks *stacks, const struct sample_record *record)
{
    return find_stack(sink, stacks, record, &(const uint32_t *){NULL});
}

static void file(struct sample_sink *sink, enum kind_id kind, const char *program, struct sample sample,
                 struct known_stack *stack, const uint32_t *locations)
{
    open_blocks_add(&sink->blocks, &sample_kinds[kind], program, sample, stack, locations);
    sink->uncommitted[kind] += sample.count;
}

void sample_sink_add_free(struct sample_sink *sink, const struct sample_record *record, int64_t time)
{
    struct live_allocation allocation;
    if (!live_allocations_take(&sink->live, record, &allocation))
        return;
    struct kept_stack *kept = kept_stacks_find(&sink->of_allocations, allocation.stack_id);
    sink->taken += allocation.count;
    file(sink, KIND_ID_FREE, allocation.program,
         (struct sample){time, (int64_t)allocation.weight, allocation.thread, 0, allocation.count}, &kept->stack,
         kept->locations);
}

void sample_sink_add(struct sample_sink *sink, struct stacks *stacks, const struct sample_record *record,
                     struct known_thread thread, int64_t time)
{
    const uint32_t *locations = NULL;
    struct known_stack *stack = find_stack(sink, stacks, record, &locations);
    struct sample sample = {time, (int64_t)record->weight, thread.id, 0, record->count};
    if (record->kind == KIND_ID_CPU) {
        /* One sample for each period. */
        sample.time -= (int64_t)record->earlier_by + (record->count - 1) * sample.weight;
        sample.count = 1;
        for (u32 i = 1; i < record->count; i++, sample.time += sample.weight)
            file(sink, KIND_ID_CPU, thread.program, sample, stack, locations);
    } else if (record->kind == KIND_ID_ALLOC) {
        sample_sink_add_free(sink, record, time); /* in case the free of the address was lost */
        struct live_allocation allocation = {record->stack_id, record->weight, record->count, thread.id, ""};
        memcpy(allocation.program, thread.program, NAME_SIZE);
        live_allocations_add(&sink->live, record, allocation);
        kept_stacks_add(&sink->of_allocations, record->stack_id, locations, stack->depth);
    } else if (record->kind == KIND_ID_OFFCPU) {
        if (record->key && record->end != STACK_AS_BEFORE)
            kept_stacks_add(&sink->of_waits, record->key, locations, stack->depth);
        for (int64_t left; (left = FINE_SLOT - sample.time % FINE_SLOT) < sample.weight; sink->taken++) {
            file(sink, KIND_ID_OFFCPU, thread.program, (struct sample){sample.time, left, thread.id, 0, 1}, stack,
                 locations);
            sample.time += left;
            sample.weight -= left;
        }
    }
    file(sink, record->kind, thread.program, sample, stack, locations);
}

void sample_sink_forget(struct sample_sink *sink)
{
    open_blocks_free(&sink->blocks);
    live_allocations_cleanup(&sink->live);
    kept_stacks_cleanup(&sink->of_allocations);
    kept_stacks_cleanup(&sink->of_waits);
    memset(sink->uncommitted, 0, sizeof(sink->uncommitted));
}
