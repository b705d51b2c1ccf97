/* The few A64 instructions that make and unmake a frame. Encodings are from Arm's reference manual, chapter C4. */
#include "daemon/binary/unwind/instructions.h"

#ifdef ARCH_ARM64

#include "daemon/binary/unwind/saved_registers.h"

#define NOP 0xd503201f
#define BR_X17 0xd61f0220 /* how a PLT stub ends */

static s32 signed_field(u32 word, unsigned lowest, unsigned bits)
{
    return (s32)(word << (32 - lowest - bits)) >> (32 - bits);
}

static bool find_flow(u32 word, struct instruction *out)
{
    if (word == NOP) {
        out->flow = FLOW_PADDING;
    } else if ((word & 0xfffff000) == 0xd65f0000 || word == BR_X17) {
        out->flow = FLOW_LEAVES;
    } else if (word >> 26 == 0x25 || (word & 0xfeff0000) == 0xd63f0000) {
        *out = (struct instruction){.flow = FLOW_CALL, .written = 1U << REG_RA};
    } else if (word >> 26 == 0x05) {
        *out = (struct instruction){.flow = FLOW_JUMP, .number = 4 * signed_field(word, 0, 26)};
    } else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) {
        *out = (struct instruction){.flow = FLOW_BRANCH, .number = 4 * signed_field(word, 5, 19)};
    } else if ((word & 0x7e000000) == 0x36000000) {
        *out = (struct instruction){.flow = FLOW_BRANCH, .number = 4 * signed_field(word, 5, 14)};
    } else if (word >> 16 == 0 || word >> 25 == 0x6b || (word & 0xffe00000) == 0xd4200000) {
        out->flow = FLOW_STOPS;
    } else {
        return false;
    }
    return true;
}

/* Loads and stores through the stack pointer. Only whole general registers can hold what an unwind needs. */
static void find_access(u32 word, struct instruction *out)
{
    bool is_pair = (word & 0x3a000000) == 0x28000000, is_vector = word >> 26 & 1, is_whole = word >> 31 && !is_vector;
    bool is_post = false, is_pre = false;
    if (is_pair) {
        out->number = signed_field(word, 15, 7) * (4 << (is_vector ? word >> 30 : word >> 31));
        out->next_reg = is_whole ? word >> 10 & 31 : NO_REGISTER;
        is_post = (word >> 23 & 3) == 1, is_pre = (word >> 23 & 3) == 3;
    } else if ((word & 0x3b200000) == 0x38000000) {
        out->number = signed_field(word, 12, 9);
        is_post = (word >> 10 & 3) == 1, is_pre = (word >> 10 & 3) == 3;
    } else if ((word & 0xff800000) == 0xf9000000) {
        out->number = 8 * (s32)(word >> 10 & 0xfff);
    } else {
        return;
    }
    out->effect = word >> 22 & 1 ? EFFECT_LOAD : EFFECT_STORE;
    out->reg = is_whole && (is_pair || word >> 30 == 3) ? word & 31 : NO_REGISTER;
    out->writeback = is_post || is_pre ? out->number : 0;
    out->number = is_post ? 0 : out->number;
}

/* `adr R, TABLE; add R, R, INDEX, lsl N; br R` leads into the cases that follow it, as in HotSpot's copying. */
static bool skip_table_jump(u32 word, struct reader *code)
{
    struct reader rest = *code;
    u32 reg = word & 31;
    if ((word & 0x9f000000) != 0x10000000 || (read_u32(&rest) & 0xffe003ff) != (0x8b000000 | reg << 5 | reg) ||
        read_u32(&rest) != (0xd61f0000 | reg << 5))
        return false;
    *code = rest;
    return true;
}

struct instruction instruction_decode(struct reader *code)
{
    u32 word = read_u32(code), to = word & 31, from = word >> 5 & 31;
    struct instruction out = {.reg = NO_REGISTER, .base = REG_SP, .next_reg = NO_REGISTER};
    if (find_flow(word, &out) || skip_table_jump(word, code))
        return out;
    bool adds_immediate = (word & 0xbf800000) == 0x91000000;
    if (adds_immediate && to == REG_SP && from == REG_SP) {
        s32 amount = (s32)(word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);
        out.writeback = word >> 30 & 1 ? -amount : amount;
    } else if (to == REG_SP && (adds_immediate || (word & 0xbfe00000) == 0x8b200000 || word >> 23 == 0x124)) {
        out.written = 1U << REG_SP;
    } else if (from == REG_SP) {
        find_access(word, &out);
    }
    return out;
}

static void exchange(struct rule *rule, const struct instruction *instruction, bool into_memory)
{
    const u8 regs[] = {instruction->reg, instruction->next_reg};
    for (int i = 0; i < 2; i++) {
        s32 slot = in_memory(rule, REG_SP, instruction->number + 8 * i), reg = in_register(regs[i]);
        if (regs[i] != NO_REGISTER)
            move_saved(rule, into_memory ? reg : slot, into_memory ? slot : reg);
    }
}

struct rule rule_before(const struct instruction *instruction, struct rule after)
{
    struct rule rule = rebased(after, after.base, after.base == REG_SP ? instruction->writeback : 0);
    if (instruction->effect != EFFECT_OTHER)
        exchange(&rule, instruction, instruction->effect == EFFECT_LOAD);
    return rule.kind == RULE_NONE || rule.offset < 0 ? NO_RULE : without(rule, instruction->written);
}

struct rule rule_after(const struct instruction *instruction, struct rule before)
{
    bool keeps_frame = instruction->effect == EFFECT_OTHER && !instruction->writeback;
    return keeps_frame ? without(before, instruction->written) : NO_RULE;
}

#endif
