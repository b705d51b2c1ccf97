/* The registers and slots of HotSpot's interpreter on arm64, and its ways into a method and out of it. */
#pragma once

#include "bpf/runtimes/hotspot_arm64.h"

enum {
    REG_BYTECODE = 22,
    /* In an interpreted frame, from its frame pointer. */
    SLOT_CALLER_SP = -8,
    SLOT_LAST_SP = -16,
    SLOT_METHOD = -24,
    SLOT_BYTECODE = -72,
};

/* `stur xzr, [x29, #SLOT_LAST_SP]` */
INLINE int ends_call(u64 instruction)
{
    return instruction == 0xf81f03bf;
}

static long scan_template(u32 step __attribute__((unused)), struct loop_context *loop)
{
    const struct code_scan *scan = scan_of(loop->scratch);
    return run_instruction(loop->scratch) || scan->restored_from || completes_frame(scan->instruction) ||
           ends_call(scan->instruction);
}

/* The interpreter's slow paths are the ones that do not branch. */
SUBPROGRAM int scan_interpreter(struct unwind_scratch *scratch)
{
    enum {
        TEMPLATE_STEPS_MAX = 96
    };
    if (!scratch)
        return 0;
    HOTSPOT_LOCALS(scratch);
    start_scan(scratch, layout->interpreter, layout->interpreter + layout->interpreter_size);
    scan_of(scratch)->takes_branches = 1;
    bpf_loop(TEMPLATE_STEPS_MAX, scan_template, &(struct loop_context){scratch, 0}, 0);
    return 0;
}

/*
 * Whether the frame pointer is that of the innermost frame. On the way into a method and out of it, it is whatever the
 * caller had. An interpreted frame notes the top of its operands only while it calls.
 */
INLINE int is_innermost_frame(struct unwind_scratch *scratch)
{
    HOTSPOT_LOCALS(scratch);
    const struct code_scan *scan = scan_of(scratch);
    scan_interpreter(scratch);
    if (completes_frame(scan->instruction) || scan->flow == SCAN_RETURNS)
        return 0;
    u64 fp = state->regs[REG_FP], last = stack_word(scratch, fp + SLOT_LAST_SP);
    last = (s64)last < 0 ? fp + 8 * last : last;
    return !last || last == state->regs[REG_OPERANDS] || ends_call(scan->instruction) || scan->restored_from;
}

/* Unwinds the interpreter while it enters or leaves a method, and so has no whole frame. */
INLINE int leave_interpreter(struct unwind_scratch *scratch)
{
    HOTSPOT_LOCALS(scratch);
    struct code_scan *scan = scan_of(scratch);
    scan_interpreter(scratch);
    u64 sp = scan->regs[REG_SP], fp = state->regs[REG_FP];
    if (completes_frame(scan->instruction)) {
        sp = *register_at(scan, scan->instruction, 10);
        fp = scan->regs[REG_FP] == fp ? stack_word(scratch, fp) : fp; /* it may have been set already */
    } else if (scan->flow != SCAN_RETURNS) {
        return STACK_INCOMPLETE;
    }
    /* An interpreted caller is found by its frame pointer alone. */
    return return_to(scratch, scan->regs[REG_RA],
                     is_interpreters_return(scratch, scan->regs[REG_RA]) ? state->regs[REG_SP] : sp, fp);
}
