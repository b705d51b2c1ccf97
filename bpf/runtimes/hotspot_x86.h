/*
 * Finds the caller of code whose frame may not be the fixed one that its blob gives: a stub, or a compiled method that
 * was interrupted or has called a helper. Prologues, intrinsics and the collectors' barriers all move the stack
 * pointer. So the code is run ahead, to its return or to a place where the JVM itself relies on the fixed frame.
 */
#pragma once

#include "bpf/runtimes/hotspot_frames.h"
#include "bpf/runtimes/x86_emulator.h"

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

/* Whether an address is outside generated code, and follows a call: a direct one, or through a register or a pointer.
 */
INLINE int follows_native_call(struct unwind_scratch *scratch, u64 address)
{
    return !find_code_heap(scratch, address) && fetch(scratch, address - 6, 6) &&
           ((u8)fetched(scratch, 1) == 0xe8 || (fetched(scratch, 0) & 0x38ff) == 0x10ff ||
            (fetched(scratch, 3) & 0xf8ff) == 0x50ff || (fetched(scratch, 4) & 0x38ff) == 0x10ff);
}

struct hotspot_lookahead {
    /* The method's code after its prologue. A stub has none. */
    u64 body, body_size;
    u64 stub, stub_size; /* The code of a stub that has a fixed frame whenever it calls. */
    u64 frame_size;
    u64 highest_sp, quiet_steps, restarts;
    u64 caller_pc, caller_sp, is_tail_jump;
    struct x86_emulator cpu;
};
_Static_assert(sizeof(struct hotspot_walk) + sizeof(struct hotspot_lookahead) <= 8UL * WALKER_WORDS, "they fit");

#define LOOKAHEAD_LOCALS(scratch)                                                                                      \
    HOTSPOT_LOCALS(scratch);                                                                                           \
    struct hotspot_lookahead *ahead = (void *)(vm + 1);                                                                \
    struct x86_emulator *cpu = &ahead->cpu

INLINE int has_fixed_frame(const struct hotspot_walk *vm)
{
    return vm->frame_size - 1 < JIT_FRAME_MAX;
}

/* Returns from where the emulator stands, through a frame of `size` bytes. */
SUBPROGRAM int note_return(struct unwind_scratch *scratch, u64 size)
{
    if (!scratch)
        return 0;
    LOOKAHEAD_LOCALS(scratch);
    ahead->caller_sp = cpu->regs[X86_RSP] + size;
    ahead->caller_pc = x86_load(scratch, cpu, ahead->caller_sp - 8);
    if (size > 8)
        cpu->regs[X86_RBP] = x86_load(scratch, cpu, ahead->caller_sp - 16);
    return 1;
}

/*
 * A stub that jumps through a register passes its caller on. The handlers of exceptions get the return address in rdx,
 * and all others on the stack. An adapter jumps to the interpreter through rcx, with its caller's stack pointer in r13.
 */
SUBPROGRAM int note_tail_jump(struct unwind_scratch *scratch)
{
    if (!scratch)
        return 0;
    LOOKAHEAD_LOCALS(scratch);
    ahead->caller_sp = cpu->regs[X86_RSP];
    ahead->caller_pc = x86_load(scratch, cpu, ahead->caller_sp - 8);
    if (ahead->caller_pc != cpu->regs[X86_RDX] || !find_code_heap(scratch, ahead->caller_pc)) {
        ahead->caller_pc = x86_load(scratch, cpu, ahead->caller_sp);
        ahead->caller_sp += 8;
        if (cpu->instruction.rm == X86_RCX && cpu->regs[X86_R13] - ahead->caller_sp < NEAR_ON_STACK)
            ahead->caller_sp = cpu->regs[X86_R13];
    }
    ahead->is_tail_jump = find_call_before(scratch, ahead->caller_pc) != NO_CALL;
    return (int)ahead->is_tail_jump;
}

/* The JVM walks the stack from a callee that has a fixed frame, so its caller's frame must be the fixed one too. */
INLINE int calls_with_fixed_frame(struct unwind_scratch *scratch)
{
    LOOKAHEAD_LOCALS(scratch);
    cpu->window = 0;
    return cpu->instruction.immediate && find_blob(scratch, cpu->pc + cpu->instruction.immediate) &&
           (vm->method || has_fixed_frame(vm));
}

static long look_ahead(u32 step __attribute__((unused)), struct loop_context *loop)
{
    enum {
        /* No intrinsic or barrier in a method keeps the stack pointer moved for so many instructions. */
        QUIET_STEPS = 192,
        RESTARTS_MAX = 8
    };
    LOOKAHEAD_LOCALS(loop->scratch);
    u64 sp = cpu->regs[X86_RSP];
    int event = step_x86(loop->scratch, cpu);
    ahead->quiet_steps = cpu->regs[X86_RSP] == sp ? ahead->quiet_steps + 1 : 0;
    ahead->highest_sp = sp > ahead->highest_sp ? sp : ahead->highest_sp;
    if (event == X86_RETURNS)
        return note_return(loop->scratch, 8) != 0;
    /* In a method, only a switch jumps through a register. */
    if (cpu->pc - ahead->body < ahead->body_size && (event == X86_JUMPS || ahead->quiet_steps == QUIET_STEPS ||
                                                     (event == X86_CALLED && calls_with_fixed_frame(loop->scratch))))
        return note_return(loop->scratch, ahead->frame_size) != 0;
    if (event == X86_CALLED && cpu->pc - ahead->stub < ahead->stub_size &&
        find_code_heap(loop->scratch, x86_load(loop->scratch, cpu, cpu->regs[X86_RSP] + ahead->frame_size - 8)))
        return note_return(loop->scratch, ahead->frame_size) != 0;
    if (event == X86_GOES_ON || event == X86_CALLED)
        return 0;
    if (event == X86_JUMPS && note_tail_jump(loop->scratch))
        return 1;
    ahead->caller_pc = ahead->quiet_steps = 0;
    restart_x86(loop->scratch, cpu);
    return ++ahead->restarts == RESTARTS_MAX;
}

