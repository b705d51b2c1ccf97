/*
 * Sends the context of a sample: the bytes from which the daemon works out its own labels.
 *
 * Each scratch area has a few slots, of which the daemon keeps a copy. A sample names its slot, and the bytes are sent
 * only when the slot had others. So a program that invents a context for every sample fills no table on either side.
 */
#pragma once

#include "bpf/core/context_kit.h"
#include "bpf/core/user_stack.h"

enum {
    SMALL_CONTEXT = 256 /* Once the ring is half full, larger ones give way to samples. */
};

/* bpf/runtimes/context_readers.h defines this. */
INLINE int read_context(struct unwind_scratch *scratch);

INLINE struct context_record *context_of(struct unwind_scratch *scratch)
{
    return &scratch->context;
}

INLINE long read_text(struct unwind_scratch *scratch __attribute__((unused)), void *to, u64 address, u64 size)
{
    return bpf_probe_read_user_str(to, (u32)size, (const void *)address);
}

static long hash_context_word(u64 place, struct loop_context *loop)
{
    if (place >= CONTEXT_MAX / 8)
        return 1;
    const struct context_record *context = &loop->scratch->context;
    u64 left = context->size - 8 * place, word = ((const u64 *)context->bytes)[place];
    loop->scratch->walk.tally = mix(loop->scratch->walk.tally, word << (left < 8 ? 64 - 8 * left : 0));
    return 0;
}

/* Sets the sample's `context`, unless the ring has no room. */
SUBPROGRAM int send_context(struct unwind_scratch *scratch)
{
    if (!scratch)
        return 0;
    struct context_record *context = &scratch->context;
    /* What the daemon knows of the process may change, so the bytes are decoded anew in each epoch. */
    scratch->walk.tally = mix(mix(scratch->walk.process, scratch->sample.epoch), context->size << 8 | context->source);
    bpf_loop((context->size + 7) / 8, hash_context_word, &(struct loop_context){scratch, 0}, 0);
    u64 hash = scratch->walk.tally, slot = hash >> 32, size = offsetof(struct context_record, bytes) + context->size;
    OPAQUE(slot);
    slot %= CONTEXT_SLOTS;
    if (scratch->sent_contexts[slot] != hash) {
        if (context->size > SMALL_CONTEXT &&
            bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 2)
            return 0;
        size = (size + 7) & ~7UL;
        context->record = record_header(scratch, RECORD_CONTEXT, size);
        context->process = scratch->walk.process;
        context->slot = (u8)slot;
        OPAQUE(size);
        if (size > sizeof(*context) || bpf_ringbuf_output(&ring, context, size, BPF_RB_NO_WAKEUP))
            return 0;
        scratch->sent_contexts[slot] = hash;
    }
    scratch->sample.context = (u8)(slot + 1);
    return 1;
}

/* Reads with the runtime that is loaded, and sends what there is. The walk has changed the registers by now. */
SUBPROGRAM int take_loaded_context(struct unwind_scratch *scratch)
{
    return scratch && start_user_stack(scratch) && read_context(scratch) && send_context(scratch);
}

INLINE int load_context_file(struct unwind_scratch *scratch, const struct code_range *range, u32 table)
{
    if (!load_runtime(scratch, table))
        return 0;
    scratch->walk.runtime.base = runtime_base(&scratch->walk.runtime, range->start, range->offset);
    return 1;
}

/*
 * The walk has just been through the files of the stack, so most samples pay for no search. Only a stack that ended
 * early may have missed the program's own file.
 */
SUBPROGRAM int find_context_file(struct unwind_scratch *scratch)
{
    if (!scratch)
        return 0;
    u64 found = RECENT_MAPPINGS;
    UNROLLED
    for (u32 i = 0; i < RECENT_MAPPINGS; i++)
        if (i < scratch->recent_count && scratch->recent[i].table.has_context) {
            found = i;
            break;
        }
    OPAQUE(found);
    if (found < RECENT_MAPPINGS)
        return load_context_file(scratch, &scratch->recent[found].range, scratch->recent[found].table.id);
    const struct mm_struct *mm = (const void *)scratch->mm;
    if (scratch->sample.end == STACK_WHOLE || !find_vma(scratch, BPF_CORE_READ(mm, start_code)) ||
        !describe_code(scratch))
        return 0;
    const struct file_entry *entry = find_file(scratch->range.key);
    return entry && entry->table.has_context && load_context_file(scratch, &scratch->range, entry->table.id);
}

/* Few processes have one, so the scratch area remembers the last that had none. */
INLINE int load_process_context(struct unwind_scratch *scratch)
{
    u64 key = context_key(process_key(&scratch->sample.task)), mark = key + files_generation;
    if (scratch->process_without_context == mark)
        return 0;
    int is_loaded = load_runtime(scratch, key);
    scratch->process_without_context = is_loaded ? 0 : mark;
    return is_loaded;
}

/* For the current task, after its stack. A source that the daemon has given to the process comes first. */
SUBPROGRAM int take_context(struct unwind_scratch *scratch)
{
    if (!scratch || scratch->is_short_of_room)
        return 0;
    if (load_process_context(scratch) && take_loaded_context(scratch))
        return 1;
    return find_context_file(scratch) && take_loaded_context(scratch);
}
