/* Time off the CPU. A wait is weighed when it ends and its length is known, so only the waits that are sampled get
 * unwound. */
#pragma once

#include "bpf/core/lasting_waits.h"

/* A thread that waits again at the same site, after this little work, is trying again. */
#define RETRY_CPU_TIME 500000UL
/* A task that held a CPU for less than this is seldom the reason why another had to wait for it. */
#define LONG_TURN 200000UL

struct watched_cpu {
    u64 last_switch, long_turn_end;
    struct program_name last_holder, long_holder;
    u32 round, switches;
};

MAP(watched_cpus, BPF_MAP_TYPE_PERCPU_ARRAY, u32, struct watched_cpu, 1, 0);

const volatile u32 switches_per_round; /* The daemon is woken if a CPU has so many. 0 for no limit. */

INLINE void note_switch(const struct task_struct *previous, u64 now)
{
    struct watched_cpu *cpu = bpf_map_lookup_elem(&watched_cpus, &(u32){0});
    if (!cpu)
        return;
    cpu->last_holder = program_name_of(previous);
    if (now - cpu->last_switch >= LONG_TURN) {
        cpu->long_holder = cpu->last_holder;
        cpu->long_turn_end = now;
    }
    cpu->last_switch = now;
    cpu->switches = cpu->round == wait_window.round ? cpu->switches + 1 : 1;
    cpu->round = wait_window.round;
    if (switches_per_round && cpu->switches == switches_per_round) {
        struct record record = {RECORD_MANY_SWITCHES, 0, sizeof(record)};
        bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
    }
}

/* Who has had this CPU, while the current task has waited for it since that time. */
INLINE struct program_name holder_since(u64 time)
{
    const struct watched_cpu *cpu = bpf_map_lookup_elem(&watched_cpus, &(u32){0});
    if (!cpu)
        return (struct program_name){0};
    return cpu->long_turn_end > time + LONG_TURN / 2 ? cpu->long_holder : cpu->last_holder;
}

/* From 3.13 on, Python waits for any of its locks on a word in the waiting function's own frame. */
INLINE int waits_on_own_frame(const struct pt_regs *regs)
{
    enum {
        INNERMOST_FRAMES_SIZE = 1024
    };
    return is_futex(system_call_of(regs)) && first_argument_of(regs) - regs->sp < INNERMOST_FRAMES_SIZE;
}

/* 0 if it is not known. One site may wait for many locks. A condition variable has two words that take turns. */
INLINE u64 awaited_object(struct task_struct *task)
{
    const struct pt_regs *regs = registers_of(task);
    if (system_call_of(regs) < 0 || waits_on_own_frame(regs))
        return 0;
    return mix(wait_site(task), first_argument_of(regs) / 8) | 1;
}

/* The GIL and many other locks are waited for with a timeout, and their holder is to be charged for all the tries. */
INLINE int tries_again(const struct wait *wait, struct task_struct *task)
{
    return wait->timed_out_object && cpu_time_of(task) - wait->timed_out_cpu_time < RETRY_CPU_TIME &&
           wait->timed_out_object == awaited_object(task);
}

SEC("tp_btf/sched_switch")
int on_switch(u64 *arguments)
{
    TIME_SOME_RUNS;
    struct task_struct *task = (struct task_struct *)arguments[1];
    u64 now = bpf_ktime_get_boot_ns();
    note_switch(task, now);
    struct wait *wait = bpf_task_storage_get(&waits, task, 0, 0);
    if (!wait || !wait->is_in_family)
        return 0;
    /* The first argument says that it was preempted, and the last is its state. */
    int can_run = arguments[0] || !(u32)arguments[3];
    note_start_of_wait(wait, task, can_run);
    if (!can_run && !tries_again(wait, task))
        wait->began = now;
    wait->since = now;
    return 0;
}

OWN_FRAME int start_ended_sample(struct unwind_scratch *scratch, struct wait *wait, const struct due_sample *due)
{
    struct task_struct *task = bpf_get_current_task_btf();
    enum wait_reason reason = (enum wait_reason)due->reason;
    if (!start_wait_sample(scratch, task, KIND_ID_OFFCPU, due->weight, due->part))
        return 0;
    __sync_fetch_and_add(&wait_samples_taken, 1);
    scratch->sample.variant = (u8)refine_reason(task, reason, 1);
    scratch->sample.detail = is_runnable(reason) ? 0 : key_of_wait(task, wait);
    name_other_program(scratch, reason == REASON_PREEMPTED                ? holder_since(due->detail)
                                : wait->has_waker && !is_runnable(reason) ? wait->waker
                                                                          : (struct program_name){0});
    take_kernel_stack_of(scratch, task);
    return 1;
}

INLINE void sample_wait(struct wait *wait, const struct due_sample *due)
{
    struct unwind_scratch *scratch = due->weight ? claim_scratch(KIND_ID_OFFCPU, 1) : 0;
    if (!scratch)
        return;
    if (start_ended_sample(scratch, wait, due))
        finish_sample(scratch);
    release_scratch(scratch);
}

