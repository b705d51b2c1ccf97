/* The frames of HotSpot's interpreter, which keeps a frame pointer. */
#pragma once

#include "bpf/runtimes/hotspot_names.h"
#include "bpf/runtimes/hotspot_x86_interpreter.h"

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
        index = stack_word(scratch, fp + SLOT_BYTECODE + 8UL * layout->has_no_mirror) - vm->bytecodes;
    if (add_frame(scratch, at_position(vm->frame, index < vm->bytecodes_size ? index + 1 : 0)) != STACK_GOES_ON)
        return STACK_TRUNCATED;
    return return_to(scratch, stack_word(scratch, fp + 8), stack_word(scratch, fp + SLOT_CALLER_SP),
                     stack_word(scratch, fp));
}
