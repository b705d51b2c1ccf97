/* Reads hundreds of megabytes of x86-64 code in a second, by telling only what bears on a frame pointer. */
#pragma once

#include "common/memory.h"
#include "common/vector.h"
#include "daemon/binary/unwind/instructions.h"

enum outline_kind {
    OUTLINE_PLAIN,
    OUTLINE_PADDING,
    OUTLINE_MOVES_SP,
    OUTLINE_WRITES_FP,
    OUTLINE_BRANCH,
    OUTLINE_PUSHES_FP,
    OUTLINE_SETS_FP, /* to the stack pointer */
    OUTLINE_POPS_FP,
    OUTLINE_CALL,
    OUTLINE_JUMP,
    OUTLINE_COMPUTED_JUMP,
    OUTLINE_LEAVES,
    OUTLINE_STOPS,
};

struct outline {
    u8 kind, size;
    u8 opcode_size; /* as instruction_opcode_size gives it */
};

/*
 * A trie of the opcodes that have been decoded, with 256 entries for each node. An entry is 0, the number of the next
 * node, or OUTLINE_LEAF with a kind and a size in four bits each.
 */
struct outlines {
    VECTOR_FIELDS(u16);
};

enum {
    OUTLINE_LEAF = 0x8000,
    INSTRUCTION_SIZE_MAX = 15
};

struct outline outline_learn(struct outlines *known, struct reader code);

/* Of the instruction that `code` starts with. Its size is at least 1, and within the code. */
static inline struct outline outline_of(struct outlines *known, struct reader code)
{
    if (!known->count || reader_left(&code) < INSTRUCTION_SIZE_MAX)
        return outline_learn(known, code);
    u8 depth = 0;
    u32 entry = 0;
    do
        entry = known->at[entry * 256 + code.at[depth++]];
    while (entry && entry < OUTLINE_LEAF);
    return entry ? (struct outline){entry >> 4 & 15, entry & 15, depth} : outline_learn(known, code);
}
