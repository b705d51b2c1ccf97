/* Edits to a rule that the instructions of every architecture come down to. */
#pragma once

#include <stdbool.h>

#include "bpf/core/abi.h"

enum {
    FRAME_SIZE_MAX = 1 << 26
};

#define NO_RULE ((struct rule){.kind = RULE_NONE})

static inline s32 in_register(u8 reg)
{
    return reg == NO_REGISTER ? SAVED_NOWHERE : SAVED(SAVED_IN_REGISTER, reg);
}

/* The memory at base + number, as a place relative to the CFA. */
static inline s32 in_memory(const struct rule *rule, u8 base, s32 number)
{
    s64 from_cfa = (s64)number - rule->offset;
    bool is_related = rule->kind != RULE_INDIRECT && rule->base == base && from_cfa < 0 && from_cfa > -FRAME_SIZE_MAX;
    return is_related ? SAVED(SAVED_AT_CFA, from_cfa) : SAVED_NOWHERE;
}

static inline void move_saved(struct rule *rule, s32 from, s32 to)
{
    if (from == SAVED_NOWHERE)
        return;
    rule->ra = rule->ra == from ? to : rule->ra;
    rule->fp = rule->fp == from ? to : rule->fp;
    rule->extra = rule->extra == from ? to : rule->extra;
}

static inline struct rule rebased(struct rule rule, u8 base, s64 more)
{
    s64 offset = rule.offset + more;
    rule.base = base;
    rule.offset = (s32)offset;
    return offset > -FRAME_SIZE_MAX && offset < FRAME_SIZE_MAX ? rule : NO_RULE;
}

/* Without what lay in the registers that an instruction overwrites. */
static inline struct rule without(struct rule rule, u32 written)
{
    for (u32 left = written; left; left &= left - 1)
        move_saved(&rule, in_register((u8)__builtin_ctz(left)), SAVED_NOWHERE);
    return written >> rule.base & 1 || rule.ra == SAVED_NOWHERE ? NO_RULE : rule;
}
