/* What the kernel can tell about where and why a thread waits, without unwinding its stack. */
#pragma once

#include "bpf/core/abi_waits.h"
#include "bpf/core/user_stack.h"

#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFIFO 0010000

enum {
    TCP_LISTEN = 10,
    DEPTH_CLASSES = 8,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct cfs_rq {
    int throttle_count;
    u64 throttled_clock_pelt_time;
};

struct sched_entity {
    u64 sum_exec_runtime, prev_sum_exec_runtime;
    struct cfs_rq *cfs_rq;
};

struct sched_info___waits {
    unsigned long long last_arrival;
};

struct task_struct___waits {
    struct sched_entity se;
    struct sched_info___waits sched_info;
    _Bool throttled; /* since Linux 6.18 */
};

struct pt_regs {
    unsigned long ip, sp, pc, orig_ax, di, si;
    int syscallno;
    u64 regs[31];
};

struct sock_common {
    volatile unsigned char skc_state;
};

struct socket {
    struct sock *sk; /* It starts with a struct sock_common. */
};

struct file___waits {
    void *private_data;
};

struct inode___waits {
    unsigned short i_mode;
};

#pragma clang attribute pop

#define scheduling_of(task) ((const struct task_struct___waits *)(task))
#define registers_of(task) ((const struct pt_regs *)bpf_task_pt_regs(task))

/* The number is negative if a fault or an interrupt brought the task into the kernel. */
#ifdef ARCH_ARM64
#define system_call_of(regs) ((s64)(regs)->syscallno)
#define instruction_of(regs) (regs)->pc
#define first_argument_of(regs) (regs)->regs[0]
#define second_argument_of(regs) (regs)->regs[1]
#define is_futex(call) ((call) == 98)
#define is_poll(call) ((call) == 73)
#define is_select(call) ((call) == 72)
#define is_read_or_write(call) ((call) == 63 || (call) == 64)
#else
#define system_call_of(regs) ((s64)(regs)->orig_ax)
#define instruction_of(regs) (regs)->ip
#define first_argument_of(regs) (regs)->di
#define second_argument_of(regs) (regs)->si
#define is_futex(call) ((call) == 202)
#define is_poll(call) ((call) == 7 || (call) == 271)
#define is_select(call) ((call) == 23 || (call) == 270)
#define is_read_or_write(call) ((call) == 0 || (call) == 1)
#endif

INLINE u64 switches_of(const struct task_struct *task)
{
    return task->nvcsw + task->nivcsw;
}

INLINE u64 cpu_time_of(const struct task_struct *task)
{
    return scheduling_of(task)->se.sum_exec_runtime;
}

/* The scheduler's total of the task's waits for a CPU. */
INLINE u64 run_delay_of(const struct task_struct *task)
{
    return bpf_core_field_exists(task->sched_info) ? task->sched_info.run_delay : 0;
}

/* When it last ran, by the scheduler's own clock. */
INLINE u64 last_run_of(const struct task_struct *task)
{
    const struct task_struct___waits *own = scheduling_of(task);
    if (!bpf_core_field_exists(own->sched_info))
        return 0;
    return own->sched_info.last_arrival + own->se.sum_exec_runtime - own->se.prev_sum_exec_runtime;
}

INLINE enum wait_reason reason_to_sleep(const struct task_struct *task)
{
    if (task->__state & TASK_STOPPED_OR_TRACED)
        return REASON_STOPPED;
    return BPF_CORE_READ_BITFIELD(task, in_iowait) ? REASON_DISK : REASON_SLEEPING;
}

/* Before Linux 6.18 a quota stops a whole run queue, and so also the tasks that wait in it already. Else this is 0. */
INLINE u64 throttling_queue_of(const struct task_struct *task)
{
    const struct task_struct___waits *own = scheduling_of(task);
    if (bpf_core_field_exists(own->throttled) || !bpf_core_field_exists(struct cfs_rq, throttle_count))
        return 0;
    return (u64)BPF_CORE_READ(own, se.cfs_rq);
}

/* The total of that queue's stops that are over. */
INLINE u64 throttled_time_of(u64 queue_address)
{
    const struct cfs_rq *queue = (const void *)queue_address;
    if (!bpf_core_field_exists(queue->throttled_clock_pelt_time) || !queue)
        return 0;
    return BPF_CORE_READ(queue, throttled_clock_pelt_time);
}

INLINE enum wait_reason reason_to_queue(const struct task_struct *task)
{
    if (bpf_core_field_exists(scheduling_of(task)->throttled))
        return scheduling_of(task)->throttled ? REASON_THROTTLED : REASON_PREEMPTED;
    const struct cfs_rq *queue = (const void *)throttling_queue_of(task);
    return queue && BPF_CORE_READ(queue, throttle_count) ? REASON_THROTTLED : REASON_PREEMPTED;
}

SUBPROGRAM u32 reason_to_poll(u64 task_address, u32 descriptor)
{
    const struct task_struct *task = (const void *)task_address;
    const struct file *file = 0;
    bpf_probe_read_kernel(&file, sizeof(u64), BPF_CORE_READ(task, files, fdt, fd) + descriptor);
    const struct inode___waits *inode = (const void *)BPF_CORE_READ(file, f_inode);
    u32 type = BPF_CORE_READ(inode, i_mode) & S_IFMT;
    if (type != S_IFSOCK)
        return type == S_IFIFO ? REASON_POLLING_PIPE : REASON_SLEEPING;
    const struct socket *socket = BPF_CORE_READ((const struct file___waits *)file, private_data);
    const struct sock_common *state = (const void *)BPF_CORE_READ(socket, sk);
    return BPF_CORE_READ(state, skc_state) == TCP_LISTEN ? REASON_SLEEPING : REASON_POLLING_SOCKET;
}

/*
 * A hash that mostly differs between a program's places of waiting, and is the same in each thread and each process.
 * The depth of the stack stands in for the callers. A thread's own storage lies at the top of its stack.
 */
INLINE u64 wait_site(struct task_struct *task)
{
    const struct pt_regs *regs = registers_of(task);
    if (system_call_of(regs) < 0)
        return 1;
    u64 top = task->pid == task->tgid ? task->mm->start_stack : thread_pointer_of(task);
    u64 depth_class = (mix(0, top - regs->sp) >> 32) % DEPTH_CLASSES;
    /* One function reads pipes and sockets alike, and each cause should have samples of its own. */
    u64 file_type =
        is_read_or_write(system_call_of(regs)) ? reason_to_poll(address_of(task), (u32)first_argument_of(regs)) : 0;
    return (u64)system_call_of(regs) << 32 | file_type << 24 | (instruction_of(regs) & 0xfff) << 8 | depth_class << 1 |
           1;
}

/*
 * An event loop and a read with a timeout have the same kernel stack, and differ only in what they poll. A program that
 * may sleep can ask this of any task, and any other only of the current one.
 */
INLINE enum wait_reason refine_reason(struct task_struct *task, enum wait_reason reason, int is_current)
{
    const struct pt_regs *regs = registers_of(task);
    s64 call = system_call_of(regs);
    if (reason != REASON_SLEEPING || !(is_poll(call) || is_select(call)))
        return reason;
    u32 count = (u32)(is_poll(call) ? second_argument_of(regs) : first_argument_of(regs));
    if (!count)
        return REASON_POLLING_NOTHING;
    if (count > 1 || !is_poll(call))
        return reason;
    int descriptor = -1;
    const void *address = (const void *)first_argument_of(regs);
    long failed = is_current ? bpf_probe_read_user(&descriptor, sizeof(descriptor), address)
                             : bpf_copy_from_user_task(&descriptor, sizeof(descriptor), address, task, 0);
    return failed || descriptor < 0 ? reason : reason_to_poll(address_of(task), (u32)descriptor);
}
