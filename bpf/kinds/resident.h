/*
 * Resident memory, by the stack that first touched it.
 *
 * fprofd has on_page_fault run for a few hundred faults a second, however many there are. Some of those are sampled,
 * and their pages are watched. Before each commit, a look finds which are still there, and sends the process's profile.
 *
 * Beside much churn, few samples fall in a leak. So a sample weighs what the kernel's count of the process's pages has
 * beyond the watched ones, if chance can explain that much. When a page of churn goes, its weight is free again, and
 * the leak's next sample takes it.
 */
#pragma once

#include "bpf/core/cost.h"
#include "bpf/core/events.h"
#include "bpf/core/watched_pages.h"

#define YOUTH 5000000000UL /* Most processes end sooner. They share fewer samples, and leave no profile. */

enum {
    YOUNG_SAMPLES_DIVISOR = 4,
    WHOLE_STEP = 1024,
    /* In usual weights: the most that a sample takes, and the most that can be missing by chance. */
    WEIGHT_MAX = 4,
    SHORTFALL_MAX = 12,
    FULL_CHECK_GAP_MS = 100,
    /* A profile is sent again once it has changed by so many bytes, and by such a part of itself. */
    NOTABLE_BYTES = 1 << 20,
    NOTABLE_PART = 512,
};

struct page_fault_context {
    struct saved_registers regs;
    u64 faults; /* how many this one stands for */
    u64 address;
};

/* Kept with the main thread, for the whole process. Amounts are pages. */
struct resident_process {
    u32 is_checked, is_in_family, is_busy, has_ended;
    u32 exec, has_watch, has_faulted, has_shrunk;
    u32 to_next_sample;            /* in parts of a step */
    s64 owned;                     /* at the last fault or look */
    s64 older;                     /* what is left of the memory that it had when it was first seen */
    s64 refaulted;                 /* since the last look, its faults less its growth */
    s64 left_over;                 /* its shortfall after the last sample */
    s64 swapped;                   /* the most that it has had in swap since a sample was last due */
    s64 owned_when_sampled;        /* Growth beyond this earns a sample even among swap-ins. */
    s64 usual_weight;              /* of the sample at hand */
    u64 moved_by;                  /* the distance of the watch's moved mapping */
    u32 fully_checked, seen;       /* milliseconds */
    s64 private_pages, file_pages; /* at the last sample or look, which was at `seen` */
    s64 sent_pages;
    u64 sent_at;
    u32 sent_in; /* the value of `resends` */
    char program[NAME_SIZE] __attribute__((aligned(8)));
};

MAP(resident_processes, BPF_MAP_TYPE_TASK_STORAGE, int, struct resident_process, 0, BPF_F_NO_PREALLOC);
MAP(watches, BPF_MAP_TYPE_HASH, u32, struct watch, 1, BPF_F_NO_PREALLOC);
MAP(empty_watch, BPF_MAP_TYPE_ARRAY, u32, struct watch, 1, 0);

const volatile u32 touches_a_second; /* about the most samples */
u32 last_touch_serial;

/* The pages that young and other processes have faulted in. Each sum is halved every second. Races only blur it. */
struct {
    u64 pages, second;
} fault_volumes[2];

INLINE u32 milliseconds_now(void)
{
    return (u32)(bpf_ktime_get_boot_ns() / 1000000);
}

INLINE u64 mm_of(const struct task_struct *task)
{
    return (u64)BPF_CORE_READ(task, mm);
}

/* Whatever a write can have faulted in, also if it has been swapped out since. */
SUBPROGRAM s64 owned_pages(u64 mm_address)
{
    const struct mm_struct *mm = (const void *)mm_address;
    return resident_pages(mm, ANONYMOUS_PAGES) + resident_pages(mm, SHARED_PAGES) + resident_pages(mm, SWAPPED_PAGES);
}

INLINE int is_young(const struct task_struct *task)
{
    return settings.family == FAMILY_ANY && bpf_ktime_get_boot_ns() - task->group_leader->start_boottime < YOUTH;
}

INLINE struct watch *watch_of(const struct task_struct *task)
{
    return bpf_map_lookup_elem(&watches, &(u32){task->tgid});
}

