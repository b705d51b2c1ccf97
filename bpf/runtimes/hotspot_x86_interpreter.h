/* The registers and slots of HotSpot's interpreter on x86-64, and its ways into a method and out of it. */
#pragma once

#include "bpf/runtimes/hotspot_x86.h"

enum {
    REG_BYTECODE = 13, /* on the way into a method, the caller's stack pointer; on the way out, the return address */
    /* In an interpreted frame, from its frame pointer. */
    SLOT_CALLER_SP = -8,
    SLOT_LAST_SP = -16,
    SLOT_METHOD = -24,
    SLOT_BYTECODE = -64,
    INTERPRETED_FRAME_SIZE = 72,
};

/*
 * Whether the frame pointer is that of the innermost frame. On the way into a method and out of it, it is whatever the
 * caller had. An interpreted frame notes its stack pointer only while it calls.
 */
INLINE int is_innermost_frame(struct unwind_scratch *scratch)
{
    enum {
        LESS_THAN_A_FRAME = 24
    };
    HOTSPOT_LOCALS(scratch);
    u64 fp = state->regs[REG_FP], sp = state->regs[REG_SP];
    if (fp < sp + INTERPRETED_FRAME_SIZE - 8UL * layout->has_no_mirror || !read_stack_word(scratch, fp + SLOT_LAST_SP))
        return 0;
    u64 last = unwinder_of(scratch)->word;
    last = (s64)last < 0 ? fp + 8 * last : last;
    return !last || last == state->regs[REG_BYTECODE] || last == state->regs[REG_EXTRA] ||
           last - sp <= LESS_THAN_A_FRAME;
}

/* Unwinds the interpreter while it enters or leaves a method, and so has no whole frame. */
INLINE int leave_interpreter(struct unwind_scratch *scratch)
{
    HOTSPOT_LOCALS(scratch);
    u64 fp = state->regs[REG_FP], sp = state->regs[REG_SP], caller_sp = state->regs[REG_BYTECODE];
    if (fp - sp < INTERPRETED_FRAME_SIZE - 8UL * layout->has_no_mirror)
        return return_to(scratch, stack_word(scratch, fp + 8),
                         fp > sp ? stack_word(scratch, fp + SLOT_CALLER_SP) : caller_sp, stack_word(scratch, fp));
    u64 pc = stack_word(scratch, sp);
    if (caller_sp - sp >= NEAR_ON_STACK) {
        pc = find_call_before(scratch, caller_sp) ? caller_sp : pc;
        caller_sp = state->regs[REG_EXTRA];
    } else if (!find_call_before(scratch, pc)) {
        pc = state->regs[REG_RESULT];
    }
    return caller_sp - sp < NEAR_ON_STACK && find_call_before(scratch, pc) ? return_to(scratch, pc, caller_sp, fp)
                                                                           : STACK_INCOMPLETE;
}
