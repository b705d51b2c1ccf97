/*
 * Finds the file behind an address by walking the kernel's tree of the process's mappings, so the daemon need not set
 * anything up for a process. The walk takes no lock, and the tree may be changing. So a result counts only if the
 * mapping that was found belongs to the process and covers the address.
 */
#pragma once

#include "bpf/core/paths.h"

/* Node types and tags of lib/maple_tree.c, which BTF does not describe. The program `probe` tests them. */
enum {
    MAPLE_LEAF = 1,
    MAPLE_RANGE = 2,
    MAPLE_ALLOCATION_RANGE = 3,
    MAPLE_HEIGHT_MAX = 8
};

enum {
    COST_OF_MAPPING = 400 /* roughly the nanoseconds that it takes to find one */
};

/* The slot of a node that covers an address. Lowers the scratch area's `vma_last` to the slot's last address. */
SUBPROGRAM int find_slot(struct unwind_scratch *scratch, u64 pivots_address, u32 count, u64 address)
{
    if (!scratch || bpf_probe_read_kernel(scratch->pivots, sizeof(scratch->pivots), (const void *)pivots_address))
        return 0;
    const u64 *pivots = scratch->pivots;
    UNROLLED
    for (u32 slot = 0; slot < MAPLE_PIVOTS; slot++) {
        if (slot == count || (slot && !pivots[slot]))
            return (int)slot;
        if (address <= pivots[slot]) {
            scratch->vma_last = pivots[slot];
            return (int)slot;
        }
    }
    return (int)count;
}

/* Sets the scratch area's `vma`, to 0 in a gap, and `vma_last`. False if the tree made no sense. */
SUBPROGRAM int walk_to_vma(struct unwind_scratch *scratch, u64 address)
{
    if (!scratch)
        return 0;
    const struct mm_struct *mm = (const void *)scratch->mm;
    u64 entry = (u64)BPF_CORE_READ(mm, mm_mt.ma_root);
    scratch->vma_last = ~0UL;
    UNROLLED
    for (int level = 0; level < MAPLE_HEIGHT_MAX; level++) {
        u64 node = entry & ~0xffUL, type = entry >> 3 & 15;
        u64 pivots = node + bpf_core_field_offset(struct maple_range_64, pivot);
        u64 slots = node + bpf_core_field_offset(struct maple_range_64, slot);
        if (type == MAPLE_ALLOCATION_RANGE) {
            pivots = node + bpf_core_field_offset(struct maple_arange_64, pivot);
            slots = node + bpf_core_field_offset(struct maple_arange_64, slot);
        } else if (type != MAPLE_LEAF && type != MAPLE_RANGE) {
            return 0;
        }
        u64 slot = (u64)find_slot(scratch, pivots, (u32)(slots - pivots) / 8, address);
        if (bpf_probe_read_kernel(&entry, sizeof(entry), (const void *)(slots + 8 * slot)))
            return 0;
        if (type == MAPLE_LEAF) {
            scratch->vma = entry;
            return 1;
        }
    }
    return 0;
}

static long note_vma(struct task_struct *task __attribute__((unused)), struct vm_area_struct *vma,
                     struct loop_context *loop)
{
    loop->scratch->vma = (u64)vma;
    return 0;
}

/* Sets the scratch area's `vma` and the bounds in its `range`. */
SUBPROGRAM int find_vma(struct unwind_scratch *scratch, u64 address)
{
    if (!scratch)
        return 0;
    UNROLLED
    for (int attempt = 0; attempt < 2; attempt++) {
        scratch->vma = 0;
        if (probed.can_walk_mappings)
            walk_to_vma(scratch, address);
        else /* bpf_find_vma works only once in an interrupt, which is enough to name the leaf. */
            bpf_find_vma(bpf_get_current_task_btf(), address, note_vma, &(struct loop_context){scratch, 0}, 0);
        const struct vm_area_struct *vma = (const void *)scratch->vma;
        scratch->range.start = BPF_CORE_READ(vma, vm_start);
        scratch->range.end = BPF_CORE_READ(vma, vm_end);
        if ((u64)BPF_CORE_READ(vma, vm_mm) == scratch->mm && address >= scratch->range.start &&
            address < scratch->range.end)
            return 1;
    }
    return 0;
}

INLINE s64 modification_time(const struct inode *inode)
{
    const struct inode___until_6_6 *old = (const void *)inode;
    const struct inode___until_6_10 *less_old = (const void *)inode;
    if (bpf_core_field_exists(inode->i_mtime_sec))
        return BPF_CORE_READ(inode, i_mtime_sec) * 1000000000 + BPF_CORE_READ(inode, i_mtime_nsec);
    if (bpf_core_field_exists(old->i_mtime))
        return BPF_CORE_READ(old, i_mtime.tv_sec) * 1000000000 + BPF_CORE_READ(old, i_mtime.tv_nsec);
    return BPF_CORE_READ(less_old, __i_mtime.tv_sec) * 1000000000 + BPF_CORE_READ(less_old, __i_mtime.tv_nsec);
}

