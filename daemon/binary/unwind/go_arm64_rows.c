/*
 * The rows of Go's functions on arm64, with those that change stacks. A frame has the return address at its lowest
 * word, and the caller's frame pointer just below that.
 */
#include "daemon/binary/unwind/go_rows.h"

#ifdef ARCH_ARM64

#define SAVE_FP 0xf81f83fd          /* stur x29, [sp, #-8] */
#define SET_FP 0xd10023fd           /* sub x29, sp, #8 */
#define RELOAD_FP 0xf85f83fd        /* ldur x29, [sp, #-8] */
#define RELOAD_FP_AND_RA 0xa97ffbfd /* ldp x29, x30, [sp, #-8] */
#define STORE_DEPTH 0xf90007e4      /* str x4, [sp, #8] */
#define SP_FROM_X0 0x9100001f
#define SP_FROM_X5 0x910000bf
#define SYSTEM_CALL 0xd4000001
#define RETURN 0xd65f03c0

/* The address of the first instruction that matches, or 0. */
static u64 find_instruction(const struct row_set *set, const struct go_function *function, u32 mask, u32 value)
{
    struct reader code = elf_file_bytes_at(set->file, function->start);
    for (u64 address = function->start; address < function->end && !code.overrun; address += 4)
        if ((read_u32(&code) & mask) == value)
            return address;
    return 0;
}

static u32 instruction_at(const struct row_set *set, u64 address)
{
    struct reader code = elf_file_bytes_at(set->file, address);
    return read_u32(&code);
}

static void add_plain_rows(struct row_set *set, const struct go_function *function)
{
    /* A signal handler makes these seem called, and first pushes the link register of what it interrupted. */
    bool is_injected = go_function_is(function, "runtime.asyncPreempt") || go_function_is(function, "runtime.sigpanic");
    s32 pushed = is_injected ? 16 : 0, frame = 0;
    for (struct go_steps steps = function->sp_steps; go_steps_next(&steps);) {
        struct rule rule = go_rule_at_depth(steps.value);
        bool is_prologue = !frame && steps.value > 0;
        if (rule.kind != RULE_NONE) {
            frame = is_prologue ? steps.value : frame;
            rule.kind = is_injected ? RULE_INJECTED : rule.kind;
            rule.offset += pushed;
            /* Assembly may go on below its frame. */
            rule.ra = steps.value ? SAVED(SAVED_AT_CFA, -frame - pushed) : rule.ra;
            rule.fp = steps.value ? SAVED(SAVED_AT_CFA, -frame - pushed - 8) : rule.fp;
        }
        struct rule first = rule;
        first.fp = is_prologue ? rule_at_entry().fp : rule.fp; /* the next instruction saves it */
        row_set_add(set, steps.start, &first);
        if (is_prologue && steps.start + 4 < steps.end)
            row_set_add(set, steps.start + 4, &rule);
    }
}

/* C calls Go through crosscall2, whose frame is of C's form. */
static void add_crosscall(struct row_set *set, const struct go_function *function)
{
    u64 store = find_instruction(set, function, 0xffe07fff, 0xa9007bfd); /* stp x29, x30, [sp, #N] */
    s32 slot = 8 * (s32)(instruction_at(set, store) >> 15 & 63);
    for (struct go_steps steps = function->sp_steps; store && go_steps_next(&steps);) {
        struct rule rule = go_rule_at_depth(steps.value);
        rule.ra = rule_at_entry().ra;
        rule.fp = rule_at_entry().fp;
        row_set_add(set, steps.start, &rule);
        if (rule.kind == RULE_NONE || store < steps.start || store + 4 >= steps.end)
            continue;
        rule.fp = SAVED(SAVED_AT_CFA, slot - steps.value);
        rule.ra = SAVED(SAVED_AT_CFA, slot + 8 - steps.value);
        row_set_add(set, store + 4, &rule);
    }
}

/* The parent returns soon after the system call; what follows is the new thread's. */
static void add_clone(struct row_set *set, const struct go_function *function)
{
    u64 forked = find_instruction(set, function, ~0U, SYSTEM_CALL), last = find_instruction(set, function, ~0U, RETURN);
    if (!forked || last < forked)
        return;
    struct rule rule = go_rule_at_depth(0);
    row_set_add(set, function->start, &rule);
    rule.kind = RULE_AFTER_CLONE;
    row_set_add(set, forked, &rule);
    row_set_add(set, last + 4, &(struct rule){.kind = RULE_ROOT});
}

