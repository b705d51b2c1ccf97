/* Finds the caller of a stub, or of a compiled method whose frame may not be the fixed one, on arm64. */
#pragma once

#include "bpf/runtimes/hotspot_arm64_scan.h"

enum {
    REG_OPERANDS = 20, /* the top of the interpreter's stack of operands */
    RECORD_SIZE = 16
};

INLINE int return_as_scanned(struct unwind_scratch *scratch, u64 sp)
{
    const struct code_scan *scan = scan_of(scratch);
    return return_to(scratch, scan->regs[REG_RA], sp, scan->regs[REG_FP]);
}

/*
 * The loop's value says whether to take branches. A loop in the stub may have only one way out, so once the scan has
 * gone round, it takes them by chance.
 */
static long scan_stub(u32 step, struct loop_context *loop)
{
    struct code_scan *scan = scan_of(loop->scratch);
    scan->takes_branches = scan->has_looped ? mix(step, 1) >> 63 : loop->value;
    if (run_instruction(loop->scratch))
        return 1;
    /* The stub for safepoints is entered from a signal handler, and has yet to store its return address. */
    return scan->instruction == 0xf90007b4; /* str x20, [x29, #8] */
}

/* The JVM's own code calls some stubs, and return_to would refuse it. */
INLINE int return_to_native_code(struct unwind_scratch *scratch)
{
    HOTSPOT_LOCALS(scratch);
    const struct code_scan *scan = scan_of(scratch);
    if (scan->regs[REG_SP] < state->regs[REG_SP])
        return STACK_INCOMPLETE;
    state->pc = scan->regs[REG_RA] & unwinder_of(scratch)->address_mask;
    state->regs[REG_SP] = scan->regs[REG_SP];
    state->regs[REG_FP] = scan->regs[REG_FP];
    state->known = 1U << REG_SP | 1U << REG_FP;
    state->is_after_call = 1;
    return STACK_GOES_ON;
}

/* An adapter into the interpreter puts the arguments below its caller's frame, and passes that frame in a register. */
INLINE u64 sp_before_tail_call(struct unwind_scratch *scratch)
{
    const u32 operands_from_sp = 0x910003f4; /* mov x20, sp */
    HOTSPOT_LOCALS(scratch);
    struct code_scan *scan = scan_of(scratch);
    if ((u32)fetch_word(scratch, scan->pc - 12) == operands_from_sp)
        return *register_at(scan, layout->caller_sp_in, 0);
    /* A stub that has made a frame is jumping within itself. */
    return scan->regs[REG_FP] == scan->regs[REG_SP] ? 0 : scan->regs[REG_SP];
}

INLINE int is_interpreters_return(struct unwind_scratch *scratch, u64 address)
{
    HOTSPOT_LOCALS(scratch);
    address &= unwinder_of(scratch)->address_mask;
    return address - layout->interpreter < layout->interpreter_size || address == layout->call_stub_return;
}

INLINE void scan_whole_stub(struct unwind_scratch *scratch, u64 takes_branches)
{
    enum {
        STUB_STEPS_MAX = 4096 /* the ciphers and digests are unrolled */
    };
    HOTSPOT_LOCALS(scratch);
    start_scan(scratch, vm->code, vm->blob_end);
    bpf_loop(STUB_STEPS_MAX, scan_stub, &(struct loop_context){scratch, takes_branches}, 0);
}

INLINE int leave_scanned_stub(struct unwind_scratch *scratch)
{
    HOTSPOT_LOCALS(scratch);
    const struct code_scan *scan = scan_of(scratch);
    u64 ra = scan->regs[REG_RA] & unwinder_of(scratch)->address_mask;
    if (scan->flow == SCAN_RETURNS && ra)
        return find_code_heap(scratch, ra) ? return_as_scanned(scratch, scan->regs[REG_SP])
                                           : return_to_native_code(scratch);
    if (state->is_after_call && vm->frame_size - 1 < JIT_FRAME_MAX)
        return leave_sized_frame(scratch, vm->frame_size, 1);
    if (scan->flow != SCAN_JUMPS_AWAY)
        return STACK_INCOMPLETE;
    return return_as_scanned(scratch,
                             is_interpreters_return(scratch, ra) ? state->regs[REG_SP] : sp_before_tail_call(scratch));
}

