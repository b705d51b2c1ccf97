/* Rules for Go, from the table of stack pointer steps that its runtime uses. Stripping leaves that table in. */
#include "daemon/binary/unwind/sources.h"

#include <sys/param.h>

#include "common/text.h"
#include "daemon/binary/elf/go_table.h"

static bool is_named(const struct go_function *function, const char *name)
{
    return text_starts_with(function->name, name) &&
           (!function->name[strlen(name)] || !strcmp(function->name + strlen(name), ".abi0"));
}

/* The scheduler's stack starts afresh in these, and the goroutine that called may already run elsewhere. */
static bool is_root(const struct go_function *function)
{
    return function->flags & GO_FLAG_TOP_FRAME || is_named(function, "runtime.mcall") ||
           is_named(function, "runtime.morestack");
}

static struct rule rule_at_depth(s32 depth)
{
    struct rule rule = rule_at_entry();
    if (depth < 0 || depth > 1 << 28)
        return (struct rule){.kind = RULE_NONE};
    rule.offset += depth;
    rule.extra = SAVED_NOWHERE; /* Go saves no registers for its callers */
#ifdef ARCH_ARM64
    rule.ra = depth ? SAVED(SAVED_AT_CFA, -depth) : rule.ra;
    rule.fp = depth ? SAVED(SAVED_AT_CFA, -depth - 8) : rule.fp;
#else
    rule.fp = depth ? SAVED(SAVED_AT_CFA, -16) : rule.fp;
#endif
    return rule;
}

static void add_plain_rows(struct row_set *set, const struct go_function *function)
{
    for (struct go_steps steps = function->sp_steps; go_steps_next(&steps);) {
        struct rule rule = rule_at_depth(steps.value);
#ifndef ARCH_ARM64
        /* The child shares the stack, so the return address waits in r12. */
        if (steps.value == -8 && is_named(function, "syscall.rawVforkSyscall")) {
            rule = rule_at_depth(0);
            rule.offset = 0;
            rule.ra = SAVED(SAVED_IN_REGISTER, 12);
        }
#endif
        row_set_add(set, steps.start, &rule);
    }
}

#ifdef ARCH_ARM64
/* Releases differ in what the frame pointer holds across a switch of stacks, so these functions end a stack. */
static void add_switching_rows(struct row_set *set, const struct go_function *function)
{
    (void)set, (void)function;
}
#else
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
    struct rule plain = rule_at_depth(0), rule = plain;
    row_set_add(set, function->start, &plain);
    rule.kind = RULE_GOROUTINE;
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
    struct rule rule = rule_at_depth(0);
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
    if (!store || after < store || !is_named(function, "runtime.asmcgocall"))
        return;
    struct reader operand = elf_file_bytes_at(set->file, store);
    struct rule rule = rule_at_depth(depth);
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
    struct rule rule = rule_at_depth(0), none = {.kind = RULE_NONE};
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
        if (is_named(function, "runtime.systemstack"))
            add_frameless_systemstack(set, function);
        else if (is_named(function, "runtime.asmcgocall"))
            add_frameless_asmcgocall(set, function);
        else if (is_named(function, "runtime.clone"))
            add_clone(set, function);
        return;
    }
    struct rule by_frame_pointer = rule_at_depth(8);
    by_frame_pointer.base = REG_FP;
    for (struct go_steps steps = function->sp_steps; go_steps_next(&steps);) {
        struct rule plain = rule_at_depth(steps.value);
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
#endif

static void add_function(void *context, const struct go_function *function)
{
    struct row_set *set = context;
    /* The table also lists C that Go's own linker took in, with no steps. */
    struct go_steps first = function->sp_steps;
    if (!go_steps_next(&first) || !row_set_begin(set, function->start, function->end))
        return;
    if (is_root(function))
        row_set_add(set, function->start, &(struct rule){.kind = RULE_ROOT});
    else if (function->flags & GO_FLAG_SP_WRITE)
        add_switching_rows(set, function);
    else
        add_plain_rows(set, function);
}

void add_go_rows(struct row_set *set)
{
    scoped(go_table) struct go_table *table = go_table_open(set->file);
    if (table)
        go_table_visit(table, add_function, set);
}
