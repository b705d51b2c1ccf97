/*
 * The frames that a virtual thread keeps on the heap. When it parks, the JVM moves its frames into a list of `chunks`.
 * When it goes on, only the innermost few come back, and the last of those returns to a `barrier` that fetches more.
 * Beyond the barrier lies the `entry`: the frame of Continuation.enterSpecial, which points to the continuation.
 *
 * A chunk holds frames as the stack did, except that an interpreted frame's pointers have become distances in words.
 * The heap is read as the stack is, so a late sample, which has only a copy of its stack, stays incomplete.
 */
#pragma once

#include "bpf/core/runtime_walk.h"
#include "bpf/runtimes/hotspot_interpreter.h"

/* Whether the blob at hand is "StubRoutines (continuation stubs)". */
INLINE int is_continuation_stub(struct unwind_scratch *scratch)
{
    HOTSPOT_LOCALS(scratch);
    return layout->continuations.enter &&
           fetch_word(scratch, vm->name + sizeof("StubRoutines (") - 1) == 0x61756e69746e6f63; /* "continua" */
}

/* The barrier starts by loading the stack pointer from its thread. */
INLINE int starts_barrier(u64 code)
{
#ifdef ARCH_ARM64
    return (code & 0xffffffffffc003ff) == 0x9100011ff9400388; /* ldr x8, [x28, #offset]; mov sp, x8 */
#else
    return (code & 0xffffff) == 0xa78b49; /* mov rsp, [r15 + offset] */
#endif
}

/* The walk has no stack pointer only while it is in a chunk. */
INLINE int is_in_chunk(const struct frame_state *state)
{
    return !(state->known >> REG_SP & 1);
}

/* Cast it down to the field's size. */
INLINE u64 object_field(struct unwind_scratch *scratch, u64 object, u64 offset)
{
    return stack_word(scratch, (object + offset) & -8UL) >> offset % 8 * 8;
}

/* 0 for null, and where ZGC may have moved the object and has not yet mended this pointer. */
INLINE u64 follow_reference(struct unwind_scratch *scratch, u64 object, u64 offset)
{
    HOTSPOT_LOCALS(scratch);
    const struct continuation_layout *heap = &layout->continuations;
    u64 word = object_field(scratch, object, offset);
    if (heap->is_compressed)
        return (u32)word ? heap->base + ((u64)(u32)word << heap->shift % 64) : 0;
    if (heap->stale_colours && word & fetch_word(scratch, heap->stale_colours))
        return 0;
    return heap->colour_bits ? word >> fetch_word(scratch, heap->colour_bits) % 64 : word;
}

/* A thread that is in native code may be sampled while a collector moves its chunks. */
INLINE int is_collecting(struct unwind_scratch *scratch)
{
    HOTSPOT_LOCALS(scratch);
    return (u8)fetch_word(scratch, layout->continuations.is_collecting);
}

/* The block of the code that a method has now. */
INLINE u64 block_of_method(struct unwind_scratch *scratch, u64 method)
{
    HOTSPOT_LOCALS(scratch);
    return fetch_word(scratch, method + layout->continuations.method_code) - layout->block_size;
}

/* The frames in chunks count only once they have led to the continuation's first. */
INLINE int drop_chunk_frames(struct unwind_scratch *scratch)
{
    HOTSPOT_LOCALS(scratch);
    unwinder_of(scratch)->depth = (u32)vm->depth_at_barrier;
    return STACK_INCOMPLETE;
}

