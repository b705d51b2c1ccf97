/* What the runtimes' walkers need of the BPF program: the task's memory, and a way to send their notes. */
#pragma once

#include "bpf/core/state.h"

INLINE struct runtime_walk *walk_of(struct unwind_host *host)
{
    return &host->walk;
}

INLINE struct code_note *note_of(struct unwind_host *host)
{
    return &host->note;
}

INLINE int read_memory(struct unwind_host *host __attribute__((unused)), void *to, u64 address, u64 size)
{
    return address >= 4096 && !bpf_probe_read_user(to, size, (const void *)address);
}

INLINE const struct runtime *find_runtime(struct unwind_host *host __attribute__((unused)), u64 key)
{
    return bpf_map_lookup_elem(&runtimes, &key);
}

INLINE u64 code_mark(const struct unwind_host *host, u64 frame)
{
    return mix(mix(settings.seed + host->walk.generation, host->walk.process), frame);
}

SUBPROGRAM int is_news(struct unwind_host *host, u64 frame)
{
    u64 mark = host ? code_mark(host, frame) : 0;
    return sent_code[mark % SENT_CODE_SLOTS] != mark >> 32;
}

SUBPROGRAM int send_note(struct unwind_host *host)
{
    /* A chain must not cross without its functions. */
    if (!host || host->is_short_of_room)
        return 0;
    struct code_record *head = &host->note.head;
    u64 size = (head->record.size + 7UL) & ~7UL, mark = code_mark(host, head->frame);
    head->record = record_header(host, RECORD_CODE, size);
    OPAQUE(size);
    if (size > sizeof(host->note) || bpf_ringbuf_output(&ring, head, size, BPF_RB_NO_WAKEUP))
        host->is_short_of_room = 1;
    else
        sent_code[mark % SENT_CODE_SLOTS] = mark >> 32;
    return 0;
}
