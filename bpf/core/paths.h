/* Tells the daemon the path of a file or a cgroup, once an epoch. */
#pragma once

#include "bpf/core/tasks.h"

enum {
    PATH_STEPS_MAX = 256
};

/* False when the path is full. */
INLINE int append_name(struct path_record *path, const void *name)
{
    u64 size = path->size;
    OPAQUE(size);
    if (size >= PATH_SIZE)
        return 0;
    long length = bpf_probe_read_kernel_str(path->bytes + size, NAME_MAX_SIZE, name);
    path->size += length > 0 ? length : 0;
    return 1;
}

INLINE int send_path(struct unwind_host *host, enum record_type type, u64 wakeup)
{
    struct path_record *path = &host->path;
    append_name(path, ""); /* ends the names, since stale bytes pad the record */
    u64 size = (path->size + 7) & ~7UL;
    path->file.record = record_header(host, type, size);
    OPAQUE(size);
    return size <= sizeof(path->bytes) && !bpf_ringbuf_output(&ring, path->bytes, size, wakeup);
}

static long climb_cgroup(u32 step __attribute__((unused)), struct loop_context *loop)
{
    struct path_record *path = &loop->host->path;
    const struct cgroup *cgroup = (const void *)path->node;
    path->node = (u64)parent_cgroup(cgroup);
    return !path->node || !append_name(path, BPF_CORE_READ(cgroup, kn, name));
}

/* False if the ring is full. */
SUBPROGRAM int announce_cgroup(struct unwind_host *host)
{
    u64 mark = 0, *slot = host ? sent_slot(host, host->sample.task.cgroup, &mark) : 0;
    if (!slot || *slot == mark)
        return 1;
    host->path.cgroup.id = host->sample.task.cgroup;
    host->path.size = sizeof(struct cgroup_record);
    const struct task_struct *task = (const void *)host->task;
    host->path.node = host->v1_cgroup ? host->v1_cgroup : (u64)BPF_CORE_READ(task, cgroups, dfl_cgrp);
    bpf_loop(PATH_STEPS_MAX, climb_cgroup, &(struct loop_context){host, 0}, 0);
    if (!send_path(host, RECORD_CGROUP, BPF_RB_NO_WAKEUP))
        return 0;
    *slot = mark;
    return 1;
}

/* Stops at the task's root, so the path is the one that the task would use. */
static long climb_folder(u32 step __attribute__((unused)), struct loop_context *loop)
{
    struct path_record *path = &loop->host->path;
    const struct dentry *dentry = (const void *)path->node;
    const struct mount *mount = (const void *)path->mount;
    const struct fs_struct *fs = (const void *)loop->value;
    if (dentry == BPF_CORE_READ(fs, root.dentry) && &mount->mnt == BPF_CORE_READ(fs, root.mnt))
        return 1;
    if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
        path->node = (u64)BPF_CORE_READ(mount, mnt_mountpoint);
        path->mount = (u64)BPF_CORE_READ(mount, mnt_parent);
        return path->mount == (u64)mount;
    }
    path->node = (u64)BPF_CORE_READ(dentry, d_parent);
    return !append_name(path, BPF_CORE_READ(dentry, d_name.name)) || path->node == (u64)dentry;
}

/*
 * Newer kernels map the layer's file for an overlay's, and keep the overlay's path behind it. The flag that says so
 * changes its value between releases, so what lies there is checked instead.
 */
INLINE const struct path *path_as_opened(const struct file *file)
{
    const struct backing_file *backing = (const void *)file;
    if (bpf_core_field_exists(backing->user_path)) {
        const struct super_block *overlay = BPF_CORE_READ(backing, user_path.mnt, mnt_sb);
        if (BPF_CORE_READ(overlay, s_magic) == OVERLAYFS_SUPER_MAGIC &&
            BPF_CORE_READ(backing, user_path.dentry, d_sb) == overlay)
            return &backing->user_path;
    }
    return &file->f_path;
}

/* Announces the file of the host's `vma`, `range` and `version`. False if the ring is full. */
SUBPROGRAM int announce_file(struct unwind_host *host, u32 is_in_use)
{
    u64 mark = 0, *slot = host ? sent_slot(host, host->range.key + is_in_use, &mark) : 0;
    if (!slot || *slot == mark)
        return 1;
    const struct task_struct *task = (const void *)host->task;
    const struct vm_area_struct *vma = (const void *)host->vma;
    const struct path *opened = path_as_opened(BPF_CORE_READ(vma, vm_file));
    struct file_record *record = &host->path.file;
    record->range = host->range;
    record->version = host->version;
    record->version.filesystem = BPF_CORE_READ(vma, vm_file, f_inode, i_sb, s_dev);
    record->users = (struct file_users){host->sample.task.tid, host->sample.task.pid,
                                        visible_pid(BPF_CORE_READ(task, real_parent))};
    record->is_in_use = is_in_use;
    host->path.size = sizeof(*record);
    host->path.node = (u64)BPF_CORE_READ(opened, dentry);
    host->path.mount = (u64)BPF_CORE_READ(opened, mnt) - bpf_core_field_offset(struct mount, mnt);
    bpf_loop(PATH_STEPS_MAX, climb_folder, &(struct loop_context){host, (u64)BPF_CORE_READ(task, fs)}, 0);
    if (!send_path(host, RECORD_FILE, is_in_use ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
        return 0;
    *slot = mark;
    return 1;
}
