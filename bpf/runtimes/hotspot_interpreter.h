/* The frames of HotSpot's interpreter, which keeps a frame pointer. */
#pragma once

#include "bpf/runtimes/hotspot_names.h"

#ifdef ARCH_ARM64
#include "bpf/runtimes/hotspot_arm64_interpreter.h"
#else
#include "bpf/runtimes/hotspot_x86_interpreter.h"
#endif

/* The method and the position of the frame at the frame pointer, or 0 if its slots hold something else. */
INLINE u64 interpreted_frame(struct unwind_scratch *scratch)
{
    enum {
        BYTECODES_MAX = 1 << 16
    };
    HOTSPOT_LOCALS(scratch);
    if (!identify_method(scratch, stack_word(scratch, state->regs[REG_FP] + SLOT_METHOD)))
        return 0;
    u64 at = state->regs[REG_BYTECODE];
    if (state->is_after_call || at - vm->bytecodes >= vm->bytecodes_size)
        at = stack_word(scratch, state->regs[REG_FP] + SLOT_BYTECODE + 8UL * layout->has_no_mirror);
    if (at - vm->bytecodes < vm->bytecodes_size)
        return at_position(vm->frame, at - vm->bytecodes + 1);
    /* A native method has no bytecodes, and while JDK 8 collects, the slot holds an index. */
    return !vm->bytecodes_size || at < BYTECODES_MAX ? vm->frame : 0;
}

SUBPROGRAM int step_through_interpreter(struct unwind_scratch *scratch)
{
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    u64 fp = state->regs[REG_FP];
    if (!(state->known >> REG_FP & 1))
        return STACK_INCOMPLETE;
    u64 frame = state->is_after_call || is_innermost_frame(scratch) ? interpreted_frame(scratch) : 0;
    if (!frame && !find_blob(scratch, layout->interpreter))
        return STACK_INCOMPLETE;
    if ((frame ? add_frame(scratch, frame) : add_stub_frame(scratch)) != STACK_GOES_ON)
        return STACK_TRUNCATED;
    if (!frame && !state->is_after_call)
        return leave_interpreter(scratch);
    /* Deoptimisation links its new frames first, and fills them in later. */
    u64 caller_sp = stack_word(scratch, fp + SLOT_CALLER_SP);
    if (!frame && caller_sp - fp >= NEAR_ON_STACK)
        return STACK_INCOMPLETE;
    /* On arm64, a frame may lie in the room that its interpreted caller has kept for operands. */
    return return_to(scratch, stack_word(scratch, fp + 8), caller_sp > fp ? caller_sp : fp, stack_word(scratch, fp));
}