/* NULL unless the process is sampled and no other program is at work on it. Call release_process. */
INLINE struct resident_process *claim_process(struct task_struct *task)
{
    if (!probes_are_on || !task->mm || task->flags & (PF_KTHREAD | PF_EXITING) || !is_in_chosen_cgroup(task))
        return 0;
    struct resident_process *process =
        bpf_task_storage_get(&resident_processes, task->group_leader, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!process || (process->is_checked && (!process->is_in_family || process->exec != (u32)task->self_exec_id)) ||
        __sync_lock_test_and_set(&process->is_busy, 1))
        return 0;
    if (!process->is_checked) {
        process->is_in_family = is_in_chosen_family(task);
        process->exec = (u32)task->self_exec_id;
        process->older = process->owned = owned_pages(mm_of(task));
        process->to_next_sample = bpf_get_prandom_u32() % WHOLE_STEP;
        process->is_checked = 1;
    }
    return process->is_in_family ? process : 0;
}

INLINE void release_process(struct resident_process *process)
{
    __sync_lock_test_and_set(&process->is_busy, 0);
}

INLINE void note_size(struct resident_process *process, const struct task_struct *task)
{
    const struct mm_struct *mm = task->mm;
    s64 private_pages = resident_pages(mm, ANONYMOUS_PAGES) + resident_pages(mm, SHARED_PAGES);
    s64 file_pages = resident_pages(mm, FILE_PAGES);
    process->private_pages = private_pages > 0 ? private_pages : 0;
    process->file_pages = file_pages > 0 ? file_pages : 0;
    s64 swapped = resident_pages(mm, SWAPPED_PAGES);
    process->swapped = swapped > process->swapped ? swapped : process->swapped;
    process->seen = milliseconds_now();
    __builtin_memcpy(process->program, __builtin_assume_aligned(task->group_leader->comm, 8), NAME_SIZE);
}

SUBPROGRAM int check_process(struct resident_process *process, struct watch *watch, u32 check)
{
    if (!process || !watch)
        return 0;
    watch->now = milliseconds_now();
    watch->has_refaulted = process->refaulted > NOTABLE_BYTES >> page_shift;
    watch->has_churned = watch->has_refaulted && process->has_shrunk;
    check_pages(watch, check);
    if (check == CHECK_NEWEST)
        return 0;
    if (check == CHECK_ALL)
        process->fully_checked = watch->now;
    s64 rest = process->owned - watch->settled_weight;
    if (rest < process->older)
        process->older = rest > 0 ? rest : 0;
    return 0;
}

/* How many faulted pages lie between two samples. */
SUBPROGRAM u64 sampling_step(u32 is_of_young, u64 pages)
{
    typeof(*fault_volumes) *volume = is_of_young ? &fault_volumes[1] : &fault_volumes[0];
    u64 second = bpf_ktime_get_boot_ns() >> 30, passed = second - volume->second;
    volume->pages = (passed < 64 ? volume->pages >> passed : 0) + pages;
    volume->second = second;
    /* At a steady rate, the sum swings between one second's worth and two. */
    u64 step = volume->pages * 2 / 3 * (is_of_young ? YOUNG_SAMPLES_DIVISOR : 1) / touches_a_second;
    u64 least = period_of(KIND_ID_RESIDENT) >> page_shift;
    return step > least ? step : least;
}

/* Whether swap explains the faults since a sample was last due. A page that comes back is not touched first. */
INLINE int is_swapping_in(struct resident_process *process, const struct task_struct *task)
{
    s64 before = process->swapped;
    process->swapped = resident_pages(task->mm, SWAPPED_PAGES);
    s64 usual = process->usual_weight, growth = process->owned - process->owned_when_sampled;
    int has_swapped_in = (before - process->swapped) * 4 >= usual;
    /* A process may grow meanwhile, as when it copies what comes back. Up to one sample's worth is carried over. */
    s64 carried = !has_swapped_in || growth < 0 ? 0 : growth < usual ? growth : growth - usual;
    process->owned_when_sampled = process->owned - (carried < usual ? carried : usual);
    return has_swapped_in && growth < usual;
}

/* True if the fault is due for a sample. */
SUBPROGRAM int count_fault(struct resident_process *process, u64 address, u64 faults)
{
    struct task_struct *task = bpf_get_current_task_btf();
    u64 table = top_table(mm_of(task)), found = find_page(table, address);
    /* A read maps a file's page or the page of zeros. */
    if (!process || !(found & FOUND_WRITABLE))
        return 0;
    u64 size = 1UL << level_shift(found & FOUND_HUGE ? 1 : 0), pages = faults * (size >> page_shift);
    s64 growth = owned_pages(mm_of(task)) - process->owned;
    process->owned += growth;
    process->refaulted += (s64)pages - growth;
    process->has_faulted = 1;
    process->has_shrunk |= growth < 0;

    u64 step = sampling_step(is_young(task), pages), progress = pages * WHOLE_STEP + bpf_get_prandom_u32() % step;
    int is_due = progress / step > process->to_next_sample;
    process->to_next_sample =
        is_due ? WHOLE_STEP / 2 + bpf_get_prandom_u32() % WHOLE_STEP : process->to_next_sample - progress / step;
    process->usual_weight = (s64)(step > pages ? step : pages);
    is_due = is_due && !is_swapping_in(process, task);

    struct watch *watch = process->has_watch ? watch_of(task) : 0;
    if (!watch)
        return is_due;
    watch->faulted = address & ~(size - 1);
    watch->faulted_size = size;
    /* Pages must be found gone before other code touches their addresses. */
    if (is_due || growth < 0 || found & FOUND_HUGE)
        check_process(process, watch, CHECK_NEWEST);
    return is_due;
}

/* The pages that no sample accounts for. */
INLINE s64 shortfall_of(const struct resident_process *process, const struct watch *watch)
{
    return process->owned - process->older - (watch ? watch->weight : 0);
}

/* The weight of the sample that is due, or 0 if it has no memory to stand for. */
SUBPROGRAM u32 weigh_touch(struct resident_process *process)
{
    if (!process)
        return 0;
    struct watch *watch = process->has_watch ? watch_of(bpf_get_current_task_btf()) : 0;
    s64 usual = process->usual_weight;
    if (watch && shortfall_of(process, watch) < -usual && watch->now - process->fully_checked >= FULL_CHECK_GAP_MS)
        check_process(process, watch, CHECK_ALL);
    s64 shortfall = shortfall_of(process, watch), fresh = shortfall - process->left_over;
    /* Faults after a fork, and those of NUMA balancing, may add no page. */
    if (!fresh || shortfall < (s64)(period_of(KIND_ID_RESIDENT) / 4 >> page_shift))
        return 0;
    /* So much came without faults, as by MAP_POPULATE, and is not this stack's. */
    if (shortfall > SHORTFALL_MAX * usual)
        return (u32)(fresh > 0 && fresh <= WEIGHT_MAX * usual && !process->has_shrunk ? fresh : usual);
    return (u32)(shortfall < WEIGHT_MAX * usual ? shortfall : WEIGHT_MAX * usual);
}

INLINE struct watch *make_watch(struct resident_process *process, const struct task_struct *task)
{
    const struct watch *empty = process->has_watch ? 0 : bpf_map_lookup_elem(&empty_watch, &(u32){0});
    if (empty)
        process->has_watch = !bpf_map_update_elem(&watches, &(u32){task->tgid}, empty, BPF_ANY);
    struct watch *watch = process->has_watch ? watch_of(task) : 0;
    if (watch)
        watch->table = top_table(mm_of(task));
    return watch;
}

/* Returns the page's origin. If its mapping has moved, the watched pages that were in it are found again. */
INLINE u32 follow_mapping(struct unwind_scratch *scratch, struct resident_process *process, struct watch *watch,
                          u64 address)
{
    scratch->mm = mm_of(bpf_get_current_task_btf());
    if (!find_vma(scratch, address))
        return 0;
    const struct vm_area_struct *vma = (const void *)scratch->vma;
    u64 first = BPF_CORE_READ(vma, vm_pgoff), distance = scratch->range.start - (first << page_shift);
    if (distance && distance != process->moved_by && !BPF_CORE_READ(vma, vm_file) &&
        watch->now - process->fully_checked >= FULL_CHECK_GAP_MS) {
        process->moved_by = distance;
        watch->moved = scratch->range.start;
        watch->moved_size = scratch->range.end - scratch->range.start;
        watch->moved_origin = (u32)first;
        check_process(process, watch, CHECK_ALL);
    }
    return (u32)((address - distance) >> page_shift);
}

