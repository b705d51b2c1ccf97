/*
 * HotSpot's code has no unwind rules, so the walker runs it ahead, on a copy of the registers, and sees what it does to
 * its frame. Every path from an instruction undoes the same frame, so a branch may go either way. Calls are stepped
 * over. Encodings are from Arm's reference manual, chapter C4.
 *
 * A `record` is the pair of a caller's frame pointer and the return address. It is at the top of every frame.
 */
#pragma once

#include "bpf/runtimes/hotspot_frames.h"

enum scan_flow {
    SCAN_GOES_ON,
    SCAN_RETURNS,
    SCAN_JUMPS_AWAY, /* out of the blob, or through a register */
    SCAN_STOPS,      /* at a trap, or at what cannot be read */
};

struct code_scan {
    u64 regs[REG_COUNT]; /* 0 where the value is not known */
    u64 pc, start, end;
    u64 window;      /* the address of the code that has been fetched */
    u64 instruction; /* the last one that was run */
    u64 flow;
    u64 takes_branches; /* those that lead forward */
    u64 has_looped;
    u64 record_at, record_fp, record_ra; /* the record that the scan has saved, as it cannot write to the stack */
    u64 restored_from;                   /* where it last took a record from the stack, since the last call */
    u64 highest_sp, quiet_steps;
};

/* The chain is in use only while a note is written. */
INLINE struct code_scan *scan_of(struct unwind_scratch *scratch)
{
    HOTSPOT_LOCALS(scratch);
    _Static_assert(sizeof(struct code_scan) <= sizeof(vm->chain), "it fits");
    return (void *)vm->chain;
}

/* Starts at the frame at hand, in the code between two addresses. */
SUBPROGRAM int start_scan(struct unwind_scratch *scratch, u64 start, u64 end)
{
    if (!scratch)
        return 0;
    HOTSPOT_LOCALS(scratch);
    struct code_scan *scan = scan_of(scratch);
    UNROLLED
    for (int i = 0; i < REG_COUNT; i++)
        scan->regs[i] = state->regs[i] & -(u64)(state->known >> i & 1);
    scan->pc = state->pc;
    scan->start = start;
    scan->end = end;
    scan->highest_sp = state->regs[REG_SP];
    scan->flow = SCAN_GOES_ON;
    scan->window = scan->takes_branches = scan->has_looped = 0;
    scan->record_at = scan->restored_from = scan->quiet_steps = 0;
    return 0;
}

INLINE u64 signed_bits(u64 word, u32 lowest, u32 count)
{
    return (u64)((s64)(word << (64 - lowest - count)) >> (64 - count));
}

INLINE u64 *register_at(struct code_scan *scan, u64 word, u32 lowest)
{
    u64 number = word >> lowest;
    OPAQUE(number);
    return &scan->regs[number % REG_COUNT];
}

INLINE u64 add_if_known(u64 value, u64 addend)
{
    return value ? value + addend : 0;
}

/* The operand of a logical instruction: a run of ones, rotated. */
INLINE u64 bit_pattern(u64 word)
{
    u64 ones = (2UL << (word >> 10 & 63)) - 1, rotation = word >> 16 & 63;
    return ones >> rotation | ones << (-rotation & 63);
}

/* Follows the few sums and moves by which a stack pointer is worked out. Any other result is not known. */
SUBPROGRAM int run_arithmetic(struct unwind_scratch *scratch, u64 word)
{
    if (!scratch)
        return 0;
    struct code_scan *scan = scan_of(scratch);
    u64 first = *register_at(scan, word, 5), second = (word >> 16 & 31) == REG_SP ? 0 : *register_at(scan, word, 16);
    u64 sign = word >> 30 & 1 ? ~0UL : 1, result = 0;
    if ((word & 0xbf800000) == 0x91000000) /* add or sub, of a number */
        result = add_if_known(first, sign * ((word >> 10 & 0xfff) << (word >> 22 & 1) * 12));
    else if ((word & 0xbfe0fc00) == 0x8b206000) /* add or sub, of a register, in the form that takes sp */
        result = second ? add_if_known(first, sign * second) : 0;
    else if ((word & 0xffc00000) == 0x92400000) /* and */
        result = first & bit_pattern(word);
    else if ((word & 0xffc003e0) == 0xb24003e0) /* mov, of a pattern */
        result = bit_pattern(word);
    else if ((word & 0xbfe00000) == 0x92800000) /* movz or movn */
        result = word >> 30 & 1 ? word >> 5 & 0xffff : ~(word >> 5 & 0xffff);
    else if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
        result = second;
    /* In most instructions, the stack pointer's number means no register. */
    if ((word & 31) != REG_SP || (word & 0x3f800000) == 0x11000000 || (word & 0x3fe00000) == 0x0b200000 ||
        (word & 0xff800000) == 0x92000000)
        *register_at(scan, word, 0) = result;
    return 0;
}

