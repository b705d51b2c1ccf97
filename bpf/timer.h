/*
 * CPU time. A timer with a fixed period keeps step with periodic work, so fprofd keeps giving each CPU's timer another
 * period, a little off the nominal one. Every sample still weighs the nominal period: time is cut into such periods,
 * and a tick stands for those that began since the tick before. That is mostly one, and now and then none or two.
 */
#pragma once

#include "bpf/samples.h"

#define THROTTLED (~0UL) /* the kernel's MAX_INTERRUPTS */

struct tick {
    u64 periods;      /* that it stands for */
    u64 period_start; /* of the last of them, on CLOCK_MONOTONIC */
};

/* Goes by when the tick was due, because an idle CPU answers an interrupt later than a busy one. */
INLINE struct tick count_periods(struct cpu_timer *timer, const struct perf_event *event)
{
    u64 id = BPF_CORE_READ(event, id), due = (u64)BPF_CORE_READ(event, hw.hrtimer._softexpires);
    u64 interval = BPF_CORE_READ(event, hw.sample_period);
    if (timer->event != id)
        *timer = (struct cpu_timer){id, due - interval, interval, 0};
    /* A new interval starts somewhere within the old one. */
    u64 longest_gap = interval == timer->interval ? interval : interval + timer->interval;
    u64 since = due - timer->last_due > longest_gap ? due - longest_gap : timer->last_due;
    /* Ticks are skipped while one is late or at work, so it was the task of that one that had the CPU. */
    if (since != timer->last_due && timer->was_in_scope)
        count_lost(TAKES_CPU, LOST_TIMER_SKIPPED, since / settings.period - timer->last_due / settings.period);
    timer->last_due = due;
    timer->interval = interval;
    return (struct tick){due / settings.period - since / settings.period, due - due % settings.period};
}

/*
 * The kernel stops a timer that fires too often between two of the scheduler's ticks, until the next of those. An idle
 * CPU has none, so work that comes to it in brief bursts would never be seen.
 */
INLINE void report_throttling(const struct unwind_host *host, const struct perf_event *event)
{
    if (BPF_CORE_READ(event, hw.interrupts) != THROTTLED)
        return;
    struct record record = record_header(host, RECORD_TIMER_THROTTLED, sizeof(record));
    bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
}

/* The idle task counts only while it serves an interrupt, which runs on a stack of its own. */
INLINE int is_idle(struct task_struct *task, const struct saved_registers *regs)
{
    return !task->pid && regs->sp >= (u64)BPF_CORE_READ(task, stack) && regs->sp <= (u64)bpf_task_pt_regs(task);
}

SEC("perf_event")
int on_timer(struct bpf_perf_event_data *context)
{
    struct unwind_host *host = host_numbered(bpf_get_smp_processor_id());
    if (!host)
        return 0;
    const struct perf_event *event = BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event);
    report_throttling(host, event);
    struct tick tick = count_periods(&host->timer, event);
    struct task_struct *task = bpf_get_current_task_btf();
    host->timer.was_in_scope = !is_idle(task, &context->regs) && is_in_chosen_cgroup(bpf_get_current_task()) &&
                               is_in_chosen_family(task) && start_sample(host, task, TAKES_CPU, settings.period);
    if (!host->timer.was_in_scope || !tick.periods)
        return 0;
    host->sample.count = (u32)tick.periods;
    host->sample.period_age = bpf_ktime_get_ns() - tick.period_start;
    take_kernel_stack(host, context, !is_user_mode(&context->regs));
    finish_sample(host);
    return 0;
}
