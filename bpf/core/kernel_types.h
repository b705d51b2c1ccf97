/* The few kernel types that the programs read. CO-RE finds each field's real place when they load. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/core/abi.h"

#define PF_EXITING 0x00000004
#define PF_IO_WORKER 0x00000010
#define PF_FORKNOEXEC 0x00000040
#define PF_KTHREAD 0x00200000
#define TASK_STOPPED_OR_TRACED 0xc
#define VM_WRITE 0x2
#define VM_EXEC 0x4
#define VM_SHARED 0x8
#define VM_DONTCOPY 0x20000
#define VM_HUGETLB 0x400000
#define OVERLAYFS_SUPER_MAGIC 0x794c7630

/* The start of struct pt_regs is ABI, and is also how a perf_event program's context starts. */
#ifdef ARCH_ARM64
struct saved_registers {
    u64 regs[31], sp, pc, pstate;
};
#else
struct saved_registers {
    u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, pc, cs, flags, sp, ss;
};
#endif

struct bpf_perf_event_data {
    struct saved_registers regs;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct super_block {
    u32 s_dev;
    unsigned long s_magic;
};

struct timespec64 {
    long long tv_sec;
    long tv_nsec;
};

struct inode {
    struct super_block *i_sb;
    unsigned long i_ino;
    long long i_size;
    u32 i_generation;
    long long i_mtime_sec;
    u32 i_mtime_nsec;
};

struct inode___until_6_6 {
    struct timespec64 i_mtime;
};

struct inode___until_6_10 {
    struct timespec64 __i_mtime;
};

struct qstr {
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
    struct super_block *d_sb;
};

struct vfsmount {
    struct dentry *mnt_root;
    struct super_block *mnt_sb;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
};

struct backing_file {
    struct path user_path;
};

struct fdtable {
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct fs_struct {
    struct path root;
};

struct maple_tree {
    void *ma_root;
};

struct maple_range_64 {
    unsigned long pivot[15];
    void *slot[16];
};

struct maple_arange_64 {
    unsigned long pivot[9];
    void *slot[10];
};

typedef struct {
    void *vdso;
} mm_context_t;

struct percpu_counter {
    s64 count;
};

struct mm_rss_stat {
    struct {
        s64 counter;
    } count[4];
};

struct mm_struct___until_6_1 {
    struct mm_rss_stat rss_stat;
};

typedef struct {
    s64 counter;
} atomic64_t;

typedef struct {
    int counter;
} atomic_t;

struct rwbase_rt {
    atomic_t readers;
};

struct rw_semaphore {
    atomic64_t count;
    struct rwbase_rt rwbase; /* instead, with PREEMPT_RT */
};

struct seqcount {
    unsigned sequence;
};

struct mm_struct___until_6_13 {
    int mm_lock_seq;
};

struct mm_struct {
    struct rw_semaphore mmap_lock;
    struct percpu_counter rss_stat[4];
    struct maple_tree mm_mt;
    struct seqcount mm_lock_seq;
    int map_count;
    unsigned long total_vm, exec_vm;
    unsigned long start_code, end_code, start_stack, arg_start, arg_end, env_end;
    struct file *exe_file;
    mm_context_t context;
};

struct anon_vma_name {
    char name[0];
};

struct vm_area_struct {
    unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
    struct mm_struct *vm_mm;
    struct file *vm_file;
    struct anon_vma_name *anon_name;
    unsigned int vm_lock_seq;
};

struct pid_namespace;

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct kernfs_node {
    const char *name;
    u64 id;
};

struct cgroup_subsys_state {
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self; /* first, so that a parent's state is the parent */
    struct kernfs_node *kn;
    struct cgroup_root *root;
};

struct cgroup_root {
    int hierarchy_id;
};

struct list_head {
    struct list_head *next;
};

struct cgrp_cset_link {
    struct cgroup *cgrp;
    struct list_head cgrp_link;
};

struct css_set {
    struct cgroup *dfl_cgrp;
    struct list_head cgrp_links; /* one for each hierarchy */
};

struct hrtimer {
    s64 _softexpires;
};

struct hw_perf_event {
    struct hrtimer hrtimer;
    u64 sample_period, interrupts;
};

struct perf_event {
    struct hw_perf_event hw;
};

/* What a perf_event program's context really is. */
struct bpf_perf_event_data_kern {
    struct perf_event *event;
};

typedef struct {
    u32 val;
} kuid_t;

struct cred {
    kuid_t euid;
};

struct sched_info {
    unsigned long long run_delay;
};

struct thread_struct {
    unsigned long fsbase;
    struct {
        unsigned long tp_value;
    } uw;
};

struct signal_struct {
    atomic_t live; /* threads */
};

struct task_struct {
    struct signal_struct *signal;
    struct thread_struct thread;
    unsigned int __state; // NOLINT(bugprone-reserved-identifier): the kernel's name
    int on_cpu, exit_state, exit_code;
    struct sched_info sched_info;
    unsigned in_iowait : 1;
    unsigned long nvcsw, nivcsw;
    void *stack;
    unsigned int flags;
    struct mm_struct *mm;
    unsigned in_execve : 1;
    int pid, tgid;
    struct task_struct *real_parent, *group_leader;
    struct pid *thread_pid;
    u64 start_boottime;
    const struct cred *cred;
    char comm[16];
    struct fs_struct *fs;
    struct files_struct *files;
    u64 self_exec_id;
    struct css_set *cgroups;
};

struct linux_binprm {
    const char *filename, *interp;
};

struct seq_file;

struct bpf_iter_meta {
    struct seq_file *seq;
    u64 session_id;
};

struct bpf_iter__task { // NOLINT(bugprone-reserved-identifier): the kernel's name
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop
