#include "daemon/binary/unwind/x86_outline.h"

#ifndef ARCH_ARM64

enum {
    NODES_MAX = 16384
};

static enum outline_kind kind_by_effect(const struct instruction *instruction, size_t size, size_t opcode_size)
{
    bool is_fp = instruction->reg == REG_FP;
    if (instruction->effect == EFFECT_PUSH && is_fp)
        return OUTLINE_PUSHES_FP;
    if (instruction->effect == EFFECT_LEAVE || (instruction->effect == EFFECT_POP && is_fp))
        return OUTLINE_POPS_FP;
    if (instruction->effect == EFFECT_ASSIGN && is_fp && instruction->base == REG_SP && size == opcode_size)
        return OUTLINE_SETS_FP;
    if (instruction->written >> REG_FP & 1)
        return OUTLINE_WRITES_FP;
    return instruction->written >> REG_SP & 1 ? OUTLINE_MOVES_SP : OUTLINE_PLAIN;
}

static enum outline_kind kind_of(const struct instruction *instruction, size_t size, size_t opcode_size)
{
    /* The distance of a branch is all that follows its opcode. */
    bool has_distance = size - opcode_size == 1 || size - opcode_size == 4;
    switch (instruction->flow) {
    case FLOW_PADDING:
        return OUTLINE_PADDING;
    case FLOW_CALL:
        return OUTLINE_CALL;
    case FLOW_BRANCH:
        return has_distance ? OUTLINE_BRANCH : OUTLINE_STOPS;
    case FLOW_JUMP:
        return has_distance ? OUTLINE_JUMP : OUTLINE_STOPS;
    case FLOW_LEAVES:
        return OUTLINE_LEAVES;
    case FLOW_STOPS:
        return instruction->effect == EFFECT_COMPUTED_JUMP ? OUTLINE_COMPUTED_JUMP : OUTLINE_STOPS;
    default:
        return kind_by_effect(instruction, size, opcode_size);
    }
}

static void remember(struct outlines *known, const u8 *opcode, struct outline outline)
{
    if (known->count / 256 + INSTRUCTION_SIZE_MAX > NODES_MAX)
        known->count = 0;
    vector_pad(known, 256);
    size_t place = opcode[0];
    for (u8 depth = 1; depth < outline.opcode_size; depth++) {
        if (known->at[place] >= OUTLINE_LEAF)
            return;
        if (!known->at[place]) {
            known->at[place] = (u16)(known->count / 256);
            vector_pad(known, known->count + 256);
        }
        place = known->at[place] * 256UL + opcode[depth];
    }
    known->at[place] = (u16)(OUTLINE_LEAF | outline.kind << 4 | outline.size);
}

struct outline outline_learn(struct outlines *known, struct reader code)
{
    struct reader rest = code, own = code;
    struct instruction instruction = instruction_decode(&rest);
    size_t size = (size_t)(rest.at - code.at), opcode_size = instruction_opcode_size(read_part(&own, size));
    struct outline outline = {kind_of(&instruction, size, opcode_size), (u8)size, (u8)opcode_size};
    if (opcode_size)
        remember(known, code.at, outline);
    return outline;
}

#endif
