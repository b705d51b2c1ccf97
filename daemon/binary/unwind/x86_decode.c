#include "daemon/binary/unwind/instructions.h"

#ifndef ARCH_ARM64

#include <Zydis/Zydis.h>

static u8 dwarf_number(ZydisRegister reg)
{
    static const u8 of_encoding[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    return reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15 ? of_encoding[reg - ZYDIS_REGISTER_RAX] : NO_REGISTER;
}

static u8 whole_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? dwarf_number(operand->reg.value) : NO_REGISTER;
}

static u8 plain_base(const ZydisDecodedOperand *operand)
{
    bool is_plain = operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.index == ZYDIS_REGISTER_NONE &&
                    operand->mem.segment != ZYDIS_REGISTER_FS && operand->mem.segment != ZYDIS_REGISTER_GS;
    return is_plain ? dwarf_number(operand->mem.base) : NO_REGISTER;
}

static void set_effect(struct instruction *out, enum effect effect, u8 reg, u8 base, int64_t number)
{
    if (reg == NO_REGISTER || base == NO_REGISTER || number != (s32)number)
        return;
    out->effect = effect;
    out->reg = reg;
    out->base = base;
    out->number = (s32)number;
}

static void find_effect(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands,
                        struct instruction *out)
{
    const ZydisDecodedOperand *to = &operands[0], *from = &operands[1];
    if (decoded->mnemonic == ZYDIS_MNEMONIC_ENDBR64)
        out->effect = EFFECT_LANDING_PAD;
    if (decoded->mnemonic == ZYDIS_MNEMONIC_JMP && out->flow == FLOW_STOPS)
        out->effect = EFFECT_COMPUTED_JUMP;
    if (decoded->operand_width != 64)
        return;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_POP:
        out->effect = decoded->mnemonic == ZYDIS_MNEMONIC_PUSH ? EFFECT_PUSH : EFFECT_POP;
        out->reg = whole_register(to);
        break;
    case ZYDIS_MNEMONIC_LEAVE:
        out->effect = EFFECT_LEAVE;
        break;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            set_effect(out, EFFECT_ASSIGN, whole_register(to), whole_register(to),
                       decoded->mnemonic == ZYDIS_MNEMONIC_ADD ? from->imm.value.s : -from->imm.value.s);
        break;
    case ZYDIS_MNEMONIC_LEA:
        set_effect(out, EFFECT_ASSIGN, whole_register(to), plain_base(from), from->mem.disp.value);
        break;
    case ZYDIS_MNEMONIC_MOV:
        if (from->type == ZYDIS_OPERAND_TYPE_MEMORY)
            set_effect(out, EFFECT_LOAD, whole_register(to), plain_base(from), from->mem.disp.value);
        else if (to->type == ZYDIS_OPERAND_TYPE_MEMORY)
            set_effect(out, EFFECT_STORE, whole_register(from), plain_base(to), to->mem.disp.value);
        else
            set_effect(out, EFFECT_ASSIGN, whole_register(to), whole_register(from), 0);
        break;
    default:
        break;
    }
}

static enum flow find_flow(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *target)
{
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_RET:
        return decoded->opcode == 0xc3 ? FLOW_LEAVES : FLOW_STOPS;
    case ZYDIS_CATEGORY_CALL:
        return FLOW_CALL;
    case ZYDIS_CATEGORY_COND_BR:
        return target->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? FLOW_BRANCH : FLOW_NEXT;
    case ZYDIS_CATEGORY_UNCOND_BR:
        if (target->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return FLOW_JUMP;
        return target->type == ZYDIS_OPERAND_TYPE_MEMORY && target->mem.base == ZYDIS_REGISTER_RIP ? FLOW_LEAVES
                                                                                                   : FLOW_STOPS;
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
        return FLOW_PADDING;
    case ZYDIS_CATEGORY_INTERRUPT:
        return FLOW_STOPS;
    default:
        return decoded->mnemonic == ZYDIS_MNEMONIC_HLT || decoded->mnemonic == ZYDIS_MNEMONIC_UD2 ? FLOW_STOPS
                                                                                                  : FLOW_NEXT;
    }
}

struct instruction instruction_decode(struct reader *code)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    struct instruction out = {.flow = FLOW_STOPS, .reg = NO_REGISTER, .base = NO_REGISTER};
    /* Zeros fill the space between sections; read in pairs, they could swallow the start of the next. */
    bool is_filler = !code->at[0] && (reader_left(code) < 2 || !code->at[1] || (uintptr_t)code->at % 4 == 3);
    if (is_filler || ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code->at, reader_left(code), &decoded, operands))) {
        read_u8(code);
        return out;
    }
    read_bytes(code, decoded.length);
    out.flow = find_flow(&decoded, &operands[0]);
    bool is_direct_call = out.flow == FLOW_CALL && operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if (out.flow == FLOW_BRANCH || out.flow == FLOW_JUMP || is_direct_call)
        out.number = (s32)(operands[0].imm.value.s + decoded.length);
    if (out.flow == FLOW_CALL)
        return out;
    for (int i = 0; i < decoded.operand_count; i++) {
        if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER || !(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        u8 number = dwarf_number(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operands[i].reg.value));
        out.written |= number == NO_REGISTER ? 0 : 1U << number;
    }
    find_effect(&decoded, operands, &out);
    return out;
}

size_t instruction_opcode_size(struct reader code)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction decoded;
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code.at, reader_left(&code), &decoded)))
        return 0;
    if (decoded.raw.disp.size)
        return decoded.raw.disp.offset;
    return decoded.raw.imm[0].size ? decoded.raw.imm[0].offset : decoded.length;
}

#endif