/* Notes the scratch area's `vma`, or else nothing if that is no mapping of the process. */
SUBPROGRAM int note_neighbour(struct unwind_scratch *scratch, struct neighbour *out)
{
    if (!scratch || !out)
        return 0;
    const struct vm_area_struct *vma = (const void *)scratch->vma;
    *out = (struct neighbour){.vma = scratch->vma, .last = scratch->vma_last};
    if (!vma || (u64)BPF_CORE_READ(vma, vm_mm) != scratch->mm)
        return 0;
    out->file = (u64)BPF_CORE_READ(vma, vm_file);
    out->base = BPF_CORE_READ(vma, vm_start);
    out->base -= BPF_CORE_READ(vma, vm_pgoff) << page_shift;
    out->is_code = out->file && BPF_CORE_READ(vma, vm_flags) & VM_EXEC;
    return 0;
}

/*
 * A copy stands for a file's text if it fills a hole in that file's mappings, or lies in the program's own code. Its
 * offset follows from the rest of the text, or from two neighbours that agree. Then that neighbour becomes the scratch
 * area's `vma`, and the offset is set.
 */
SUBPROGRAM int choose_original_text(struct unwind_scratch *scratch)
{
    if (!scratch)
        return 0;
    const struct mm_struct *mm = (const void *)scratch->mm;
    const struct neighbour *before = &scratch->before, *after = &scratch->after;
    const struct neighbour *original = !before->is_code && after->is_code ? after : before;
    u64 start = scratch->range.start;
    int fills_hole = before->file && before->file == after->file && (original->is_code || before->base == after->base);
    scratch->vma = scratch->copy.vma;
    scratch->vma_last = scratch->copy.last;
    if (start < original->base ||
        !(fills_hole || (original->is_code && original->file == (u64)BPF_CORE_READ(mm, exe_file) &&
                         start < BPF_CORE_READ(mm, end_code) && scratch->vma_last >= BPF_CORE_READ(mm, start_code))))
        return 0;
    scratch->vma = original->vma;
    scratch->range.offset = start - original->base;
    return 1;
}

/* Programs get their text onto huge pages by moving a copy of it over the file's mapping. */
INLINE int find_original_text(struct unwind_scratch *scratch)
{
    note_neighbour(scratch, &scratch->copy);
    if (!walk_to_vma(scratch, scratch->range.start - 1))
        scratch->vma = 0;
    note_neighbour(scratch, &scratch->before);
    if (!walk_to_vma(scratch, scratch->copy.last + 1))
        scratch->vma = 0;
    note_neighbour(scratch, &scratch->after);
    return choose_original_text(scratch);
}

/* .NET's generated code. That file changes whenever code is added, and each version would be a new file. */
INLINE int is_double_mapping(const struct file *file)
{
    u64 name[2];
    return !bpf_probe_read_kernel(name, sizeof(name), BPF_CORE_READ(file, f_path.dentry, d_name.name)) &&
           STARTS_WITH(name[0], "memfd:do") && STARTS_WITH(name[1], "ublemapp");
}

/*
 * Fills in the scratch area's `version`, and the offset and key in its `range`, whose start must be set. False if its
 * `vma` holds no code.
 */
SUBPROGRAM int describe_code(struct unwind_scratch *scratch)
{
    if (!scratch)
        return 0;
    const struct vm_area_struct *vma = (const void *)scratch->vma;
    const struct mm_struct *mm = (const void *)scratch->mm;
    u64 flags = BPF_CORE_READ(vma, vm_flags);
    if (!(flags & VM_EXEC) && !scratch->unwinder.wants_data)
        return 0;
    const struct file *file = BPF_CORE_READ(vma, vm_file);
    scratch->range.offset = file ? BPF_CORE_READ(vma, vm_pgoff) << page_shift : 0;
    if (!file && scratch->range.start == (u64)BPF_CORE_READ(mm, context.vdso)) {
        scratch->range.key = KEY_VDSO;
        return 1;
    }
    if (flags & VM_SHARED && is_double_mapping(file)) {
        scratch->range.key = KEY_JIT;
        scratch->range.offset = OFFSET_OF_DOUBLE_MAPPING;
        return 1;
    }
    if ((!file || flags & VM_HUGETLB) && !(flags & VM_WRITE) && probed.can_walk_mappings &&
        find_original_text(scratch)) {
        vma = (const void *)scratch->vma;
        file = BPF_CORE_READ(vma, vm_file);
    }
    if (!file) {
        scratch->range.key = KEY_JIT;
        return 1;
    }
    const struct inode *inode = BPF_CORE_READ(file, f_inode);
    scratch->version.inode = BPF_CORE_READ(inode, i_ino);
    scratch->version.size = (u64)BPF_CORE_READ(inode, i_size);
    scratch->version.modified = modification_time(inode);
    /*
     * The key has the inode's address and not its device, because btrfs subvolumes share a device and repeat inode
     * numbers.
     */
    u64 key =
        mix(mix(settings.seed, (u64)inode), scratch->version.inode ^ (u64)BPF_CORE_READ(inode, i_generation) << 32);
    scratch->range.key = mix(mix(key, scratch->version.size), (u64)scratch->version.modified);
    return 1;
}