/* Adds the page to the list, and starts its sample. False if it gets none. */
SUBPROGRAM int watch_page(struct unwind_scratch *scratch, struct resident_process *process, u64 address)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (!scratch || !process)
        return 0;
    struct watch *watch = make_watch(process, task);
    if (!watch) {
        count_lost(KIND_ID_RESIDENT, LOST_HEAP_MAP_FULL, 1);
        return 0;
    }
    /* A huge page may be given back in parts, so any of them may stand for it. */
    if (find_page(watch->table, address) & FOUND_HUGE)
        address ^= bpf_get_prandom_u32() & ((1UL << level_shift(1)) - 1);
    u32 origin = follow_mapping(scratch, process, watch, address), weight = weigh_touch(process);
    if (!weight || !start_sample(scratch, task, KIND_ID_RESIDENT, 0))
        return 0;
    drop_gone_pages(watch);
    if (watch->count == WATCHED_PAGES_MAX)
        merge_light_pages(watch);
    struct watched_page *page = page_at(watch, watch->count);
    if (!page)
        return 0;
    u64 found = find_page(watch->table, address);
    note_size(process, task);
    *page = (struct watched_page){.address = address >> page_shift << page_shift,
                                  .origin = origin,
                                  .frame = (u32)(found >> FOUND_FRAME_SHIFT),
                                  .weight = weight,
                                  .serial = __sync_fetch_and_add(&last_touch_serial, 1),
                                  .touched = process->seen,
                                  .is_huge = !!(found & FOUND_HUGE)};
    watch->count++;
    count_page(watch, page, 1);
    process->left_over = shortfall_of(process, watch);
    scratch->sample.detail = page->serial;
    scratch->sample.count = 0; /* It is stored only as a part of profiles. */
    return 1;
}

SUBPROGRAM int note_newest_stack(u64 stack_id)
{
    struct watch *watch = watch_of(bpf_get_current_task_btf());
    struct watched_page *page = watch ? page_at(watch, watch->count - 1) : 0;
    if (page)
        page->stack = (u16)stack_id;
    return 0;
}

/* This keeps the loops of claim_process off the stack of the unwinder. */
SUBPROGRAM int claim_if_due(u64 address, u64 faults)
{
    struct resident_process *process = paging.is_known ? claim_process(bpf_get_current_task_btf()) : 0;
    if (!process)
        return 0;
    if (count_fault(process, address, faults) && weigh_touch(process))
        return 1;
    release_process(process);
    return 0;
}

SEC("perf_event")
int on_page_fault(struct page_fault_context *context)
{
    TIME_SOME_RUNS;
    if (!claim_if_due(context->address, context->faults))
        return 0;
    struct resident_process *process =
        bpf_task_storage_get(&resident_processes, bpf_get_current_task_btf()->group_leader, 0, 0);
    if (!process)
        return 0;
    struct unwind_scratch *scratch = claim_scratch(KIND_ID_RESIDENT, 1);
    if (scratch && watch_page(scratch, process, context->address)) {
        finish_sample(scratch);
        note_newest_stack(scratch->sample.stack_id);
    }
    if (scratch)
        release_scratch(scratch);
    release_process(process);
    return 0;
}

/* Returns the size of the record, or 0 if the ring had no room. */
INLINE u64 send_profile(struct task_struct *task, const struct resident_process *process, struct watch *watch,
                        enum profile_occasion occasion)
{
    struct resident_record head = {.private_pages = (u64)process->private_pages,
                                   .file_pages = (u64)process->file_pages,
                                   .seen = process->seen,
                                   .occasion = occasion,
                                   .lacks_page_tables = !paging.is_known};
    if (!identify_task(task->group_leader, &head.task))
        return 0;
    if (head.task.exec != process->exec) {
        head.task.exec = process->exec;
        __builtin_memcpy(head.task.name, process->program, NAME_SIZE);
        __builtin_memcpy(head.task.program, process->program, NAME_SIZE);
    }
    head.epoch = introduce_cgroup_of(task, &head.task);
    head.time = bpf_ktime_get_boot_ns();
    u64 count = watch && occasion != PROFILE_UNWANTED ? watch->count : 0;
    OPAQUE(count);
    if (count > WATCHED_PAGES_MAX || (process->has_ended && occasion == PROFILE_WHILE_RUNNING))
        return 0;
    u64 size = sizeof(head) + count * sizeof(struct watched_page);
    u64 flags =
        bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >= settings.wake_at ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
    head.record = (struct record){RECORD_RESIDENT, 0, (u32)size};
    if (!watch)
        return bpf_ringbuf_output(&ring, &head, sizeof(head), flags) ? 0 : sizeof(head);
    watch->head = head;
    return bpf_ringbuf_output(&ring, watch, size, flags) ? 0 : size;
}

