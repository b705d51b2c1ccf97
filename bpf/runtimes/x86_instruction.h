/* Decodes as much of an x86-64 instruction as it takes to follow the stack pointer. The BPF program has no Zydis. */
#pragma once

#include "bpf/core/runtime_kit.h"

/* Registers go by their numbers in instructions. */
enum x86_register {
    X86_RAX,
    X86_RCX,
    X86_RDX,
    X86_RBX,
    X86_RSP,
    X86_RBP,
    X86_R13 = 13,
    X86_NONE = 16,
    X86_REGISTER_SLOTS = 32 /* a power of two, for the verifier */
};

enum {
    X86_LENGTH_MAX = 15,
    X86_ESCAPED = 0x100, /* in an opcode: it follows 0f */
    X86_VECTOR = 0x200,  /* in place of an opcode: it has a longer escape, or VEX or EVEX */
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8
};

struct x86_instruction {
    u64 end; /* in the fetched bytes */
    u64 opcode, rex, form;
    u64 reg, rm; /* `rm` is X86_NONE if that operand is in memory */
    u64 base;    /* X86_NONE unless the address is this plus `displacement` */
    u64 displacement, immediate, immediate_size;
    u64 written; /* the general register that it sets, or X86_NONE */
};

/*
 * What follows each opcode, in rows of 16: first the plain ones, then those after 0f.
 *
 *   .  nothing              b  a byte                      z  a word, of 16 or 32 bits    v  likewise, or of 64
 *   m  ModRM                i  ModRM and a byte            g  ModRM, and for `test` an immediate
 *   r  ModRM, sets `reg`    R  the same, and a byte        Q  the same, and a word
 *   w  ModRM, sets `rm`     W  the same, and a byte        Z  the same, and a word
 *   p  it is a prefix       x  invalid, a trap, or of no use to a JVM
 *
 * The second zero at its end keeps it out of the section for strings, where clang 14 gives it the wrong BTF.
 */
static const char x86_forms[2 * 256 + 2] = "wwrrbzxxwwrrbzxx"
                                           "wwrrbzxxwwrrbzxx"
                                           "wwrrbzpxwwrrbzpx"
                                           "wwrrbzpxmmmmbzpx"
                                           "xxxxxxxxxxxxxxxx"
                                           "................"
                                           "xxxrppppzQbRxxxx"
                                           "bbbbbbbbbbbbbbbb"
                                           "WZxWmmrrwwrrxrxw"
                                           "..........x....."
                                           "xxxx....bz......"
                                           "bbbbbbbbvvvvvvvv"
                                           "WWx.xxWZx.xxxxxx"
                                           "wwwwxxxxmmmmmmmm"
                                           "xxxxxxxxzzxbxxxx"
                                           "pxppx.gg......ww"

                                           "xmxxxxxxxxxxxmxx"
                                           "mmmmmmmmmmmmmmmm"
                                           "xxxxxxxxmmmmrrmm"
                                           "x.xxxxxxmxixxxxx"
                                           "rrrrrrrrrrrrrrrr"
                                           "rmmmmmmmmmmmmmmm"
                                           "mmmmmmmmmmmmmmmm"
                                           "iiiimmm.xxmmmmmm"
                                           "zzzzzzzzzzzzzzzz"
                                           "wwwwwwwwwwwwwwww"
                                           "xx.mWwxxxxxwWwmr"
                                           "wwxwxxrrrxWwrrrr"
                                           "wwimiRim........"
                                           "mmmmmmmrmmmmmmmm"
                                           "mmmmmmmmmmmmmmmm"
                                           "mmmmmmmmmmmmmmmx";

INLINE u64 x86_form(u64 opcode)
{
    OPAQUE(opcode);
    return (u8)x86_forms[opcode % 512];
}

INLINE u64 sign_extended(u64 bytes, u64 size)
{
    return size ? (u64)((s64)(bytes << (64 - 8 * size)) >> (64 - 8 * size)) : 0;
}

