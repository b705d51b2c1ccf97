/*
 * The memory that page faults add to a process. A fault may map one page or 512, so this follows the kernel's count of
 * resident pages, and not the number of faults.
 */
#pragma once

#include "bpf/core/samples.h"
#include "bpf/core/sieve.h"

enum {
    PAGE_COUNTERS = 4,
    SWAPPED_PAGES = 2
};

/* Kept with the main thread, for the whole process. */
struct residence {
    u64 exec;
    u32 is_checked, is_in_family;
    s64 pages[PAGE_COUNTERS];
    struct sieve sieve;
};

MAP(residences, BPF_MAP_TYPE_TASK_STORAGE, int, struct residence, 0, BPF_F_NO_PREALLOC);

/* The kernel updates this count in steps of some dozens of pages, in the thread whose fault completes a step. */
INLINE s64 resident_pages(const struct mm_struct *mm, u32 counter)
{
    const struct mm_struct___until_6_1 *old = (const void *)mm;
    const char *count = (const char *)mm + bpf_core_field_offset(mm->rss_stat);
    if (bpf_core_field_exists(old->rss_stat.count))
        count = (const char *)mm + bpf_core_field_offset(old->rss_stat.count) + counter * sizeof(s64);
    else
        count +=
            counter * bpf_core_type_size(struct percpu_counter) + bpf_core_field_offset(struct percpu_counter, count);
    s64 pages = 0;
    bpf_probe_read_kernel(&pages, sizeof(pages), count);
    return pages;
}

INLINE int is_own_chosen_memory(struct task_struct *task, const struct mm_struct *mm)
{
    return mm == task->mm && !(task->flags & (PF_KTHREAD | PF_EXITING)) && is_in_chosen_cgroup(task);
}

SEC("tp_btf/rss_stat")
int on_residence_change(u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct mm_struct *mm = (const void *)arguments[0];
    u64 counter = (u32)arguments[1];
    OPAQUE(counter);
    if (counter >= PAGE_COUNTERS || counter == SWAPPED_PAGES || !is_own_chosen_memory(task, mm))
        return 0;
    struct residence *known = bpf_task_storage_get(&residences, task->group_leader, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!known || BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
        return 0;
    if (!known->is_checked || known->exec != task->self_exec_id) {
        known->is_in_family = is_in_chosen_family(task);
        known->is_checked = 1;
        known->exec = task->self_exec_id;
        sieve_start(&known->sieve, bpf_get_prandom_u32(), period_of(KIND_ID_FAULTS));
        UNROLLED
        for (u32 i = 0; i < PAGE_COUNTERS; i++)
            known->pages[i] = resident_pages(mm, i);
    }
    s64 pages = resident_pages(mm, (u32)counter);
    if (!known->is_in_family || pages == known->pages[counter])
        return 0;
    s64 growth = pages - __sync_lock_test_and_set(&known->pages[counter], pages);
    u64 weight = growth > 0 ? sieve_weigh(&known->sieve, (u64)growth << page_shift, period_of(KIND_ID_FAULTS)) : 0;
    struct unwind_scratch *scratch = weight ? claim_scratch(KIND_ID_FAULTS, 1) : 0;
    if (!scratch)
        return 0;
    if (start_sample(scratch, task, KIND_ID_FAULTS, weight))
        finish_sample(scratch);
    release_scratch(scratch);
    return 0;
}