/* Takes the step that the lookahead has found. */
SUBPROGRAM int return_as_found(struct unwind_scratch *scratch)
{
    if (!scratch)
        return STACK_INCOMPLETE;
    LOOKAHEAD_LOCALS(scratch);
    u64 sp = state->regs[REG_SP];
    if (state->pc - ahead->body < ahead->body_size) {
        if (!ahead->caller_pc && ahead->highest_sp == sp)
            return leave_sized_frame(scratch, ahead->frame_size, 1);
        /* A method's own stubs lead to the interpreter and to its handlers. They run on top of its frame. */
        if (ahead->is_tail_jump && ahead->caller_pc - ahead->body < ahead->body_size &&
            (ahead->highest_sp == sp || cpu->instruction.rm == X86_RCX))
            unwinder_of(scratch)->depth--;
    }
    /* An adapter moves the return address of an interpreted caller, whose frame is found by its frame pointer. */
    if (ahead->caller_sp < sp && ahead->is_tail_jump)
        ahead->caller_sp = sp;
    if (ahead->body_size || !follows_native_call(scratch, ahead->caller_pc))
        return return_to(scratch, ahead->caller_pc, ahead->caller_sp, cpu->regs[X86_RBP]);
    state->pc = ahead->caller_pc;
    state->regs[REG_SP] = ahead->caller_sp;
    state->regs[REG_FP] = cpu->regs[X86_RBP];
    state->regs[REG_EXTRA] = cpu->regs[X86_RBX];
    state->known = 1U << REG_SP | (u32) !!cpu->regs[X86_RBP] << REG_FP | (u32) !!cpu->regs[X86_RBX] << REG_EXTRA;
    state->is_after_call = 1;
    return STACK_GOES_ON;
}

SUBPROGRAM int start_lookahead(struct unwind_scratch *scratch)
{
    if (!scratch)
        return 0;
    LOOKAHEAD_LOCALS(scratch);
    ahead->body = vm->frame_complete;
    ahead->body_size =
        vm->method && vm->frame_size && vm->frame_complete < vm->blob_end ? vm->blob_end - ahead->body : 0;
    ahead->stub = vm->code;
    ahead->stub_size = !vm->method && has_fixed_frame(vm) && !state->is_after_call ? vm->blob_end - vm->code : 0;
    ahead->frame_size = vm->frame_size;
    ahead->highest_sp = ahead->quiet_steps = ahead->restarts = ahead->caller_pc = ahead->is_tail_jump = 0;
    __builtin_memset(cpu->is_taken, 0, sizeof(cpu->is_taken));
    return restart_x86(scratch, cpu);
}

/* Afterwards the blob at hand may be another. It is inline since its callees take all the frames that BPF has left. */
INLINE int leave_by_lookahead(struct unwind_scratch *scratch)
{
    enum {
        LOOKAHEAD_MAX = 8192 /* The longest stubs are unrolled ciphers and hashes. */
    };
    start_lookahead(scratch);
    bpf_loop(LOOKAHEAD_MAX, look_ahead, &(struct loop_context){scratch, 0}, 0);
    return return_as_found(scratch);
}

INLINE int leave_stub(struct unwind_scratch *scratch)
{
    HOTSPOT_LOCALS(scratch);
    /* Those that deoptimise may have pushed a word to align the stack. C1's barriers claim a size that is too small. */
    u64 padding = state->regs[REG_FP] + 8 == state->regs[REG_SP] + vm->frame_size ? 8 : 0;
    if (state->is_after_call && has_fixed_frame(vm) &&
        leave_sized_frame(scratch, vm->frame_size + padding, 1) == STACK_GOES_ON)
        return STACK_GOES_ON;
    /*
     * Most routines keep a frame pointer, which spares the lookahead. Other stubs jump on to Java code, so the frame of
     * some outer method may also return to a call of their blob.
     */
    int end = holds_routines(scratch) && state->known >> REG_FP & 1 &&
                      state->regs[REG_FP] - state->regs[REG_SP] < NEAR_ON_STACK &&
                      find_call_before(scratch, stack_word(scratch, state->regs[REG_FP] + 8)) == CALL_OF_BLOB
                  ? leave_sized_frame(scratch, state->regs[REG_FP] + 16 - state->regs[REG_SP], 1)
                  : leave_by_lookahead(scratch);
    vm->java_return = 0;
    return end;
}

#define leave_interrupted_method leave_by_lookahead
/* A helper is native code or a stub. Unlike a Java method, it may be called with registers pushed. */
#define leave_caller_of_helper leave_by_lookahead
