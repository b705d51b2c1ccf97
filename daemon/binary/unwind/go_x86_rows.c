/* The rows of Go's functions on x86-64, with those that change stacks. */
#include "daemon/binary/unwind/go_rows.h"

#ifndef ARCH_ARM64

#include <string.h>
#include <sys/param.h>

static void add_plain_rows(struct row_set *set, const struct go_function *function)
{
    for (struct go_steps steps = function->sp_steps; go_steps_next(&steps);) {
        struct rule rule = go_rule_at_depth(steps.value);
        /* The child shares the stack, so the return address waits in r12. */
        if (steps.value == -8 && go_function_is(function, "syscall.rawVforkSyscall")) {
            rule = go_rule_at_depth(0);
            rule.offset = 0;
            rule.ra = SAVED(SAVED_IN_REGISTER, 12);
        }
        row_set_add(set, steps.start, &rule);
    }
}

/* The address just after the first such bytes in the start of a function, or 0. */
static u64 find_code(const struct row_set *set, const struct go_function *function, size_t within, const char *bytes)
{
    struct reader code = elf_file_bytes_at(set->file, function->start);
    within = MIN(MIN(within, function->end - function->start), reader_left(&code));
    const uint8_t *found = memmem(code.at, within, bytes, strlen(bytes));
    return found ? function->start + (u64)(found - code.at) + strlen(bytes) : 0;
}

/* Before Go 1.21, systemstack has no frame. Its `cmp curg(%rbx), %rax` tells where a thread keeps its goroutine. */
static void add_frameless_systemstack(struct row_set *set, const struct go_function *function)
{
    u64 comparison = find_code(set, function, 64, "\x48\x3b\x83");
    u64 switched = find_code(set, function, 128, "\x48\x89\xdc"); /* mov %rbx, %rsp */
    u64 back = find_code(set, function, 128, "\x48\x8b\x60\x38"); /* mov sp(%rax), %rsp */
    if (!comparison || !switched || !back)
        return;
    struct reader operand = elf_file_bytes_at(set->file, comparison);
    struct rule plain = go_rule_at_depth(0), rule = plain;
    row_set_add(set, function->start, &plain);
    rule.kind = RULE_GOROUTINE;
    rule.addend = (u8)plain.offset;
    rule.offset = (s32)read_u32(&operand);
    row_set_add(set, switched, &rule);
    row_set_add(set, back, &plain);
}

/* The parent returns soon after the system call; what follows is the new thread's. */
static void add_clone(struct row_set *set, const struct go_function *function)
{
    u64 forked = find_code(set, function, 128, "\x0f\x05"),
        in_child = find_code(set, function, 128, "\xc3\x48\x89\xf4");
    if (!forked || in_child < forked)
        return;
    struct rule rule = go_rule_at_depth(0);
    row_set_add(set, function->start, &rule);
    rule.kind = RULE_AFTER_CLONE;
    row_set_add(set, forked - 2, &rule);
    row_set_add(set, in_child - 3, &(struct rule){.kind = RULE_ROOT}); /* at mov %rsi, %rsp */
}

/* Gives asmcgocall's call into C its rule, and the code after it `then`. */
static void add_cgo_call(struct row_set *set, const struct go_function *function, s32 depth, const struct rule *then)
{
    static const char call[] = "\x48\x89\xdf\x48\x89\xd9\xff\xd0";     /* mov %rbx, %rdi; mov %rbx, %rcx; call *%rax */
    u64 store = find_code(set, function, 160, "\x48\x29\xd7\x48\x89"); /* sub %rdx, %rdi; mov %rdi, N(%rsp) */
    u64 after = find_code(set, function, 160, call);
    if (!store || after < store || !go_function_is(function, "runtime.asmcgocall"))
        return;
    struct reader operand = elf_file_bytes_at(set->file, store);
    struct rule rule = go_rule_at_depth(depth);
    rule.kind = RULE_CGO_CALL;
    rule.addend = (u8)rule.offset;
    rule.offset = read_unsigned(&operand, 2) == 0x247c ? read_u8(&operand) : 0;
    row_set_add(set, after - 2, &rule);
    row_set_add(set, after, then);
}

/* Before Go 1.21, asmcgocall has no frame either. */
static void add_frameless_asmcgocall(struct row_set *set, const struct go_function *function)
{
    u64 switched = find_code(set, function, 128, "\x48\x8b\x66\x38"); /* mov sp(%rsi), %rsp */
    if (!switched)
        return;
    struct rule rule = go_rule_at_depth(0), none = {.kind = RULE_NONE};
    row_set_add(set, function->start, &rule);
    row_set_add(set, switched, &none);
    add_cgo_call(set, function, 0, &none);
}

/* A function that moves to another stack is left by its frame pointer, from where it sets that to its epilogue. */
static void add_switching_rows(struct row_set *set, const struct go_function *function)
{
    u64 by_lea = find_code(set, function, 16, "\x48\x8d\x6c\x24");                   /* lea N(%rsp), %rbp */
    u64 framed = by_lea ? by_lea + 1 : find_code(set, function, 16, "\x48\x89\xe5"); /* mov %rsp, %rbp */
    if (!framed) {
        if (go_function_is(function, "runtime.systemstack"))
            add_frameless_systemstack(set, function);
        else if (go_function_is(function, "runtime.asmcgocall"))
            add_frameless_asmcgocall(set, function);
        else if (go_function_is(function, "runtime.clone"))
            add_clone(set, function);
        return;
    }
    struct rule by_frame_pointer = go_rule_at_depth(8);
    by_frame_pointer.base = REG_FP;
    for (struct go_steps steps = function->sp_steps; go_steps_next(&steps);) {
        struct rule plain = go_rule_at_depth(steps.value);
        row_set_add(set, steps.start, &plain);
        if (steps.value <= 0 || steps.end <= framed)
            continue;
        row_set_add(set, MAX(steps.start, framed), &by_frame_pointer);
        if (steps.start <= framed)
            add_cgo_call(set, function, steps.value, &by_frame_pointer);
        struct reader last = elf_file_bytes_at(set->file, steps.end - 4);
        if (by_lea && read_unsigned(&last, 3) == 0xc48348) /* add $N, %rsp, with %rbp already restored */
            row_set_add(set, steps.end - 4, &plain);
    }
}

void add_go_function_rows(struct row_set *set, const struct go_function *function)
{
    if (function->flags & GO_FLAG_SP_WRITE)
        add_switching_rows(set, function);
    else
        add_plain_rows(set, function);
}

#endif
