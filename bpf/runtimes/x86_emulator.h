/*
 * Runs x86-64 code ahead from where a thread stands, for its effects on the stack alone. Code must put the stack back
 * before it returns, so this finds a caller whatever the code has pushed, aligned or kept in other registers.
 *
 * Every path out of a piece of code leaves the stack the same, so conditions are not evaluated. A branch falls through
 * and is taken by turns, which leads out of every loop. Calls are passed over. The value 0 stands for unknown.
 */
#pragma once

#include "bpf/runtimes/x86_instruction.h"

enum {
    CODE_WINDOW = 128,
    STORE_SLOTS = 128,
    BRANCH_SLOTS = 1024
};

struct x86_emulator {
    u64 pc, regs[X86_REGISTER_SLOTS];
    u64 window; /* the address of the fetched bytes; set it to 0 after any other fetch */
    u64 run;    /* counts runs, in the bits above an address */
    struct x86_instruction instruction;
    u8 is_taken[BRANCH_SLOTS / 8];
    /* What the run has stored on the stack. */
    struct x86_store {
        u64 run_and_address, value;
    } stores[STORE_SLOTS];
};

enum x86_event {
    X86_GOES_ON,
    X86_IS_LOST,
    X86_CALLED,  /* The instruction's `immediate` is the distance from `pc`, or 0 if the call is indirect. */
    X86_RETURNS, /* to the address on top of the stack */
    X86_JUMPS    /* through the instruction's `rm` */
};

#define X86_REGISTER(cpu, number) (cpu)->regs[x86_register_slot(number)]

INLINE u64 x86_register_slot(u64 number)
{
    OPAQUE(number);
    return number % X86_REGISTER_SLOTS;
}

/* Goes back to where the thread stands. Branches keep their turns, so that the next run takes another path. */
SUBPROGRAM int restart_x86(struct unwind_scratch *scratch, struct x86_emulator *cpu)
{
    if (!scratch || !cpu)
        return 0;
    const struct frame_state *state = &unwinder_of(scratch)->state;
    UNROLLED
    for (u64 number = 0; number < X86_NONE; number++) {
        u64 dwarf_number = 0xfedcba9854673120UL >> 4 * number & 15;
        cpu->regs[number] = state->regs[dwarf_number] * (state->known >> dwarf_number & 1);
    }
    cpu->pc = state->pc;
    cpu->window = 0;
    cpu->run += 1UL << 48;
    return 0;
}

INLINE struct x86_store *x86_store_at(struct x86_emulator *cpu, u64 address)
{
    OPAQUE(address);
    return &cpu->stores[address / 8 % STORE_SLOTS];
}

/* Memory that is far from the stack pointer is not the stack, and is unknown. */
INLINE int is_on_stack(struct unwind_scratch *scratch, u64 address)
{
    return address - unwinder_of(scratch)->state.regs[REG_SP] + JIT_FRAME_MAX < 2UL * JIT_FRAME_MAX;
}

INLINE u64 x86_load(struct unwind_scratch *scratch, struct x86_emulator *cpu, u64 address)
{
    const struct x86_store *store = x86_store_at(cpu, address);
    if (store->run_and_address == cpu->run + address)
        return store->value;
    return is_on_stack(scratch, address) && read_stack_word(scratch, address) ? unwinder_of(scratch)->word : 0;
}

INLINE void x86_store(struct unwind_scratch *scratch, struct x86_emulator *cpu, u64 address, u64 value)
{
    if (is_on_stack(scratch, address))
        *x86_store_at(cpu, address) = (struct x86_store){cpu->run + address, value};
}

INLINE u64 x86_sum(u64 value, u64 addend)
{
    return value ? value + addend : 0;
}

