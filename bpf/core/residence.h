/* The kernel's counts of a process's resident pages. */
#pragma once

#include "bpf/core/state.h"

enum {
    FILE_PAGES,
    ANONYMOUS_PAGES,
    SWAPPED_PAGES,
    SHARED_PAGES,
    PAGE_COUNTERS,
};

/* The kernel updates this count in steps of 32 pages or more, in the thread whose fault completes a step. */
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

INLINE u64 all_resident_pages(const struct mm_struct *mm)
{
    s64 pages = 0;
    UNROLLED
    for (u32 i = 0; i < PAGE_COUNTERS; i++)
        pages += i == SWAPPED_PAGES ? 0 : resident_pages(mm, i);
    return pages > 0 ? (u64)pages : 0;
}
