/*
 * Time off the CPU. A wait is weighed when it ends and its length is known, so only the waits that are sampled get
 * unwound. Before each commit, an iterator visits the threads that are still waiting, and takes a snapshot of each new
 * stack.
 */
#pragma once

/* A sample's `variant`. */
enum wait_reason {
    REASON_SLEEPING,
    REASON_DISK,
    REASON_STOPPED,
    REASON_RUNNABLE,
};

enum {
    SNAPSHOT_COST = 64 /* what visit_waiting_task writes for a thread whose stack it copies */
};

#ifdef __bpf__ /* daemon/kinds/offcpu.c shares what is above */

#include "bpf/core/samples.h"
#include "bpf/core/sieve.h"

/* A stack is sent again after this long, in case the daemon has lost it. */
#define SNAPSHOT_AGE_MAX 60000000000UL

enum {
    LOCK_HAS_WRITER_OR_QUEUE = 3,
    LOCK_POLLS_MAX = 200000 /* about a millisecond */
};

struct wait {
    u64 since;     /* when the part of the wait that is not yet counted began; 0 while on a CPU */
    u64 run_delay; /* the scheduler's total of the task's waits for a CPU, when this wait began */
    u64 snapshot_key, snapshot_time;
    struct sieve sieve;
    u32 reason; /* an enum wait_reason */
    u32 is_checked, is_in_family;
};

MAP(waits, BPF_MAP_TYPE_TASK_STORAGE, int, struct wait, 0, BPF_F_NO_PREALLOC);

const volatile u32 only_looks; /* Take each waiting thread once, at the end. */
u64 last_listing;