/* The effect of the decoded instruction on the registers and the stack. */
SUBPROGRAM int move_x86_values(struct unwind_scratch *scratch, struct x86_emulator *cpu)
{
    enum {
        PUSH = 0x50,
        POP = 0x58,
        PUSH_WORD = 0x68,
        PUSH_BYTE = 0x6a,
        WITH_WORD = 0x81,
        WITH_BYTE = 0x83,
        EXCHANGE = 0x87,
        STORE = 0x89,
        LOAD = 0x8b,
        LOAD_ADDRESS = 0x8d,
        POP_OPERAND = 0x8f,
        PUSH_FLAGS = 0x9c,
        POP_FLAGS = 0x9d,
        LEAVE = 0xc9,
        WITH_OPERAND = 0xff,
        /* Some opcodes have their operation in place of `reg`. */
        ADD = 0,
        AND = 4,
        SUBTRACT = 5,
        PUSH_OPERAND = 6,
        COMPARE = 7
    };
    if (!scratch || !cpu)
        return 0;
    struct x86_instruction *in = &cpu->instruction;
    u64 opcode = in->opcode, value = 0;
    if (opcode == LEAVE) {
        cpu->regs[X86_RSP] = cpu->regs[X86_RBP];
        in->written = X86_RBP;
    }
    if (opcode - PUSH < 8 || opcode == PUSH_WORD || opcode == PUSH_BYTE || opcode == PUSH_FLAGS ||
        (opcode == WITH_OPERAND && in->reg % 8 == PUSH_OPERAND)) {
        x86_store(scratch, cpu, cpu->regs[X86_RSP] - 8, opcode - PUSH < 8 ? X86_REGISTER(cpu, in->reg) : 0);
        cpu->regs[X86_RSP] -= 8;
        return 0;
    }
    if (opcode - POP < 8 || opcode == POP_OPERAND || opcode == POP_FLAGS || opcode == LEAVE) {
        in->written = opcode - POP < 8 ? in->reg : in->written;
        value = x86_load(scratch, cpu, cpu->regs[X86_RSP]);
        cpu->regs[X86_RSP] += 8;
    } else if (opcode == WITH_WORD || opcode == WITH_BYTE) {
        u64 operation = in->reg % 8, old = in->rex & REX_W ? X86_REGISTER(cpu, in->rm) : 0;
        if (operation == COMPARE)
            return 0;
        value = operation == ADD        ? x86_sum(old, in->immediate)
                : operation == SUBTRACT ? x86_sum(old, -in->immediate)
                : operation == AND      ? old & in->immediate
                                        : 0;
    } else if (opcode == EXCHANGE) {
        X86_REGISTER(cpu, in->rm) = 0;
    } else if (in->rex & REX_W && opcode == STORE) {
        value = X86_REGISTER(cpu, in->reg);
        x86_store(scratch, cpu, x86_sum(X86_REGISTER(cpu, in->base), in->displacement), value);
    } else if (in->rex & REX_W && (opcode == LOAD || opcode == LOAD_ADDRESS)) {
        value = in->rm != X86_NONE ? X86_REGISTER(cpu, in->rm) : x86_sum(X86_REGISTER(cpu, in->base), in->displacement);
        if (opcode == LOAD && in->rm == X86_NONE)
            value = x86_load(scratch, cpu, value);
    }
    X86_REGISTER(cpu, in->written) = value;
    cpu->regs[X86_NONE] = 0;
    return 0;
}

/* Changes a branch's turn, and returns the one that it had. */
INLINE int takes_branch(struct x86_emulator *cpu)
{
    u64 slot = cpu->pc * 0x9e3779b97f4a7c15 >> 32, bit = 1UL << slot % 8;
    OPAQUE(slot);
    return !((cpu->is_taken[slot / 8 % sizeof(cpu->is_taken)] ^= (u8)bit) & bit);
}

/* Runs one instruction. Returns an enum x86_event. */
SUBPROGRAM int step_x86(struct unwind_scratch *scratch, struct x86_emulator *cpu)
{
    enum {
        SHORT_BRANCH = 0x70,
        RETURN = 0xc3,
        CALL = 0xe8,
        JUMP = 0xe9,
        SHORT_JUMP = 0xeb,
        WITH_OPERAND = 0xff,
        BRANCH = X86_ESCAPED | 0x80,
        CALL_OPERAND = 2,
        JUMP_TO_OPERAND = 4
    };
    if (!scratch || !cpu)
        return X86_IS_LOST;
    if (cpu->pc - cpu->window > CODE_WINDOW - X86_LENGTH_MAX) {
        if (!fetch(scratch, cpu->pc, CODE_WINDOW))
            return X86_IS_LOST;
        cpu->window = cpu->pc;
    }
    struct x86_instruction *in = &cpu->instruction;
    in->end = cpu->pc - cpu->window;
    if (!decode_x86(scratch, in))
        return X86_IS_LOST;
    cpu->pc = cpu->window + in->end;
    u64 opcode = in->opcode;
    if (opcode == RETURN)
        return X86_RETURNS;
    if (opcode == WITH_OPERAND && in->reg % 8 == JUMP_TO_OPERAND)
        return X86_JUMPS;
    if (opcode == CALL || (opcode == WITH_OPERAND && in->reg % 8 == CALL_OPERAND)) {
        cpu->regs[X86_RAX] = 0;
        /* A call of the next instruction never returns: it is a way to push that address. */
        return opcode == CALL && !in->immediate ? X86_IS_LOST : X86_CALLED;
    }
    if (opcode == JUMP || opcode == SHORT_JUMP ||
        ((opcode - SHORT_BRANCH < 16 || opcode - BRANCH < 16) && takes_branch(cpu)))
        cpu->pc += in->immediate;
    else
        move_x86_values(scratch, cpu);
    return is_on_stack(scratch, cpu->regs[X86_RSP]) ? X86_GOES_ON : X86_IS_LOST;
}
