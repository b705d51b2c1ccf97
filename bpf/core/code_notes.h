/* What the runtimes' walkers need of the BPF program: the task's memory, and a way to send their notes. */
#pragma once

#include "bpf/core/state.h"

INLINE struct runtime_walk *walk_of(struct unwind_scratch *scratch)
{
    return &scratch->walk;
}

INLINE struct code_note *note_of(struct unwind_scratch *scratch)
{
    return &scratch->note;
}

INLINE int read_memory(struct unwind_scratch *scratch __attribute__((unused)), void *to, u64 address, u64 size)
{
    return address >= 4096 && !bpf_probe_read_user(to, size, (const void *)address);
}

INLINE const struct runtime *find_runtime(struct unwind_scratch *scratch __attribute__((unused)), u64 key)
{
    return bpf_map_lookup_elem(&runtimes, &key);
}

INLINE u64 code_mark(const struct unwind_scratch *scratch, u64 frame)
{
    return mix(mix(settings.seed + scratch->walk.generation, scratch->walk.process), frame);
}

SUBPROGRAM int needs_note(struct unwind_scratch *scratch, u64 frame)
{
    u64 mark = scratch ? code_mark(scratch, frame) : 0;
    return sent_code[mark % SENT_CODE_SLOTS] != mark >> 32;
}

SUBPROGRAM int send_note(struct unwind_scratch *scratch)
{
    /* Once one note has found the ring full, send no more: a chain must not arrive without its functions. */
    if (!scratch || scratch->is_short_of_room)
        return 0;
    struct code_record *head = &scratch->note.head;
    u64 size = (head->record.size + 7UL) & ~7UL, mark = code_mark(scratch, head->frame);
    head->record = record_header(scratch, RECORD_CODE, size);
    OPAQUE(size);
    if (size > sizeof(scratch->note) || bpf_ringbuf_output(&ring, head, size, BPF_RB_NO_WAKEUP))
        scratch->is_short_of_room = 1;
    else
        sent_code[mark % SENT_CODE_SLOTS] = mark >> 32;
    return 0;
}
