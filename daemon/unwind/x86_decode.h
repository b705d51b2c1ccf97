/* An x86-64 instruction, reduced to what it does to the flow of control and to the general registers. */
#pragma once

#include "bpf/abi.h"
#include "common/reader.h"

enum flow {
    FLOW_NEXT,
    FLOW_PADDING, /* goes on, but more likely lies between functions */
    FLOW_CALL,
    FLOW_BRANCH,
    FLOW_JUMP,
    FLOW_LEAVES, /* with the stack as it was on entry: a return, or a jump through the GOT */
    FLOW_STOPS,  /* a trap, a computed jump, or no instruction at all */
};

enum effect {
    EFFECT_OTHER,  /* writes the registers in `written` */
    EFFECT_PUSH,   /* of `reg` */
    EFFECT_POP,    /* into `reg` */
    EFFECT_ASSIGN, /* reg = base + number */
    EFFECT_LOAD,   /* reg = *(base + number) */
    EFFECT_STORE,  /* *(base + number) = reg */
    EFFECT_LEAVE,
};

/* Registers go by their DWARF numbers, or are NO_REGISTER. */
struct instruction {
    u32 offset;
    s32 number; /* for a branch or a jump, the distance from this instruction's start */
    u16 written;
    u8 flow, effect, reg, base;
};

/* Takes at least one byte, and leaves `offset` to the caller. */
struct instruction x86_decode(struct reader *code);
