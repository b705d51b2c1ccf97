/* Finds the caller of a stub, or of a compiled method that was interrupted, from x86-64 instructions. */
#pragma once

#include "bpf/runtimes/hotspot_frames.h"

/* Tells whether the instruction before an address is a call, and of what sort. */
SUBPROGRAM int find_call_before(struct unwind_scratch *scratch, u64 address)
{
    enum {
        CALL_RELATIVE = 0xe8,
        LOAD_R10 = 0xba49,
        CALL_R10 = 0xd2ff41
    };
    if (!find_code_heap(scratch, address) || !scratch || !fetch(scratch, address - 13, 13))
        return NO_CALL;
    HOTSPOT_LOCALS(scratch);
    u64 target = 0;
    if ((u16)fetched(scratch, 0) == LOAD_R10 && (fetched(scratch, 10) & 0xffffff) == CALL_R10)
        target = fetched(scratch, 2);
    else if ((u8)fetched(scratch, 8) == CALL_RELATIVE)
        target = address + (u64)(s64)(s32)fetched(scratch, 9);
    if (target >= vm->blob && target < vm->blob_end)
        return CALL_OF_BLOB;
    return target || address == layout->call_stub_return || address - layout->interpreter < layout->interpreter_size;
}

/* Whether the call went through a register or a pointer, which is how the JVM's own code calls a stub. */
INLINE int follows_indirect_call(struct unwind_scratch *scratch, u64 address)
{
    return !find_code_heap(scratch, address) && fetch(scratch, address - 6, 6) &&
           ((u16)fetched(scratch, 0) == 0x15ff || (fetched(scratch, 3) & 0xf8ff) == 0x50ff ||
            (fetched(scratch, 4) & 0x38ff) == 0x10ff);
}

/* A stub has no fixed frame where it can be interrupted, so this seeks the address that its call pushed. */
SUBPROGRAM int leave_stub(struct unwind_scratch *scratch)
{
    enum {
        PUSHES_MAX = 12
    };
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    u64 sp = state->regs[REG_SP], fp = state->regs[REG_FP];
    if (state->is_after_call && vm->frame_size - 1 < JIT_FRAME_MAX)
        return leave_sized_frame(scratch, vm->frame_size, 1);
    UNROLLED
    for (u64 size = 8; size <= 8UL * PUSHES_MAX; size += 8)
        if (find_call_before(scratch, stack_word(scratch, sp + size - 8)) > (size > 8 || state->is_after_call))
            return leave_sized_frame(scratch, size, size > 8 && fp == sp + size - 16);
    /* The barrier at a method's entry pushes this before it makes its frame. */
    u64 slot = fp + (stack_word(scratch, fp + 8) == ~0UL ? 16 : 8);
    if (fp - sp < NEAR_ON_STACK && find_call_before(scratch, stack_word(scratch, slot)) == CALL_OF_BLOB)
        return return_to(scratch, stack_word(scratch, slot), slot + 8, stack_word(scratch, fp));
    if (state->is_after_call || !follows_indirect_call(scratch, stack_word(scratch, sp)))
        return STACK_INCOMPLETE;
    struct rule with_no_frame = {RULE_DIRECT,
                                 REG_SP,
                                 NO_REGISTER,
                                 0,
                                 8,
                                 SAVED(SAVED_AT_CFA, -8),
                                 SAVED(SAVED_IN_REGISTER, REG_FP),
                                 SAVED(SAVED_IN_REGISTER, REG_EXTRA)};
    return leave_frame(scratch, &with_no_frame);
}

enum {
    LOOK_BACK = 64,
    PUSH_RBP = 0x55,
    POP_RBP = 0x5d,
    RETURN = 0xc3,
    JUMP_IF_ABOVE = 0x870f,
    POLL_AND_RETURN = 0xc3028541, /* before JDK 16: test eax, [r10] */
    MOVE_RSP_TO_RBP = 0xec8b48,
    /* Each of these has an operand of 32 bits, or of 8 with the bit SHORT_FORM. */
    SUBTRACT_FROM_RSP = 0xec8148,
    ADD_TO_RSP = 0xc48148,
    SHORT_FORM = 0x200,
};

/* What the fetched instruction that ends at an offset does to rsp, if it is that operation; else 0. */
SUBPROGRAM int stack_change(struct unwind_scratch *scratch, u64 end, u32 operation)
{
    if (!scratch)
        return 0;
    u64 with_byte = fetched(scratch, end - 4), with_word = fetched(scratch, end - 7);
    if ((with_byte & 0xffffff) == (operation | SHORT_FORM))
        return (u8)(with_byte >> 24);
    return (with_word & 0xffffff) == operation ? (int)(with_word >> 24) : 0;
}

static long seek_frame_allocation(u32 step, struct loop_context *loop)
{
    HOTSPOT_LOCALS(loop->scratch);
    loop->value = (u64)stack_change(loop->scratch, LOOK_BACK - step, SUBTRACT_FROM_RSP);
    return loop->value == vm->frame_size - 8 || loop->value == vm->frame_size - 16;
}

/*
 * An interrupted method may be in its prologue or epilogue, where its frame is not whole. The compilers emit one form
 * of each, which this recognises.
 */
SUBPROGRAM int leave_interrupted_method(struct unwind_scratch *scratch)
{
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    if (!vm->frame_size || !fetch(scratch, state->pc - LOOK_BACK, LOOK_BACK + 8))
        return leave_sized_frame(scratch, 8, 0);
    u64 next = fetched(scratch, LOOK_BACK), last = (u8)fetched(scratch, LOOK_BACK - 1);
    if (state->pc < vm->frame_complete) {
        struct loop_context loop = {scratch, 0};
        bpf_loop(LOOK_BACK - 7, seek_frame_allocation, &loop, 0);
        if (loop.value && (loop.value == vm->frame_size - 8 || loop.value == vm->frame_size - 16))
            return leave_sized_frame(scratch, vm->frame_size, loop.value == vm->frame_size - 16);
        u32 has_pushed = (last == PUSH_RBP && (next & 0xfff0ff) == (SUBTRACT_FROM_RSP & 0xfff0ff)) ||
                         (u32)fetched(scratch, LOOK_BACK - 4) == ((u32)MOVE_RSP_TO_RBP << 8 | PUSH_RBP);
        return leave_sized_frame(scratch, has_pushed ? 16 : 8, has_pushed);
    }
    if ((u8)next == POP_RBP)
        return leave_sized_frame(scratch, 16, 1);
    if ((u8)next == RETURN || (u32)next == POLL_AND_RETURN ||
        ((u16)next == JUMP_IF_ABOVE && (u8)(next >> 48) == RETURN) ||
        (last == POP_RBP && stack_change(scratch, LOOK_BACK - 1, ADD_TO_RSP)))
        return leave_sized_frame(scratch, 8, 0);
    return leave_sized_frame(scratch, vm->frame_size, 1);
}