INLINE void end_sleep(struct wait *wait, struct task_struct *task, u64 from, u64 to)
{
    u64 site = wait_site(task);
    wait->timed_out_object = wait->has_waker ? 0 : awaited_object(task);
    wait->timed_out_cpu_time = cpu_time_of(task);
    struct watched part = watched_part(from, to);
    u64 weight = !wait->is_weighed ? weigh_wait(wait, stream_key(task, site, wait->reason), part.length)
                                   : (part.length * wait->factor + WHOLE_FACTOR - 1) / WHOLE_FACTOR;
    wait->ended[0] = (struct due_sample){weight, part, from, wait->reason};
}

INLINE void end_queueing(struct wait *wait, struct task_struct *task, u64 from, u64 to)
{
    struct watched part = watched_part(from, to);
    if (!part.length)
        return;
    /* If a quota stopped it for a part of the time, one reason is drawn by length. */
    u64 throttled = throttled_time_of(wait->throttling_queue) - wait->throttled_time;
    int was_throttled =
        wait->reason == REASON_THROTTLED ||
        (wait->throttling_queue && throttled && (bpf_get_prandom_u32() >> 16) * (to - from) >> 16 < throttled);
    enum wait_reason reason = was_throttled ? REASON_THROTTLED : REASON_PREEMPTED;
    wait->ended[1] =
        (struct due_sample){weigh_wait(wait, stream_key(task, 0, reason), part.length), part, from, reason};
}

OWN_FRAME void weigh_ended_wait(struct wait *wait, u64 since)
{
    struct task_struct *task = bpf_get_current_task_btf();
    u64 now = bpf_ktime_get_boot_ns(), length = now > since ? now - since : 0;
    u64 queued = is_runnable(wait->reason) ? length : run_delay_of(task) - wait->run_delay;
    queued = queued < length ? queued : length;
    wait->ended[0].weight = wait->ended[1].weight = 0;
    if (!is_runnable(wait->reason))
        end_sleep(wait, task, since, now - queued);
    end_queueing(wait, task, now - queued, now);
}

/* Runs in the task that has just got a CPU. The time asleep and the time in the run queue are separate samples. */
INLINE void end_wait(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct wait *wait = wait_of(task);
    u64 since = wait ? __sync_lock_test_and_set(&wait->since, 0) : 0;
    if (!since || wait->switches != switches_of(task))
        return;
    weigh_ended_wait(wait, since);
    sample_wait(wait, &wait->ended[0]);
    sample_wait(wait, &wait->ended[1]);
}

SEC("tp_btf/sched_exit_tp")
int on_schedule_return(u64 *arguments)
{
    TIME_SOME_RUNS;
    if (arguments[0])
        end_wait();
    return 0;
}

/* Kernels before 6.16 lack that tracepoint. */
SEC("kprobe")
int on_switch_finished(void *context __attribute__((unused)))
{
    TIME_SOME_RUNS;
    end_wait();
    return 0;
}

/*
 * Writes one byte of output for each sample, and many for a sample with its stack. The daemon reads a little output at
 * a time, and so can empty the ring before it fills.
 */
SEC("iter.s/task")
int visit_waiting_task(struct bpf_iter__task *context)
{
    static const char output[SNAPSHOT_OUTPUT];
    struct task_struct *task = context->task;
    if (!task || task->exit_state)
        return 0;
    prepare_for_waits(task);
    struct wait *wait = wait_of(task);
    u64 switches = switches_of(task);
    if (!wait || has_run_since(task, switches))
        return 0;
    u64 since = wait->since, now = bpf_ktime_get_boot_ns();
    if (!since || wait->switches != switches) {
        adopt_wait(wait, task, since, now);
        if (!only_looks)
            return 0;
        since = now;
    }
    struct watched part = only_looks ? (struct watched){1, now} : watched_part(since, now);
    /* While the window is open, a thread that has been woken will soon run, and count its own wait. */
    int will_count_itself = wait->woken || (wait_samples_budget && !wait->was_visited && now - since < YOUNG_WAIT);
    if (!part.length || (will_count_itself && now < wait_window.end))
        return 0;
    passes += last_pass_id != context->meta->session_id;
    last_pass_id = context->meta->session_id;
    enum wait_reason reason = reason_so_far(wait, task, since, part.length);
    u64 weight = weigh_lasting_wait(wait, task, reason, part.length);
    wait->was_visited = 1;
    struct unwind_scratch *scratch = scratch_numbered(settings.first_shared_scratch - 1);
    if (!weight || !scratch || !start_wait_sample(scratch, task, KIND_ID_OFFCPU, weight, part)) {
        __sync_val_compare_and_swap(&wait->since, since, now);
        return 0;
    }
    scratch->sample.variant = (u8)reason;
    name_other_program(scratch, (struct program_name){0});
    int is_new = add_snapshot(scratch, wait, task, last_pass_id, now);
    bpf_seq_write(context->meta->seq, output, is_new ? sizeof(output) : 1);
    /* If it has run meanwhile, the stack is worthless, and it has counted the wait itself. */
    if (has_run_since(task, switches) || __sync_val_compare_and_swap(&wait->since, since, now) != since)
        return 0;
    int was_sent = send_sample(scratch);
    count_sample(KIND_ID_OFFCPU, scratch->sample.count, was_sent);
    if (was_sent && scratch->sample.end != STACK_INCOMPLETE) {
        wait->snapshot_key = scratch->sample.detail;
        wait->snapshot_used = now;
    }
    return 0;
}