INLINE int is_profile_due(const struct resident_process *process, const struct watch *watch)
{
    s64 pages = process->private_pages + process->file_pages, growth = pages - process->sent_pages;
    s64 change = (growth < 0 ? -growth : growth) + (watch ? watch->change : 0);
    if (!process->sent_at)
        return watch || process->private_pages >= NOTABLE_BYTES >> page_shift;
    return (change >= NOTABLE_BYTES >> page_shift && change * NOTABLE_PART >= pages) || process->sent_in != resends ||
           bpf_ktime_get_boot_ns() - process->sent_at >= RESIDENT_RESEND_INTERVAL;
}

/* Writes a byte for each 64 that it puts in the ring, roughly. */
SEC("iter/task")
int look_at_memory(struct bpf_iter__task *context)
{
    static const char cost[WATCHED_PAGES_MAX / 2];
    struct task_struct *task = context->task;
    if (!paging.was_sought)
        learn_paging();
    /* Any thread stands in for a main thread that has left. */
    if (!task || (task->pid != task->tgid && task->group_leader->mm))
        return 0;
    struct resident_process *process = claim_process(task);
    if (!process)
        return 0;
    struct watch *watch = process->has_watch ? watch_of(task) : 0;
    s64 growth = owned_pages(mm_of(task)) - process->owned, before = process->private_pages;
    process->owned += growth;
    process->refaulted -= growth;
    process->has_shrunk |= growth < 0;
    note_size(process, task);
    if (watch && (process->has_faulted || process->private_pages != before || watch->weight != watch->settled_weight)) {
        watch->faulted_size = 0;
        check_process(process, watch, CHECK_AND_SETTLE);
        drop_gone_pages(watch);
    } else if (!watch && process->owned < process->older) {
        process->older = process->owned;
    }
    process->has_faulted = process->has_shrunk = process->refaulted = 0;
    if (!is_young(task) && is_profile_due(process, watch) &&
        send_profile(task, process, watch, PROFILE_WHILE_RUNNING)) {
        process->sent_pages = process->private_pages + process->file_pages;
        process->sent_at = bpf_ktime_get_boot_ns();
        process->sent_in = resends;
        if (watch)
            watch->change = 0;
        bpf_seq_write(context->meta->seq, cost, watch ? sizeof(cost) : 2);
    }
    release_process(process);
    return 0;
}

/* The last profile is as of the last sample or look, and so from before a program frees everything on its way out. */
INLINE void end_profile(struct task_struct *task, int was_killed)
{
    struct resident_process *process = bpf_task_storage_get(&resident_processes, task->group_leader, 0, 0);
    if (!process || (!process->sent_at && !process->has_watch) || __sync_lock_test_and_set(&process->has_ended, 1))
        return;
    enum profile_occasion occasion = process->sent_at || !is_young(task) ? PROFILE_AT_END : PROFILE_UNWANTED;
    send_profile(task, process, process->has_watch ? watch_of(task) : 0, was_killed ? PROFILE_AT_KILL : occasion);
    bpf_map_delete_elem(&watches, &(u32){task->tgid});
}

SEC("tp_btf/sched_process_exit")
int on_memory_exit(u64 *arguments __attribute__((unused)))
{
    TIME_EVERY_RUN;
    struct task_struct *task = bpf_get_current_task_btf();
    if (!task->signal->live.counter)
        end_profile(task, BPF_CORE_READ((const struct signal_struct___killed *)task->signal, oom_mm) != 0);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int on_memory_exec(u64 *arguments)
{
    TIME_EVERY_RUN;
    struct task_struct *task = bpf_get_current_task_btf();
    end_profile(task, 0);
    /* Another thread has taken the main thread's place, and what was kept with that one has gone. */
    if ((int)arguments[1] != task->pid)
        bpf_map_delete_elem(&watches, &(u32){task->tgid});
    bpf_task_storage_delete(&resident_processes, task);
    return 0;
}
