/* A sample that met a file with no table takes along what the daemon needs to finish it: registers, mappings, stack. */
#pragma once

#include "bpf/mappings.h"

enum {
    RED_ZONE = 128
};

INLINE void send_piece(struct unwind_host *host, void *record, u64 size)
{
    if (bpf_ringbuf_output(&ring, record, size, BPF_RB_NO_WAKEUP))
        host->is_short_of_room = 1;
}

SUBPROGRAM int flush_ranges(struct unwind_host *host)
{
    if (!host)
        return 0;
    host->late_ranges.record = record_header(host, RECORD_LATE_RANGES, sizeof(host->late_ranges));
    send_piece(host, &host->late_ranges, sizeof(host->late_ranges));
    __builtin_memset(&host->late_ranges, 0, sizeof(host->late_ranges));
    host->late_range_count = 0;
    return 0;
}

INLINE void add_range(struct unwind_host *host, const struct code_range *range)
{
    host->late_ranges.ranges[host->late_range_count++ % LATE_RANGES_PER_RECORD] = *range;
    if (host->late_range_count == LATE_RANGES_PER_RECORD)
        flush_ranges(host);
}

static long list_next_mapping(u32 step __attribute__((unused)), struct loop_context *loop)
{
    struct unwind_host *host = loop->host;
    if (!walk_to_vma(host, host->late_address))
        return 1;
    const struct vm_area_struct *vma = (const void *)host->vma;
    host->late_address = host->vma_last + 1;
    if (vma && describe_code(host) && (u64)BPF_CORE_READ(vma, vm_mm) == host->mm) {
        host->range.start = BPF_CORE_READ(vma, vm_start);
        host->range.end = BPF_CORE_READ(vma, vm_end);
        add_range(host, &host->range);
        const struct file_entry *entry = find_file(host->range.key);
        if (entry && entry->table.is_interpreter && !host->interpreter.table.id)
            host->interpreter = (struct code_mapping){host->range, entry->table};
        if ((!entry || entry->is_closed) && host->range.key > KEY_VDSO && !announce_file(host, 0))
            host->is_short_of_room = 1;
    }
    return !host->late_address || host->is_short_of_room;
}

struct stack_copy {
    struct unwind_host *host;
    u64 from;
    struct task_struct *task;
};

INLINE long send_stack_piece(u32 step, const struct stack_copy *copy, int is_own)
{
    struct late_stack_record *piece = bpf_ringbuf_reserve(&ring, sizeof(*piece), 0);
    if (!piece) {
        copy->host->is_short_of_room = 1;
        return 1;
    }
    piece->record = record_header(copy->host, RECORD_LATE_STACK, sizeof(*piece));
    piece->address = copy->from + (u64)step * LATE_STACK_PIECE;
    const void *address = (const void *)piece->address;
    /* A page that a large frame never touched is not there, and holds no return address. */
    if (is_own ? bpf_probe_read_user(piece->bytes, sizeof(piece->bytes), address)
               : bpf_copy_from_user_task(piece->bytes, sizeof(piece->bytes), address, copy->task, 0))
        bpf_ringbuf_discard(piece, BPF_RB_NO_WAKEUP);
    else
        bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
    return 0;
}

/* A burst of these must not crowd out other samples, and one that is incomplete is better than none. */
static long send_own_stack_piece(u32 step, struct stack_copy *copy)
{
    if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 4 * 3)
        return 1;
    return send_stack_piece(step, copy, 1);
}

static long send_foreign_stack_piece(u32 step, struct stack_copy *copy)
{
    return send_stack_piece(step, copy, 0);
}

/* Of the current task, or in a program that may sleep, of another. */
INLINE void send_used_stack(struct unwind_host *host, struct task_struct *other, int is_own)
{
    const struct frame_state *state = &host->unwinder.state;
    u64 sp = state->regs[REG_SP], from = (sp - RED_ZONE) & -(u64)LATE_STACK_PIECE, to = from + LATE_STACK_MAX;
    /* Above the first frame lie only the arguments and the environment, which are not ours to copy. */
    if (sp <= state->first_sp && state->first_sp < to)
        to = state->first_sp;
    else if (find_vma(host, sp) && host->range.end < to)
        to = host->range.end;
    u32 pieces = (u32)((to - from + LATE_STACK_PIECE - 1) / LATE_STACK_PIECE);
    bpf_loop(pieces, is_own ? send_own_stack_piece : send_foreign_stack_piece, &(struct stack_copy){host, from, other},
             0);
}

/* All but the stack's bytes. */
SUBPROGRAM int send_late_start(struct unwind_host *host, u32 keeps_ranges)
{
    struct late_state_record *first = host ? bpf_ringbuf_reserve(&ring, sizeof(*first), 0) : 0;
    if (!first) {
        if (host)
            host->is_short_of_room = 1;
        return 0;
    }
    first->record = record_header(host, RECORD_LATE_STATE, sizeof(*first));
    first->state = host->unwinder.state;
    first->keeps_ranges = keeps_ranges;
    first->switches = host->switches;
    bpf_ringbuf_submit(first, BPF_RB_NO_WAKEUP);
    if (keeps_ranges)
        return 1;

    add_range(host, &host->unwinder.mapping.range);
    host->late_address = 0;
    if (probed.can_walk_mappings)
        bpf_loop(LATE_MAPPINGS_MAX, list_next_mapping, &(struct loop_context){host, 0}, 0);
    flush_ranges(host);
    return !host->is_short_of_room;
}

/* An interpreter's frames are not on the stack, and will have changed by the time the daemon looks. */
SUBPROGRAM int send_late_frames(struct unwind_host *host)
{
    if (!host)
        return 0;
    struct pending_frames *pending = &host->walk.pending;
    if (!pending->table && host->interpreter.table.id)
        gather_frames(host, host->interpreter.table.id, host->interpreter.range.start, host->interpreter.range.offset);
    u64 count = pending->count;
    OPAQUE(count);
    if (!count || count > PENDING_MAX)
        return 0;
    u64 size = sizeof(host->walk.pending_header) + sizeof(*pending) - sizeof(pending->words) + 8 * count;
    host->walk.pending_header = record_header(host, RECORD_LATE_FRAMES, size);
    send_piece(host, &host->walk.pending_header, size);
    return 0;
}
