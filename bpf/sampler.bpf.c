/* The BPF programs. on_timer takes the samples; the others follow forks and answer the daemon's questions. */
#include "bpf/generated_code.h"
#include "bpf/kernel_stack.h"
#include "bpf/late_samples.h"
#include "bpf/user_stack.h"

/* The kernel keeps the helpers that read memory for programs that say this. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

static long mix_in_frame(u64 place, struct loop_context *loop)
{
    if (place >= FRAMES_MAX)
        return 1;
    struct sample_record *sample = &loop->host->sample;
    sample->stack_id = mix(sample->stack_id, loop->host->frames[place]);
    sample->own_pid |= frame_origin(loop->host->frames[place]) == FRAME_JIT;
    return 0;
}

/* False if the ring is full. */
SUBPROGRAM int send_sample(struct unwind_host *host)
{
    if (!host || host->is_short_of_room)
        return 0;
    struct sample_record *sample = &host->sample;
    int is_late = sample->end == STACK_NEEDS_TABLE;
    if (is_late && !send_late_pieces(host))
        return 0;
    sample->stack_id = mix(settings.seed, sample->end);
    sample->own_pid = 0;
    bpf_loop(host->unwinder.depth, mix_in_frame, &(struct loop_context){host, 0}, 0);
    int is_urgent = ((sample->own_pid || is_late) && note_perf_map(sample)) || is_late;
    u64 mark = 0, *slot = sent_slot(host, sample->stack_id, &mark);
    if (!slot)
        return 0;
    sample->has_stack = is_late || *slot != mark;
    u64 depth = sample->has_stack ? host->unwinder.depth : 0;
    OPAQUE(depth);
    if (depth > FRAMES_MAX)
        return 0;
    u64 size = sizeof(*sample) + 8 * depth;
    sample->depth = (u16)depth;
    sample->record = record_header(RECORD_SAMPLE, size);
    /* Waking the daemon costs more than the sample did. */
    is_urgent |= bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >= settings.wake_at;
    if (bpf_ringbuf_output(&ring, sample, size, is_urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
        return 0;
    if (!is_late)
        *slot = mark;
    return 1;
}

/* The idle task counts only while it serves an interrupt, which runs on a stack of its own. */
INLINE int is_idle(struct task_struct *task, const struct saved_registers *regs)
{
    return !task->pid && regs->sp >= (u64)BPF_CORE_READ(task, stack) && regs->sp <= (u64)bpf_task_pt_regs(task);
}

SEC("perf_event")
int on_timer(struct bpf_perf_event_data *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (is_idle(task, &context->regs) || !is_in_chosen_cgroup() || !is_in_chosen_family(task))
        return 0;
    u32 cpu = bpf_get_smp_processor_id(), zero = 0;
    struct unwind_host *host = bpf_map_lookup_elem(&hosts, &cpu);
    struct counters *count = bpf_map_lookup_elem(&counters, &zero);
    if (!host || !count || !identify_task(task, &host->sample.task))
        return 0;
    count->taken++;
    host->sample.time = bpf_ktime_get_boot_ns();
    host->sample.weight = settings.period;
    host->sample.epoch = epoch;
    host->sample.end = STACK_WHOLE;
    host->is_short_of_room = !announce_cgroup(host);

    take_kernel_stack(host, context, !is_user_mode(&context->regs));
    unwind_user_stack(host);
    if (!send_sample(host))
        count->lost[LOST_RING_FULL]++;
    return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(u64 *arguments)
{
    if (is_in_chosen_family(bpf_get_current_task_btf()))
        bpf_task_storage_get(&offspring, (struct task_struct *)arguments[1], 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
    return 0;
}

/* Runs once, in the daemon, with the index of a spare host, an address in its code and one in its stack. */
SEC("raw_tp")
int probe(struct bpf_raw_tracepoint_args *context)
{
    const struct task_struct *task = (const void *)bpf_get_current_task();
    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    probed.pid_level = BPF_CORE_READ(pid, level);
    const struct upid *number = pid_at_level(pid, probed.pid_level);
    probed.pid_namespace = (u64)BPF_CORE_READ(number, ns);

    u32 spare = (u32)context->args[0];
    struct unwind_host *host = bpf_map_lookup_elem(&hosts, &spare);
    if (!host)
        return 0;
    host->mm = (u64)BPF_CORE_READ(task, mm);
    probed.can_walk_mappings = 1;
    probed.can_walk_mappings = find_vma(host, context->args[1]) && describe_code(host) &&
                               find_vma(host, context->args[2]) && !describe_code(host);
    return 0;
}

SEC("raw_tp")
int on_perf_map_opened(struct bpf_raw_tracepoint_args *context)
{
    return (int)watch_perf_map(context->args[0], (int)context->args[1]);
}

char kernel_name[KERNEL_NAME_SIZE];
u32 kernel_code_has_changed;

/* The kernel's own look-up in kallsyms: always current, and with no file of many megabytes to read and keep. */
SEC("raw_tp")
int name_kernel_code(struct bpf_raw_tracepoint_args *context)
{
    static const char format[] = "%pS";
    __u64 address = context->args[0];
    bpf_snprintf(kernel_name, sizeof(kernel_name), format, &address, sizeof(address));
    u64 frame = context->args[1], sampled = kernel_frame_address(frame);
    kernel_code_has_changed = frame != sampled && frame != (sampled ^ code_fingerprint(sampled) << FINGERPRINT_SHIFT);
    return 0;
}