/* Since 6.4 the kernel counts the times that a process's mappings were locked for a change. -1 if it does not. */
INLINE s64 mappings_version(const struct mm_struct *mm)
{
    const struct mm_struct___until_6_13 *old = (const void *)mm;
    if (bpf_core_field_exists(mm->mm_lock_seq.sequence))
        return mm->mm_lock_seq.sequence;
    return bpf_core_field_exists(old->mm_lock_seq) ? (s64)(u32)old->mm_lock_seq : -1;
}

/* The kernel writes that count into each mapping that it changes or removes. */
INLINE u32 last_change_of(u64 vma_address)
{
    const struct vm_area_struct *vma = (const void *)vma_address;
    return bpf_core_field_exists(vma->vm_lock_seq) ? BPF_CORE_READ(vma, vm_lock_seq) : 0;
}

/* A mapping that was freed may have become another process's, or a new one with the count that all start with. */
static long find_changed_mapping(u32 place, struct loop_context *loop)
{
    const struct vma_version *known = &loop->scratch->recent_versions[place % RECENT_MAPPINGS];
    const struct vm_area_struct *vma = (const void *)known->vma;
    if (known->changed_in != ~0U && last_change_of(known->vma) == known->changed_in &&
        (u64)BPF_CORE_READ(vma, vm_mm) == loop->scratch->mm)
        return 0;
    loop->scratch->recent_count = 0;
    return 1;
}

/*
 * Keeps the mappings that the last sample found, if they are this process's and have not changed. The walk is a third
 * of a shallow sample's cost, and a CPU often stays with one process. Most changes are to its heap.
 */
INLINE void keep_recent_mappings_if_current(struct unwind_scratch *scratch, const struct mm_struct *mm)
{
    s64 version = mappings_version(mm);
    u64 stamp = mix(process_key(&scratch->sample.task), (u64)scratch->sample.epoch << 32 | files_generation);
    if (stamp != scratch->recent_stamp)
        scratch->recent_count = 0;
    u32 count = scratch->recent_count < RECENT_MAPPINGS ? scratch->recent_count : RECENT_MAPPINGS;
    if (version >= 0 && version != scratch->mappings_version)
        bpf_loop(count, find_changed_mapping, &(struct loop_context){scratch, 0}, 0);
    scratch->recent_stamp = version < 0 ? 0 : stamp;
    scratch->mappings_version = (u32)version;
}

INLINE void remember_mapping(struct unwind_scratch *scratch, u64 vma)
{
    u32 place = scratch->recent_count++ % RECENT_MAPPINGS, changed_in = last_change_of(vma);
    scratch->recent[place] = scratch->unwinder.mapping;
    scratch->recent_versions[place] = (struct vma_version){vma, changed_in};
    /* Another thread is changing it now, and could do so again under the same count. */
    if ((s32)(changed_in - scratch->mappings_version) >= 0)
        scratch->recent_stamp = 0;
}

SUBPROGRAM int find_code_mapping(struct unwind_scratch *scratch, u64 address)
{
    if (!scratch)
        return 0;
    struct code_mapping *mapping = &scratch->unwinder.mapping;
    UNROLLED
    for (u32 i = 0; i < RECENT_MAPPINGS; i++) {
        if (i < scratch->recent_count && address >= scratch->recent[i].range.start &&
            address < scratch->recent[i].range.end) {
            *mapping = scratch->recent[i];
            return 1;
        }
    }
    u64 vma = find_vma(scratch, address) ? scratch->vma : 0;
    if (!vma || !describe_code(scratch))
        return 0;
    mapping->range = scratch->range;
    mapping->table = (struct table){.id = scratch->range.key == KEY_JIT ? TABLE_OF_JIT : 0};
    if (scratch->range.key != KEY_JIT) {
        const struct file_entry *entry = find_file(scratch->range.key);
        if (entry)
            mapping->table = entry->table;
        if ((!entry || entry->is_closed) && scratch->range.key != KEY_VDSO && !announce_file(scratch, 1)) {
            scratch->is_short_of_room = 1;
            scratch->recent_stamp = 0;
        }
    }
    if (!scratch->unwinder.wants_data)
        remember_mapping(scratch, vma);
    return 1;
}
