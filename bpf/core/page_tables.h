/*
 * Finds what is behind an address by walking a process's page tables. It takes no lock and touches no page, so it can
 * neither wait for a process nor make a page look used. A walk that races with a change gives one wrong answer.
 */
#pragma once

#include "bpf/core/state.h"

struct mm_struct___paged {
    void *pgd;
} __attribute__((preserve_access_index));

#ifdef ARCH_ARM64
#define ENTRY_ADDRESS ((1UL << 48) - 1)
#define ENTRY_PRESENT 1UL
#define ENTRY_WRITABLE (1UL << 51)
#define ENTRY_IS_HUGE(entry) (!(2 & (entry)))
/* The kernel's own flag has moved. But it also forbids execution, with a bit that no place in swap reaches. */
#define ENTRY_NO_ACCESS (1UL << 54)
#define NO_ACCESS_INVERTS 0UL
#else
#define ENTRY_ADDRESS ((1UL << 46) - 1) /* Memory encryption uses a higher bit. */
#define ENTRY_PRESENT 1UL
#define ENTRY_WRITABLE 2UL
#define ENTRY_IS_HUGE(entry) (0x80 & (entry))
#define ENTRY_NO_ACCESS 0x100UL
#define NO_ACCESS_INVERTS (ENTRY_ADDRESS & ~0xfffUL) /* against the L1TF attack */
#endif

enum {
    PAGE_LEVELS_MIN = 2,
    PAGE_LEVELS_MAX = 5,
    DIRECT_MAP_GUESSES = 1 << 18,
};

/* The answer of find_page is 0 if nothing is there. Else it has these flags, and above them the physical page. */
enum {
    FOUND_AWAY = 1,
    FOUND_PRESENT = 2,
    FOUND_WRITABLE = 4,
    FOUND_HUGE = 8,
    FOUND_FRAME_SHIFT = 4,
};

/* The tables give physical addresses. The kernel maps all memory at a random distance from those. */
struct {
    u64 direct_map;
    u32 levels;
    u32 was_sought, is_known;
} paging;

INLINE u32 level_shift(u32 level)
{
    return page_shift + level * (page_shift - 3);
}

INLINE u64 entry_for(u64 table, u32 level, u64 address)
{
    u64 entry = 0, index = address >> level_shift(level) & ((1UL << (page_shift - 3)) - 1);
    bpf_probe_read_kernel(&entry, sizeof(entry), (const void *)(table + index * sizeof(entry)));
    return entry;
}

INLINE u64 top_table(u64 mm)
{
    const struct mm_struct___paged *paged = (const void *)mm;
    return (u64)BPF_CORE_READ(paged, pgd);
}

SUBPROGRAM u64 find_page(u64 table, u64 address)
{
    u32 levels = paging.levels;
    UNROLLED
    for (int level = PAGE_LEVELS_MAX - 1; level >= 0; level--) {
        if ((u32)level >= levels)
            continue;
        u64 entry = entry_for(table, level, address);
        if (!(entry & (ENTRY_PRESENT | ENTRY_NO_ACCESS)))
            return entry ? FOUND_AWAY : 0;
        /* NUMA balancing takes away all access to a page until its next use, which for a leak never comes. */
        entry ^= ((entry & ENTRY_PRESENT) - 1) & NO_ACCESS_INVERTS;
        if (!level || ENTRY_IS_HUGE(entry)) {
            u64 within = (1UL << level_shift(level)) - 1;
            u64 frame = ((entry & ENTRY_ADDRESS & ~within) | (address & within)) >> page_shift;
            return frame << FOUND_FRAME_SHIFT | FOUND_PRESENT | (entry & ENTRY_WRITABLE ? FOUND_WRITABLE : 0) |
                   (level ? FOUND_HUGE : 0);
        }
        table = paging.direct_map + ((entry & ENTRY_ADDRESS) >> page_shift << page_shift);
    }
    return 0;
}

/* Whether the walk leads to `word`, with one of the possible numbers of levels and the guess that has this number. */
SUBPROGRAM int try_paging(u64 table, u64 address, u64 word, u32 guess)
{
    u32 choices = PAGE_LEVELS_MAX - PAGE_LEVELS_MIN + 1, distance = (guess / choices + 1) / 2;
    paging.levels = PAGE_LEVELS_MIN + guess % choices;
    u64 second = entry_for(table, paging.levels - 1, address);
    if (!(second & ENTRY_PRESENT))
        return 0;
    /* The first two tables mostly lie close together, so the guesses start from there and go outwards. */
    u64 alignment = page_shift == 16 ? 1UL << 29 : 1UL << 30;
    u64 nearest = (table - (second & ENTRY_ADDRESS) + alignment / 2) & ~(alignment - 1);
    paging.direct_map = guess / choices % 2 ? nearest + distance * alignment : nearest - distance * alignment;
    u64 found = find_page(table, address), there = 0;
    u64 physical = found >> FOUND_FRAME_SHIFT << page_shift | (address & ((1UL << page_shift) - 1));
    return found & FOUND_PRESENT &&
           !bpf_probe_read_kernel(&there, sizeof(there), (const void *)(paging.direct_map + physical)) && there == word;
}

struct paging_search {
    u64 table, address, word;
};

static long try_next_paging(u32 guess, struct paging_search *search)
{
    paging.is_known = try_paging(search->table, search->address, search->word, guess);
    return paging.is_known != 0;
}

/* Kernels need not publish either fact, so this finds both by looking for the start of the current task's arguments. */
SUBPROGRAM int learn_paging(void)
{
    const struct mm_struct *mm = bpf_get_current_task_btf()->mm;
    struct paging_search search = {top_table((u64)mm), mm->arg_start, 0};
    paging.was_sought = 1;
    if (!bpf_probe_read_user(&search.word, sizeof(search.word), (const void *)search.address) && search.word)
        bpf_loop(DIRECT_MAP_GUESSES, try_next_paging, &search, 0);
    return 0;
}