/* How the caller is found in a function that changes stacks. */
enum anchor {
    BY_STACK_POINTER,
    BY_FRAME_POINTER,
    /* The frame pointer has been changed too. */
    BY_SWITCHED_GOROUTINE,
    BY_SAVED_DEPTH,
    /* The frame has been popped for a tail call. */
    BY_LINK_REGISTER,
};

static enum anchor anchor_after(u32 instruction, enum anchor anchor, s32 depth)
{
    bool is_away = anchor == BY_SWITCHED_GOROUTINE || anchor == BY_SAVED_DEPTH;
    bool loads_saved_fp = (instruction & 0xffc003ff) == 0xf940039d; /* ldr x29, [x28, #N] */
    if (instruction == RETURN || (instruction & 0xfffffc1f) == 0xd61f0000 /* br */)
        return BY_FRAME_POINTER;
    if ((instruction & 0xffe00fff) == 0xf84007fe) /* ldr x30, [sp], #N */
        return BY_LINK_REGISTER;
    if (instruction == SET_FP && depth > 0 && anchor == BY_STACK_POINTER)
        return BY_FRAME_POINTER;
    if (instruction == RELOAD_FP || instruction == RELOAD_FP_AND_RA ||
        (is_away && (instruction == SP_FROM_X0 || instruction == SP_FROM_X5)))
        return BY_STACK_POINTER;
    if (is_away && instruction == STORE_DEPTH)
        return BY_SAVED_DEPTH;
    return loads_saved_fp && anchor == BY_FRAME_POINTER ? BY_SWITCHED_GOROUTINE : anchor;
}

/* Where asmcgocall, and in older releases systemstack, run with the frame pointer of the system stack. */
static struct rule rule_after_switch(const struct row_set *set, const struct go_function *function, struct rule rule)
{
    if (go_function_is(function, "runtime.asmcgocall")) {
        rule.base = 2; /* it has kept its stack pointer there */
        return rule;
    }
    u64 load = go_function_is(function, "runtime.systemstack")
                   ? find_instruction(set, function, 0xffc003ff, 0xf9400086) /* ldr x6, [x4, #curg] */
                   : 0;
    rule.kind = load ? RULE_GOROUTINE : RULE_NONE;
    rule.addend = (u8)rule.offset;
    rule.offset = 8 * (s32)(instruction_at(set, load) >> 10 & 0xfff);
    return rule;
}

static struct rule rule_by_anchor(const struct row_set *set, const struct go_function *function, enum anchor anchor,
                                  s32 depth)
{
    struct rule rule = go_rule_at_depth(anchor == BY_LINK_REGISTER ? 0 : depth);
    if (!depth || rule.kind == RULE_NONE)
        return rule;
    switch (anchor) {
    case BY_FRAME_POINTER:
        rule.base = REG_FP;
        rule.offset += 8;
        return rule;
    case BY_SWITCHED_GOROUTINE:
        return rule_after_switch(set, function, rule);
    case BY_SAVED_DEPTH:
        rule.kind = RULE_CGO_CALL;
        rule.addend = (u8)depth;
        rule.offset = 8;
        return rule;
    default:
        return rule;
    }
}

static void add_switching_rows(struct row_set *set, const struct go_function *function)
{
    if (!find_instruction(set, function, ~0U, SAVE_FP))
        return;
    struct reader code = elf_file_bytes_at(set->file, function->start);
    enum anchor anchor = BY_STACK_POINTER;
    for (struct go_steps steps = function->sp_steps; go_steps_next(&steps);) {
        for (u64 address = steps.start; address < steps.end && !code.overrun; address += 4) {
            struct rule rule = rule_by_anchor(set, function, anchor, steps.value);
            row_set_add(set, address, &rule);
            anchor = anchor_after(read_u32(&code), anchor, steps.value);
        }
    }
}

void add_go_function_rows(struct row_set *set, const struct go_function *function)
{
    if (function->flags & GO_FLAG_SP_WRITE)
        add_switching_rows(set, function);
    else if (go_function_is(function, "crosscall2"))
        add_crosscall(set, function);
    else if (go_function_is(function, "runtime.clone"))
        add_clone(set, function);
    else
        add_plain_rows(set, function);
}

#endif