SUBPROGRAM int leave_stub(struct unwind_scratch *scratch)
{
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    scan_whole_stub(scratch, 0);
    if (!scan_of(scratch)->regs[REG_RA]) /* After a call, the path for exceptions is the one that does not branch. */
        scan_whole_stub(scratch, 1);
    int end = leave_scanned_stub(scratch);
    vm->java_return = 0; /* the caller may have pushed something for the stub */
    return end;
}

/* Whether the last instruction was the prologue's, and not one that saves a record below the frame. */
INLINE int has_saved_own_record(struct unwind_scratch *scratch)
{
    HOTSPOT_LOCALS(scratch);
    const struct code_scan *scan = scan_of(scratch);
    return scan->record_at && !scan->restored_from &&
           (state->pc < vm->frame_complete || scan->record_at + RECORD_SIZE == scan->regs[REG_SP] + vm->frame_size);
}

/* Goes on to the end of a prologue or of an epilogue, or until whatever was pushed must have been popped. */
static long scan_method(u32 step __attribute__((unused)), struct loop_context *loop)
{
    enum {
        QUIET_STEPS_MAX = 40
    };
    HOTSPOT_LOCALS(loop->scratch);
    struct code_scan *scan = scan_of(loop->scratch);
    u64 before = scan->regs[REG_SP], is_in_prologue = state->pc < vm->frame_complete;
    if (run_instruction(loop->scratch) || has_saved_own_record(loop->scratch))
        return 1;
    u64 sp = scan->regs[REG_SP];
    if (is_in_prologue) {
        scan->highest_sp = sp;
        return scan->pc == vm->frame_complete;
    }
    scan->highest_sp = sp > scan->highest_sp ? sp : scan->highest_sp;
    scan->quiet_steps = sp == before ? scan->quiet_steps + 1 : 0;
    return scan->quiet_steps >= QUIET_STEPS_MAX && sp == scan->highest_sp && !scan->restored_from;
}

/* A jump out of a method may follow its epilogue. The record that was popped then lies just below the stack pointer. */
INLINE int has_left_frame(struct unwind_scratch *scratch)
{
    HOTSPOT_LOCALS(scratch);
    const struct code_scan *scan = scan_of(scratch);
    u64 sp = scan->regs[REG_SP], ra = scan->regs[REG_RA], mask = unwinder_of(scratch)->address_mask;
    return (ra & mask) - vm->blob > vm->blob_end - vm->blob && ra && !((stack_word(scratch, sp - 8) ^ ra) & mask) &&
           stack_word(scratch, sp - RECORD_SIZE) == scan->regs[REG_FP] &&
           (stack_word(scratch, sp + vm->frame_size - 8) ^ ra) & mask;
}

SUBPROGRAM int leave_interrupted_method(struct unwind_scratch *scratch)
{
    enum {
        METHOD_STEPS_MAX = 512
    };
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    const struct code_scan *scan = scan_of(scratch);
    start_scan(scratch, vm->code, vm->blob_end);
    if (!vm->frame_size) /* it only passes a method handle's call on */
        return return_as_scanned(scratch, state->regs[REG_SP]);
    bpf_loop(METHOD_STEPS_MAX, scan_method, &(struct loop_context){scratch, 0}, 0);
    if (has_saved_own_record(scratch) || scan->flow == SCAN_JUMPS_AWAY)
        vm->fixed_caller_sp = 0; /* the frame may not be whole the next time */
    if (has_saved_own_record(scratch))
        return return_to(scratch, scan->record_ra, scan->record_at + RECORD_SIZE, scan->record_fp);
    u64 has_no_frame = scan->flow == SCAN_JUMPS_AWAY &&
                       (scan->restored_from || state->pc < vm->frame_complete || has_left_frame(scratch));
    if (has_no_frame || (scan->flow == SCAN_RETURNS && scan->regs[REG_RA]))
        return return_as_scanned(scratch, scan->regs[REG_SP]);
    if (!scan->regs[REG_SP])
        return STACK_INCOMPLETE;
    return leave_sized_frame(scratch, scan->highest_sp - state->regs[REG_SP] + vm->frame_size, 1);
}

/* A method may push registers around a call of a stub or of the JVM. */
INLINE int leave_caller_of_helper(struct unwind_scratch *scratch)
{
    return leave_interrupted_method(scratch);
}
