/*
 * A JIT reuses addresses, and its perf map does not say when each line was written. So a sample records the size of
 * that file, and the daemon names it from the lines up to there.
 */
#pragma once

#include "bpf/core/tasks.h"

enum {
    HAS_JITDUMP = 1 /* a flag in the low bit of the address of the map's inode */
};

/* Returns true if the daemon should look for the process's map at once. */
INLINE int note_perf_map(struct unwind_scratch *scratch)
{
    struct sample_record *sample = &scratch->sample;
    const struct task_struct *task = (const void *)scratch->task;
    const struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
    const struct upid *innermost = pid_at_level(pid, BPF_CORE_READ(pid, level));
    u32 has_generated_code = sample->own_pid;
    sample->own_pid = BPF_CORE_READ(innermost, nr);

    u64 key = process_key(&sample->task);
    const u64 *known = bpf_map_lookup_elem(&perf_maps, &key);
    const struct inode *inode = known ? (const void *)(*known & ~(u64)HAS_JITDUMP) : 0;
    sample->map_size = inode ? (u32)BPF_CORE_READ(inode, i_size) : MAP_SIZE_UNKNOWN;
    sample->stack_id = mix(mix(sample->stack_id, key), sample->map_size);
    /* A jitdump file has times, so the same addresses are named anew for each sample. */
    if (known ? *known & HAS_JITDUMP : has_generated_code)
        sample->stack_id = mix(sample->stack_id, sample->time);
    return !known;
}

/* Records that the daemon's descriptor `fd` is the process's perf map. An `fd` of -1 means that it has none. */
INLINE long watch_perf_map(u64 key, int fd, u64 has_jitdump)
{
    const struct task_struct *task = (const void *)bpf_get_current_task();
    const struct file *file = 0;
    if (fd >= 0)
        bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(task, files, fdt, fd) + fd);
    u64 inode = (u64)BPF_CORE_READ(file, f_inode) | (has_jitdump & HAS_JITDUMP);
    return bpf_map_update_elem(&perf_maps, &key, &inode, BPF_ANY);
}
