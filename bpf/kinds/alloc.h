/*
 * Allocations. In a program that fprof starts, a preloaded library picks them and hands them over. In one that is
 * running already, probes on its allocator see every call. A sample's `detail` is the allocation's address.
 */
#pragma once

/* A sample's `variant`. */
enum allocation_seen {
    SEEN_IN_LIBRARY, /* the stack starts with frames of the preloaded library */
    SEEN_AT_RETURN,
};

/* The allocator's functions, by which of their arguments give the size. */
enum allocator_call {
    CALL_MALLOC,
    CALL_CALLOC,
    CALL_REALLOC,
    CALL_MEMALIGN,
    CALL_POSIX_MEMALIGN,
    CALL_FREE
};

#ifdef __bpf__ /* daemon/kinds/alloc.c shares what is above */

#include "bpf/core/sieve.h"
#include "bpf/kinds/free.h"

const volatile u32 takes_every_allocation;

/* A thread's outermost call into the allocator. */
struct heap_call {
    u64 depth, size, weight;
    u64 result_at; /* for posix_memalign */
    struct sieve sieve;
};

MAP(heap_calls, BPF_MAP_TYPE_TASK_STORAGE, int, struct heap_call, 0, BPF_F_NO_PREALLOC);
/* The addresses whose frees are wanted. The daemon gives the map its real size if it is used. */
MAP(sampled_allocations, BPF_MAP_TYPE_HASH, u64, u8, 1, BPF_F_NO_PREALLOC);

#ifdef ARCH_ARM64
#define ARGUMENTS(regs) (regs)->regs[0], (regs)->regs[1], (regs)->regs[2]
#define RESULT(regs) (regs)->regs[0]
#else
#define ARGUMENTS(regs) (regs)->di, (regs)->si, (regs)->dx
#define RESULT(regs) (regs)->ax
#endif

INLINE void sample_allocation(u64 address, u64 weight, u64 count, enum allocation_seen seen)
{
    struct unwind_scratch *scratch = claim_scratch(KIND_ID_ALLOC, count);
    if (!scratch)
        return;
    if (start_sample(scratch, bpf_get_current_task_btf(), KIND_ID_ALLOC, weight)) {
        scratch->sample.detail = address;
        scratch->sample.count = (u32)count;
        scratch->sample.variant = seen;
        scratch->sample.is_after_call = seen == SEEN_AT_RETURN;
        finish_sample(scratch);
    }
    release_scratch(scratch);
}

/* The library passes an address, a weight and a count. A count of 0 means that the address was freed. */
SEC("uprobe")
int on_hand_over(struct saved_registers *regs)
{
    u64 arguments[] = {ARGUMENTS(regs)};
    struct task_struct *task = bpf_get_current_task_btf();
    if (!is_in_chosen_family(task))
        return 0;
    if (arguments[2])
        sample_allocation(arguments[0], arguments[1], arguments[2], SEEN_IN_LIBRARY);
    else
        sample_free(arguments[0]);
    return 0;
}

INLINE void note_free(u64 address)
{
    if (address && (takes_every_allocation || !bpf_map_delete_elem(&sampled_allocations, &address)))
        sample_free(address);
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
    if (!takes_every_allocation && !call->sieve.random)
        sieve_start(&call->sieve, bpf_get_prandom_u32(), period_of(KIND_ID_ALLOC));
    call->weight =
        takes_every_allocation ? call->size : sieve_weigh(&call->sieve, call->size, period_of(KIND_ID_ALLOC));
    return 0;
}

SEC("uretprobe")
int on_allocator_return(struct saved_registers *regs)
{
    struct heap_call *call = bpf_task_storage_get(&heap_calls, bpf_get_current_task_btf(), 0, 0);
    if (!call || !call->depth || --call->depth || (!call->weight && !takes_every_allocation))
        return 0;
    u64 address = RESULT(regs);
    if (call->result_at &&
        ((u32)address || bpf_probe_read_user(&address, sizeof(address), (const void *)call->result_at)))
        return 0;
    if (!address)
        return 0;
    u64 count = sieve_count(&call->sieve, call->weight, call->size);
    if (!takes_every_allocation && bpf_map_update_elem(&sampled_allocations, &address, &(u8){1}, BPF_ANY))
        count_lost(KIND_ID_ALLOC, LOST_HEAP_MAP_FULL, count);
    else
        sample_allocation(address, call->weight, count, SEEN_AT_RETURN);
    return 0;
}

#endif