/* Never call this within the scheduler. Before Linux 6.4 it can wake kswapd, which takes a lock that is held there. */
INLINE void prepare_for_waits(struct task_struct *task)
{
    if (!(task->flags & PF_KTHREAD) && task->pid) /* kernel threads wait for nothing but work */
        bpf_task_storage_get(&waits, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

SEC("tp_btf/sched_process_fork")
int on_new_task(u64 *arguments)
{
    prepare_for_waits((struct task_struct *)arguments[1]);
    return 0;
}

/* NULL for a task that is not sampled. */
INLINE struct wait *wait_of(struct task_struct *task)
{
    struct wait *wait = bpf_task_storage_get(&waits, task, 0, 0);
    if (!wait || !is_in_chosen_cgroup(task))
        return 0;
    if (!wait->is_checked) {
        wait->is_in_family = is_in_chosen_family(task);
        wait->is_checked = 1;
        sieve_start(&wait->sieve, bpf_get_prandom_u32(), period_of(KIND_ID_OFFCPU));
    }
    return wait->is_in_family ? wait : 0;
}

INLINE u64 run_delay_of(const struct task_struct *task)
{
    return bpf_core_field_exists(task->sched_info) ? task->sched_info.run_delay : 0;
}

INLINE enum wait_reason reason_to_sleep(const struct task_struct *task)
{
    if (task->__state & TASK_STOPPED_OR_TRACED)
        return REASON_STOPPED;
    return BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? REASON_DISK : REASON_SLEEPING;
}

SEC("tp_btf/sched_switch")
int on_switch(u64 *arguments)
{
    struct task_struct *task = (struct task_struct *)arguments[1];
    struct wait *wait = bpf_task_storage_get(&waits, task, 0, 0);
    if (!wait || !wait->is_in_family)
        return 0;
    /* The first argument says that it was preempted, and the last is its state. */
    wait->reason = arguments[0] || !(u32)arguments[3] ? REASON_RUNNABLE : reason_to_sleep(task);
    wait->run_delay = run_delay_of(task);
    wait->since = bpf_ktime_get_boot_ns();
    return 0;
}

/*
 * bpf_get_task_stack leaves out the scheduler's functions. bpf_get_stack does not, so with it a wait would have one
 * stack while it lasts and another when it ends.
 */
INLINE void take_kernel_stack_of(struct unwind_scratch *scratch, struct task_struct *task)
{
    keep_kernel_frames(scratch, bpf_get_task_stack(task, scratch->frames, KERNEL_FRAMES_MAX * 8, 0));
}

INLINE void sample_wait(enum wait_reason reason, u64 weight, u64 end)
{
    struct unwind_scratch *scratch = weight ? claim_scratch(KIND_ID_OFFCPU, 1) : 0;
    if (!scratch)
        return;
    if (start_sample(scratch, bpf_get_current_task_btf(), KIND_ID_OFFCPU, weight)) {
        scratch->sample.time = end - weight;
        scratch->sample.variant = reason;
        take_kernel_stack_of(scratch, bpf_get_current_task_btf());
        finish_sample(scratch);
    }
    release_scratch(scratch);
}

/* Runs in the task that has just got a CPU. The time asleep and the time in the run queue are separate samples. */
INLINE void end_wait(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct wait *wait = wait_of(task);
    u64 since = wait ? __sync_lock_test_and_set(&wait->since, 0) : 0;
    if (!since)
        return;
    u64 now = bpf_ktime_get_boot_ns(), length = now > since ? now - since : 0;
    u64 queued = wait->reason == REASON_RUNNABLE ? length : run_delay_of(task) - wait->run_delay;
    queued = queued < length ? queued : length;
    u64 slept = sieve_weigh(&wait->sieve, length - queued, period_of(KIND_ID_OFFCPU));
    u64 in_queue = sieve_weigh(&wait->sieve, queued, period_of(KIND_ID_OFFCPU));
    sample_wait(wait->reason, slept, now - queued);
    sample_wait(REASON_RUNNABLE, in_queue, now);
}

SEC("tp_btf/sched_exit_tp")
int on_schedule_return(u64 *arguments)
{
    if (arguments[0])
        end_wait();
    return 0;
}

/* Kernels before 6.16 lack that tracepoint. */
SEC("kprobe")
int on_switch_finished(void *context __attribute__((unused)))
{
    end_wait();
    return 0;
}

/* True once a reader would get the lock on the process's mappings without waiting. */
static long poll_mappings_lock(u32 step __attribute__((unused)), struct loop_context *loop)
{
    const struct mm_struct *mm = (const void *)loop->scratch->mm;
    /* With PREEMPT_RT, a writer clears the sign bit as soon as it asks for the lock, and sets it when it is done. */
    if (bpf_core_field_exists(mm->mmap_lock.rwbase))
        return BPF_CORE_READ(mm, mmap_lock.rwbase.readers.counter) < 0;
    return !(BPF_CORE_READ(mm, mmap_lock.count.counter) & LOCK_HAS_WRITER_OR_QUEUE);
}

/* Copying from the task would wait for that lock, and a hung process must not hang fprofd. */
INLINE int can_copy_from(struct unwind_scratch *scratch, const struct task_struct *task)
{
    scratch->mm = (u64)task->mm;
    return scratch->mm &&
           bpf_loop(LOCK_POLLS_MAX, poll_mappings_lock, &(struct loop_context){scratch, 0}, 0) != LOCK_POLLS_MAX;
}

/* Another task's stack is not in reach of the unwinder, so it always goes to the daemon to be finished. */
INLINE void send_foreign_stack(struct unwind_scratch *scratch, struct task_struct *task, u64 round)
{
    take_kernel_stack_of(scratch, task);
    if (!load_user_state(scratch, task))
        return;
    if (!can_copy_from(scratch, task)) {
        scratch->sample.end = STACK_INCOMPLETE;
        return;
    }
    scratch->sample.end = STACK_NEEDS_TABLE;
    scratch->switches = 1 + task->nvcsw + task->nivcsw;
    /* Each thread adds to its process's mappings, so listing them for each would take quadratic time. */
    u64 listing = mix(process_key(&scratch->sample.task), round) | 1, is_listed = listing == last_listing;
    last_listing = !scratch->is_short_of_room && send_foreign_late_pieces(scratch, task, (u32)is_listed) ? listing : 0;
}

/*
 * Writes one byte of output for each sample, and many for a sample with its stack. The daemon reads a little output at
 * a time, and so can empty the ring before it fills.
 */
SEC("iter.s/task")
int visit_waiting_task(struct bpf_iter__task *context)
{
    static const char cost[SNAPSHOT_COST];
    struct task_struct *task = context->task;
    if (!task || task->exit_state)
        return 0;
    prepare_for_waits(task);
    struct wait *wait = wait_of(task);
    struct unwind_scratch *scratch = scratch_numbered(settings.first_shared_scratch - 1);
    if (!wait || !scratch || BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu))
        return 0;
    u64 switches = task->nvcsw + task->nivcsw, since = wait->since, now = bpf_ktime_get_boot_ns();
    enum wait_reason reason = task->__state ? reason_to_sleep(task) : REASON_RUNNABLE;
    if (!since && !only_looks) { /* it was waiting before sampling began */
        wait->reason = reason;
        wait->run_delay = run_delay_of(task);
        __sync_val_compare_and_swap(&wait->since, 0, now);
        return 0;
    }
    /* Skip a thread that has been woken: it will soon run, and report how long it slept. */
    if ((reason == REASON_RUNNABLE && wait->reason != REASON_RUNNABLE && !only_looks) || since > now ||
        !start_sample(scratch, task, KIND_ID_OFFCPU, since ? now - since : 1))
        return 0;
    scratch->sample.time = since ? since : now;
    scratch->sample.variant = reason;
    u64 key = mix(mix(process_key(&scratch->sample.task), (u64)resends << 32 | scratch->sample.task.tid), switches) | 1;
    int is_new = key != wait->snapshot_key || now - wait->snapshot_time > SNAPSHOT_AGE_MAX;
    scratch->sample.detail = key;
    if (lacks_exec_path(scratch) && can_copy_from(scratch, task))
        send_exec_path(scratch, task);
    if (is_new)
        send_foreign_stack(scratch, task, context->meta->session_id);
    else
        scratch->sample.end = STACK_AS_BEFORE;
    /* so that no later sample reuses this stack */
    scratch->sample.detail += scratch->sample.end == STACK_INCOMPLETE;
    bpf_seq_write(context->meta->seq, cost, is_new ? sizeof(cost) : 1);
    /* If it has run meanwhile, the stack is worthless, and it has counted the wait itself. */
    if (BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) || task->nvcsw + task->nivcsw != switches ||
        (since && __sync_val_compare_and_swap(&wait->since, since, now) != since))
        return 0;
    int was_sent = send_sample(scratch);
    count_sample(KIND_ID_OFFCPU, 1, was_sent);
    if (is_new && was_sent && scratch->sample.end != STACK_INCOMPLETE) {
        wait->snapshot_key = key;
        wait->snapshot_time = now;
    }
    return 0;
}

#endif