INLINE void move_record(struct unwind_scratch *scratch, u64 address, u64 is_load)
{
    struct code_scan *scan = scan_of(scratch);
    u64 *regs = scan->regs;
    if (!is_load) {
        if (!scan->record_at)
            scan->record_at = address, scan->record_fp = regs[REG_FP], scan->record_ra = regs[REG_RA];
    } else if (address && address == scan->record_at) {
        regs[REG_FP] = scan->record_fp, regs[REG_RA] = scan->record_ra;
        scan->record_at = 0;
    } else if (address + 8 >= unwinder_of(scratch)->state.regs[REG_SP]) {
        regs[REG_FP] = stack_word(scratch, address);
        regs[REG_RA] = stack_word(scratch, address + 8);
        scan->restored_from = address;
    } else {
        regs[REG_FP] = regs[REG_RA] = 0;
    }
}

/* Outside a record, the frame pointer is only loaded with the value that it had. */
INLINE void forget_loaded(struct code_scan *scan, u64 word, u32 lowest)
{
    if ((word >> lowest & 31) != REG_FP && (word >> lowest & 31) != REG_SP)
        *register_at(scan, word, lowest) = 0;
}

INLINE void run_access(struct unwind_scratch *scratch, u64 word)
{
    struct code_scan *scan = scan_of(scratch);
    u64 *base = register_at(scan, word, 5), is_vector = word >> 26 & 1, is_load = word >> 22 & 1;
    if ((word & 0x3a000000) == 0x28000000) { /* a pair */
        u64 offset = signed_bits(word, 15, 7) << (2 + (is_vector ? word >> 30 : word >> 31));
        u64 before = *base, after = add_if_known(before, offset);
        if (word >> 23 & 1)
            *base = after;
        if ((word & 0xfc007fff) == 0xa8007bfd) {
            move_record(scratch, (word >> 23 & 3) == 1 ? before : after, is_load);
        } else if ((word & 0xfc80001f) == 0xa880001e) { /* the return address is pushed or popped with another */
            u64 fp = scan->regs[REG_FP], restored_from = scan->restored_from;
            move_record(scratch, add_if_known(is_load ? before : after, -8UL), is_load);
            scan->regs[REG_FP] = fp, scan->restored_from = restored_from;
        } else if (is_load && !is_vector) {
            forget_loaded(scan, word, 0);
            forget_loaded(scan, word, 10);
        }
    } else if ((word & 0xbfa0f000) == 0x0c802000) { /* four vectors, and then a step */
        u64 step = (word >> 16 & 31) == REG_SP ? 32UL << (word >> 30) : *register_at(scan, word, 16);
        *base = step ? add_if_known(*base, step) : 0;
    } else if ((word & 0xbe800000) == 0x0c800000) { /* other vectors with a step */
        *base = 0;
    } else {
        if ((word & 0x3b200400) == 0x38000400)
            *base = add_if_known(*base, signed_bits(word, 12, 9));
        if (!is_vector && word >> 22 & 3)
            forget_loaded(scan, word, 0);
    }
}

INLINE enum scan_flow run_branch(struct code_scan *scan, u64 word)
{
    enum {
        FIRST_SCRATCH = 8
    };
    u64 distance = 0, here = scan->pc - 4;
    if (word >> 26 == 0x25 || (word & 0xfeff0000) == 0xd63f0000) { /* a call */
        scan->regs[REG_RA] = scan->regs[FIRST_SCRATCH] = scan->restored_from = 0;
    } else if (word == 0xd65f03c0) {
        return SCAN_RETURNS;
    } else if (word >> 25 == 0x6b) {
        return SCAN_JUMPS_AWAY;
    } else if (word >> 24 == 0xd4) {
        return SCAN_STOPS;
    } else if (word >> 26 == 0x05) {
        scan->pc = here + 4 * signed_bits(word, 0, 26);
        scan->has_looped |= scan->pc <= here;
        return scan->pc - scan->start < scan->end - scan->start ? SCAN_GOES_ON : SCAN_JUMPS_AWAY;
    } else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) {
        distance = signed_bits(word, 5, 19);
    } else if ((word & 0x7e000000) == 0x36000000) {
        distance = signed_bits(word, 5, 14);
    }
    if ((s64)distance > 0 && (scan->takes_branches || (word & 0xff00001f) == 0x5400000e /* b.al */))
        scan->pc = here + 4 * distance;
    return SCAN_GOES_ON;
}

/* Returns whether the scan has ended. Its `flow` then says how. */
SUBPROGRAM int run_instruction(struct unwind_scratch *scratch)
{
    enum {
        WINDOW_BYTES = 256
    };
    if (!scratch)
        return 1;
    struct code_scan *scan = scan_of(scratch);
    u64 window = scan->pc & -(u64)WINDOW_BYTES;
    u64 is_there = scan->pc < scan->end && (window == scan->window || fetch(scratch, window, WINDOW_BYTES));
    u64 word = scan->instruction = is_there ? (u32)fetched(scratch, scan->pc - window) : 0;
    scan->window = window;
    scan->pc += 4;
    if (!(word >> 16))
        scan->flow = SCAN_STOPS;
    else if ((word & 0x1c000000) == 0x14000000)
        scan->flow = run_branch(scan, word);
    else if ((word & 0x0a000000) == 0x08000000)
        run_access(scratch, word);
    else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000)
        run_arithmetic(scratch, word);
    else if ((word & 0xffa0f81f) == 0x0420501f) /* sp moves by a multiple of SVE's length */
        scan->regs[REG_SP] = 0;
    return scan->flow != SCAN_GOES_ON;
}
