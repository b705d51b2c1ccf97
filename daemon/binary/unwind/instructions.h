/* What inference needs to know of this machine's instructions. Each architecture implements it in files of its own. */
#pragma once

#include "bpf/core/abi.h"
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
    EFFECT_LANDING_PAD,   /* none: it only marks where an indirect call may land */
    EFFECT_COMPUTED_JUMP, /* none */
};

/* Registers go by their DWARF numbers, or are NO_REGISTER. */
struct instruction {
    u32 offset;
    s32 number; /* for a branch, a jump or a call, the distance from this instruction's start, or 0 */
    u32 written;
    u8 flow, effect, reg, base;
#ifdef ARCH_ARM64
    u8 next_reg;   /* of a pair, in the word after `reg` */
    s32 writeback; /* what a load or a store adds to its base */
#endif
};

/* Takes at least one byte, and leaves `offset` to the caller. */
struct instruction instruction_decode(struct reader *code);

#ifndef ARCH_ARM64
/* The bytes before an instruction's displacement and immediates, which decide all else about it. 0 if it is invalid. */
size_t instruction_opcode_size(struct reader code);
#endif

/* How an instruction changes the rule for finding the caller. Either way, RULE_NONE where that cannot be told. */
struct rule rule_before(const struct instruction *instruction, struct rule after);
struct rule rule_after(const struct instruction *instruction, struct rule before);

/* The two instructions of the trampoline that a signal handler returns to. */
#ifdef ARCH_ARM64
#define SIGNAL_RETURN_CODE "\x68\x11\x80\xd2\x01\x00\x00\xd4"
#else
#define SIGNAL_RETURN_CODE "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"
#endif