/* Moves to the innermost frame of the chunk that a field refers to. An empty chunk leaves none to walk. */
SUBPROGRAM int open_chunk(struct unwind_scratch *scratch, u64 object, u64 offset)
{
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    const struct continuation_layout *heap = &layout->continuations;
    vm->chunk = follow_reference(scratch, object, offset);
    if (!vm->chunk)
        return drop_chunk_frames(scratch);
    u64 bottom = (u32)object_field(scratch, vm->chunk, heap->bottom);
    if (heap->argument_words)
        bottom -= (u32)object_field(scratch, vm->chunk, heap->argument_words);
    vm->chunk_end = vm->chunk + heap->frames + 8 * bottom;
    vm->chunk_sp = vm->chunk + heap->frames + 8UL * (u32)object_field(scratch, vm->chunk, heap->sp);
    state->regs[REG_SP] = vm->chunk_sp;
    state->known = 0;
    /* The two differ while the JVM fills the chunk. */
    if (vm->chunk_sp < vm->chunk_end &&
        (stack_word(scratch, vm->chunk_sp - 8) ^ object_field(scratch, vm->chunk, heap->pc)) &
            unwinder_of(scratch)->address_mask)
        return drop_chunk_frames(scratch);
    return STACK_GOES_ON;
}

/* The continuation of the entry at an address, or 0 if there is none. The walk's `frame_size` is that of an entry. */
INLINE u64 continuation_at(struct unwind_scratch *scratch, u64 entry)
{
    enum {
        ENTRY_CONTINUATION = 16
    };
    HOTSPOT_LOCALS(scratch);
    vm->beyond_entry = entry + vm->frame_size;
    u64 continuation = stack_word(scratch, entry + ENTRY_CONTINUATION);
    return find_code_heap(scratch, stack_word(scratch, vm->beyond_entry - 8) & unwinder_of(scratch)->address_mask) &&
                   (u8)object_field(scratch, continuation, layout->continuations.is_mounted) == 1
               ? continuation
               : 0;
}

/* The arguments of the last frame on the stack may lie before the entry. */
static long seek_entry(u32 step, struct loop_context *loop)
{
    loop->value = continuation_at(loop->scratch, unwinder_of(loop->scratch)->state.regs[REG_SP] + 16UL * step);
    return loop->value != 0;
}

static long seek_java_frame(u32 place, struct loop_context *loop)
{
    loop->value = place;
    return is_runtime_frame(frame_at(loop->scratch, place));
}

/*
 * While a thread parks, there is a moment when its frames are both on the stack and in a chunk. The chunk's first frame
 * is then the one that called Continuation.doYield, or that called the JVM to wait for a monitor.
 */
SUBPROGRAM int repeats_the_stack(struct unwind_scratch *scratch)
{
    if (!scratch)
        return 1;
    HOTSPOT_LOCALS(scratch);
    struct loop_context loop = {scratch, 0};
    bpf_loop((u32)vm->depth_at_barrier, seek_java_frame, &loop, 0);
    u64 first = frame_at(scratch, vm->depth_at_barrier), innermost = frame_at(scratch, loop.value);
    if (first == innermost)
        return loop.value && frame_origin(frame_at(scratch, loop.value - 1)) == FRAME_NATIVE;
    if (first != frame_at(scratch, loop.value + 1) || loop.value + 1 == vm->depth_at_barrier)
        return 0;
    u32 yield = (u32)fetch_word(scratch, block_of_method(scratch, layout->continuations.do_yield) + layout->compile_id);
    return innermost - compiled_frame(yield, 0) < compiled_frame(1, 0) - compiled_frame(0, 0);
}

INLINE u64 pointer_in_chunk(struct unwind_scratch *scratch, u64 base, s64 slot)
{
    return base + 8 * stack_word(scratch, base + (u64)slot);
}

/* These two add a frame, set the walk's `method`, and move on to the caller. */
SUBPROGRAM int leave_interpreted_in_chunk(struct unwind_scratch *scratch)
{
    enum {
        SLOT_LOCALS = SLOT_BYTECODE + 8
    };
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    u64 fp = state->regs[REG_FP] = pointer_in_chunk(scratch, vm->chunk_sp - 16, 0);
    u64 frame = fp > vm->chunk_sp && fp < vm->chunk_end ? interpreted_frame(scratch) : 0;
    if (!frame)
        return STACK_INCOMPLETE;
    vm->method = stack_word(scratch, fp + SLOT_METHOD);
    vm->chunk_sp = pointer_in_chunk(scratch, fp, SLOT_LOCALS) + 8 < vm->chunk_end ? fp + 16 : vm->chunk_end;
    state->regs[REG_SP] = pointer_in_chunk(scratch, fp, SLOT_CALLER_SP);
    return add_frame(scratch, frame);
}

