/* A rule is an expression in the registers and the stack; going backwards substitutes what the instruction assigns. */
#include "daemon/binary/unwind/instructions.h"

#ifndef ARCH_ARM64

#include "daemon/binary/unwind/saved_registers.h"

static struct rule before_assign(struct rule rule, u8 reg, u8 base, s32 number)
{
    move_saved(&rule, in_register(reg), number ? SAVED_NOWHERE : in_register(base));
    return rule.base == reg ? rebased(rule, base, number) : rule;
}

static struct rule before_load(struct rule rule, u8 reg, u8 base, s32 number)
{
    if (rule.base == reg) {
        if (rule.kind != RULE_DIRECT || rule.offset != (u8)rule.offset)
            return NO_RULE;
        rule = (struct rule){RULE_INDIRECT, base, NO_REGISTER, (u8)rule.offset, number, rule.ra, rule.fp, rule.extra};
    }
    move_saved(&rule, in_register(reg), in_memory(&rule, base, number));
    return rule;
}

static struct rule before_store(struct rule rule, u8 reg, u8 base, s32 number)
{
    if (rule.kind == RULE_INDIRECT && rule.base == base && rule.offset == number) {
        if (reg == NO_REGISTER)
            return NO_RULE;
        return (struct rule){RULE_DIRECT, reg, NO_REGISTER, 0, rule.addend, rule.ra, rule.fp, rule.extra};
    }
    s32 slot = in_memory(&rule, base, number);
    /* Code that writes its own return address, as a retpoline does, is not to be trusted. */
    if (slot == rule.ra)
        return NO_RULE;
    move_saved(&rule, slot, in_register(reg));
    return rule;
}

static struct rule before_pop(struct rule rule, u8 reg)
{
    if (reg == REG_SP)
        return before_load(rule, REG_SP, REG_SP, 0);
    return before_load(before_assign(rule, REG_SP, REG_SP, 8), reg, REG_SP, 0);
}

static struct rule before_push(struct rule rule, u8 reg)
{
    /* Under a frame pointer the slot's place is not known, but a push of the register itself is its saving. */
    if (rule.base != REG_SP && reg == REG_EXTRA)
        rule.extra = in_register(REG_EXTRA);
    return before_store(before_assign(rule, REG_SP, REG_SP, -8), reg, REG_SP, -8);
}

static struct rule checked(struct rule rule)
{
    bool is_absurd = rule.kind != RULE_INDIRECT && rule.base == REG_SP && rule.offset < 8;
    return rule.kind == RULE_NONE || is_absurd ? NO_RULE : rule;
}

struct rule rule_before(const struct instruction *instruction, struct rule after)
{
    switch (instruction->effect) {
    case EFFECT_PUSH:
        return checked(before_push(after, instruction->reg));
    case EFFECT_POP:
        return checked(before_pop(after, instruction->reg));
    case EFFECT_ASSIGN:
        return checked(before_assign(after, instruction->reg, instruction->base, instruction->number));
    case EFFECT_LOAD:
        return checked(before_load(after, instruction->reg, instruction->base, instruction->number));
    case EFFECT_STORE:
        return checked(before_store(after, instruction->reg, instruction->base, instruction->number));
    case EFFECT_LEAVE:
        return checked(before_assign(before_pop(after, REG_FP), REG_SP, REG_FP, 0));
    default:
        return without(after, instruction->written);
    }
}

struct rule rule_after(const struct instruction *instruction, struct rule before)
{
    u8 reg = instruction->reg;
    if (instruction->effect == EFFECT_PUSH && before.base == REG_SP) {
        move_saved(&before, in_register(reg), in_memory(&before, REG_SP, -8));
        return checked(rebased(before, REG_SP, 8));
    }
    if (instruction->effect == EFFECT_POP && before.base == REG_SP && reg != REG_SP) {
        move_saved(&before, in_register(reg), SAVED_NOWHERE);
        move_saved(&before, in_memory(&before, REG_SP, 0), in_register(reg));
        return checked(rebased(before, REG_SP, -8));
    }
    if (instruction->effect == EFFECT_ASSIGN && reg == before.base && reg == instruction->base)
        return checked(rebased(before, reg, -(s64)instruction->number));
    return without(before, instruction->written);
}

#endif
