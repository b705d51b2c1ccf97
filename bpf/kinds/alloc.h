/* Allocations and frees: handed over by the preloaded library, or seen by probes on a running process's allocator. */
#pragma once

#include "bpf/core/samples.h"
#include "bpf/core/sieve.h"

enum {
    SAMPLED_ALLOCATIONS_MAX = 1 << 18
};

/* A thread's outermost call into the allocator. */
struct heap_call {
    u64 depth, size, weight;
    u64 result_at; /* for posix_memalign */
    struct sieve sieve;
};

MAP(heap_calls, BPF_MAP_TYPE_TASK_STORAGE, int, struct heap_call, 0, BPF_F_NO_PREALLOC);
MAP(sampled_allocations, BPF_MAP_TYPE_HASH, u64, u8, SAMPLED_ALLOCATIONS_MAX, BPF_F_NO_PREALLOC);

#ifdef ARCH_ARM64
#define ARGUMENTS(regs) (regs)->regs[0], (regs)->regs[1], (regs)->regs[2]
#define RESULT(regs) (regs)->regs[0]
#else
#define ARGUMENTS(regs) (regs)->di, (regs)->si, (regs)->dx
#define RESULT(regs) (regs)->ax
#endif

/* With no count, it is a free. */
INLINE void sample_allocation(u64 address, u64 weight, u64 count, u32 leaf)
{
    enum kind_id kind = count ? KIND_ID_ALLOC : KIND_ID_FREE;
    struct unwind_scratch *scratch = claim_scratch(kind, count ? count : 1);
    if (!scratch)
        return;
    if (start_sample(scratch, bpf_get_current_task_btf(), kind, weight)) {
        scratch->sample.key = address;
        scratch->sample.leaf = (u8)leaf;
        if (count) {
            scratch->sample.count = (u32)count;
            finish_sample(scratch);
        } else {
            scratch->sample.end = STACK_AS_BEFORE;
            count_sample(KIND_ID_FREE, 1, send_sample(scratch));
        }
    }
    release_scratch(scratch);
}

SEC("uprobe")
int on_hand_over(struct saved_registers *regs)
{
    u64 arguments[] = {ARGUMENTS(regs)};
    struct task_struct *task = bpf_get_current_task_btf();
    if (is_in_chosen_family(task))
        sample_allocation(arguments[0], arguments[1], arguments[2], LEAF_IN_LIBRARY);
    return 0;
}

INLINE void note_free(u64 address)
{
    if (address && (settings.is_exact || !bpf_map_delete_elem(&sampled_allocations, &address)))
        sample_allocation(address, 0, 0, LEAF_PLAIN);
}

SEC("uprobe")
int on_allocator_call(struct saved_registers *regs)
{
    u64 arguments[] = {ARGUMENTS(regs)}, form = bpf_get_attach_cookie(regs);
    struct heap_call *call =
        probes_are_on ? bpf_task_storage_get(&heap_calls, bpf_get_current_task_btf(), 0, BPF_LOCAL_STORAGE_GET_F_CREATE)
                      : 0;
    if (!call || (form == CALL_FREE ? call->depth : call->depth++))
        return 0;
    if (form == CALL_FREE || form == CALL_REALLOC)
        note_free(arguments[0]);
    if (form == CALL_FREE)
        return 0;
    call->size = form == CALL_MALLOC           ? arguments[0]
                 : form == CALL_CALLOC         ? arguments[0] * arguments[1]
                 : form == CALL_POSIX_MEMALIGN ? arguments[2]
                                               : arguments[1];
    call->result_at = form == CALL_POSIX_MEMALIGN ? arguments[0] : 0;
    if (!call->sieve.random)
        sieve_start(&call->sieve, bpf_get_prandom_u32(), HEAP_PERIOD);
    call->weight = settings.is_exact ? call->size : sieve_weigh(&call->sieve, call->size, HEAP_PERIOD);
    return 0;
}

SEC("uretprobe")
int on_allocator_return(struct saved_registers *regs)
{
    struct heap_call *call = bpf_task_storage_get(&heap_calls, bpf_get_current_task_btf(), 0, 0);
    if (!call || !call->depth || --call->depth || (!call->weight && !settings.is_exact))
        return 0;
    u64 address = RESULT(regs);
    if (call->result_at &&
        ((u32)address || bpf_probe_read_user(&address, sizeof(address), (const void *)call->result_at)))
        return 0;
    if (!address)
        return 0;
    u64 count = sieve_count(&call->sieve, call->weight, call->size);
    if (!settings.is_exact && bpf_map_update_elem(&sampled_allocations, &address, &(u8){1}, BPF_ANY))
        count_lost(KIND_ID_ALLOC, LOST_HEAP_MAP_FULL, count);
    else
        sample_allocation(address, call->weight, count, LEAF_AFTER_CALL);
    return 0;
}