/* A stub or a native method is in a chunk only while its thread parks. Neither has a table of scopes. */
INLINE int leave_compiled_in_chunk(struct unwind_scratch *scratch)
{
    HOTSPOT_LOCALS(scratch);
    if (!find_blob(scratch, state->pc - 1) || !vm->method || vm->pcs == vm->pcs_end)
        return STACK_INCOMPLETE;
    u64 pc = address_in_method(scratch), sp = state->regs[REG_SP] + vm->frame_size;
    vm->chunk_sp = state->regs[REG_SP] = sp + 16 < vm->chunk_end ? sp : vm->chunk_end;
    return pc ? add_compiled_frame(scratch, pc - 1) : STACK_INCOMPLETE;
}

SUBPROGRAM int leave_entry(struct unwind_scratch *scratch)
{
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    if (!identify_method(scratch, layout->continuations.enter_special))
        return drop_chunk_frames(scratch);
    if (add_frame(scratch, vm->frame) != STACK_GOES_ON)
        return STACK_TRUNCATED;
    u64 sp = state->regs[REG_SP] = vm->beyond_entry;
    return return_to(scratch, stack_word(scratch, sp - 8), sp, stack_word(scratch, sp - 16));
}

/*
 * The stub is either the barrier, which nothing has entered yet, or one that is fetching frames. That one runs just
 * below the entry, whose frame pointer it mostly still has.
 */
SUBPROGRAM int step_through_continuation_stub(struct unwind_scratch *scratch)
{
    enum {
        ARGUMENT_PAIRS_MAX = 128
    };
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    u32 is_barrier = state->is_after_call && starts_barrier(fetch_word(scratch, state->pc));
    if (!is_barrier && is_runtime_frame(frame_at(scratch, unwinder_of(scratch)->depth - 1UL)))
        return STACK_INCOMPLETE;
    if (!is_barrier && add_stub_frame(scratch) != STACK_GOES_ON)
        return STACK_TRUNCATED;
    u64 block = block_of_method(scratch, layout->continuations.enter_special);
    vm->frame_size = 8UL * (u32)fetch_word(scratch, block + layout->blob_frame_size);
    vm->depth_at_barrier = unwinder_of(scratch)->depth;
    if (!is_barrier) {
        u64 entry = state->regs[REG_FP] + 16 - vm->frame_size;
        if (entry - state->regs[REG_SP] >= JIT_FRAME_MAX || !continuation_at(scratch, entry))
            return STACK_INCOMPLETE;
        return leave_entry(scratch);
    }
    struct loop_context loop = {scratch, 0};
    bpf_loop(ARGUMENT_PAIRS_MAX, seek_entry, &loop, 0);
    return loop.value && !is_collecting(scratch) ? open_chunk(scratch, loop.value, layout->continuations.tail)
                                                 : STACK_INCOMPLETE;
}

SUBPROGRAM int step_through_chunk(struct unwind_scratch *scratch)
{
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    if (vm->chunk_sp >= vm->chunk_end)
        return open_chunk(scratch, vm->chunk, layout->continuations.parent);
    state->pc = stack_word(scratch, vm->chunk_sp - 8) & unwinder_of(scratch)->address_mask;
    int end = state->pc - layout->interpreter < layout->interpreter_size ? leave_interpreted_in_chunk(scratch)
                                                                         : leave_compiled_in_chunk(scratch);
    if (end == STACK_INCOMPLETE ||
        (unwinder_of(scratch)->depth == vm->depth_at_barrier + 1 && repeats_the_stack(scratch)))
        return drop_chunk_frames(scratch);
    if (end != STACK_GOES_ON || vm->method != layout->continuations.enter)
        return end;
    return vm->chunk_sp == vm->chunk_end && !is_collecting(scratch) ? leave_entry(scratch) : drop_chunk_frames(scratch);
}
