/* The frames of HotSpot's interpreter, which keeps a frame pointer. */
#pragma once

#include "bpf/runtimes/hotspot_names.h"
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
    if (fp < sp + INTERPRETED_FRAME_SIZE || !read_stack_word(scratch, fp + SLOT_LAST_SP))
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
    if (fp - sp < INTERPRETED_FRAME_SIZE)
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

SUBPROGRAM int step_through_interpreter(struct unwind_scratch *scratch)
{
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    u64 fp = state->regs[REG_FP];
    if (!(state->known >> REG_FP & 1))
        return STACK_INCOMPLETE;
    if (!(state->is_after_call || is_innermost_frame(scratch)) ||
        !identify_method(scratch, stack_word(scratch, fp + SLOT_METHOD))) {
        if (!find_blob(scratch, layout->interpreter) || add_stub_frame(scratch) != STACK_GOES_ON ||
            state->is_after_call)
            return STACK_INCOMPLETE;
        return leave_interpreter(scratch);
    }
    u64 index = state->regs[REG_BYTECODE] - vm->bytecodes;
    if (state->is_after_call || index >= vm->bytecodes_size)
        index = stack_word(scratch, fp + SLOT_BYTECODE) - vm->bytecodes;
    if (add_frame(scratch, at_position(vm->frame, index < vm->bytecodes_size ? index + 1 : 0)) != STACK_GOES_ON)
        return STACK_TRUNCATED;
    return return_to(scratch, stack_word(scratch, fp + 8), stack_word(scratch, fp + SLOT_CALLER_SP),
                     stack_word(scratch, fp));
}