/* Reads the prefixes and the opcode from `end` on. Leaves the size of a word in `immediate_size`. */
SUBPROGRAM int decode_x86_opcode(struct unwind_scratch *scratch, struct x86_instruction *out)
{
    enum {
        PREFIXES_MAX = 4,
        OPERAND_SIZE = 0x66,
        ESCAPE = 0x0f,
        EVEX = 0x62,
        VEX3 = 0xc4,
        VEX2 = 0xc5
    };
    if (!scratch || !out)
        return 0;
    u64 bytes = fetched(scratch, out->end);
    out->immediate_size = 4;
    UNROLLED
    for (int i = 0; i < PREFIXES_MAX; i++, bytes >>= 8, out->end++) {
        if (x86_form((u8)bytes) != 'p')
            break;
        if ((u8)bytes == OPERAND_SIZE)
            out->immediate_size = 2;
    }
    out->rex = (bytes & 0xf0) == 0x40 ? (u8)bytes : 0;
    out->end += out->rex >> 6;
    if (out->rex & REX_W)
        out->immediate_size = 4;
    bytes = fetched(scratch, out->end);
    u64 first = (u8)bytes, second = (u8)(bytes >> 8);
    if (first == EVEX || first == VEX3 || first == VEX2) {
        u64 size = first == EVEX ? 4 : first == VEX3 ? 3 : 2, map = first == VEX2 ? 1 : second & 7;
        u64 form = map == 1 ? x86_form(X86_ESCAPED | (u8)(bytes >> 8 * size)) : map == 3 ? 'i' : 'm';
        out->form = form == '.' || form == 'i' ? form : form == 'R' ? 'i' : 'm';
        out->opcode = X86_VECTOR;
        out->end += size + 1;
        return 0;
    }
    out->opcode = first == ESCAPE ? X86_ESCAPED | second : first;
    out->form = x86_form(out->opcode);
    out->end += first != ESCAPE ? 1 : second == 0x38 || second == 0x3a ? 3 : 2;
    return 0;
}

SUBPROGRAM int decode_x86_modrm(struct unwind_scratch *scratch, struct x86_instruction *out)
{
    if (!scratch || !out)
        return 0;
    u64 bytes = fetched(scratch, out->end++), mod = bytes >> 6 & 3, base = bytes & 7, high = (out->rex & REX_B) << 3;
    out->reg = (bytes >> 3 & 7) | (out->rex & REX_R) << 1;
    if (mod == 3) {
        out->rm = base | high;
        return 0;
    }
    u64 index = X86_RSP; /* which stands for none */
    if (base == X86_RSP) {
        base = bytes >> 8 & 7;
        index = (bytes >> 11 & 7) | (out->rex & REX_X) << 2;
        out->end++;
    }
    u64 has_base = mod || base != X86_RBP, size = mod == 1 ? 1 : mod == 2 || !has_base ? 4 : 0;
    if (has_base && index == X86_RSP)
        out->base = base | high;
    out->displacement = sign_extended(fetched(scratch, out->end), size);
    out->end += size;
    return 0;
}

/* Decodes the fetched instruction that starts at `end`, and moves `end` past it. False if its form is not known. */
SUBPROGRAM int decode_x86(struct unwind_scratch *scratch, struct x86_instruction *out)
{
    if (!scratch || !out)
        return 0;
    decode_x86_opcode(scratch, out);
    u64 form = out->form;
    out->reg = (out->opcode & 7) | (out->rex & REX_B) << 3;
    out->rm = out->base = out->written = X86_NONE;
    if (form == 'x' || form == 'p')
        return 0;
    if (form != '.' && form != 'b' && form != 'z' && form != 'v')
        decode_x86_modrm(scratch, out);
    if (form == 'g')
        form = out->reg % 8 < 2 ? (out->opcode & 1 ? 'z' : 'b') : out->reg % 8 < 4 ? 'w' : 'm';
    if (form == 'r' || form == 'R' || form == 'Q' || form == 'v')
        out->written = out->reg;
    else if (form == 'w' || form == 'W' || form == 'Z')
        out->written = out->rm;
    if (form == 'b' || form == 'i' || form == 'R' || form == 'W')
        out->immediate_size = 1;
    else if (form == 'v' && out->rex & REX_W)
        out->immediate_size = 8;
    else if (form != 'z' && form != 'v' && form != 'Q' && form != 'Z')
        out->immediate_size = 0;
    out->immediate = sign_extended(fetched(scratch, out->end), out->immediate_size);
    out->end += out->immediate_size;
    return 1;
}
