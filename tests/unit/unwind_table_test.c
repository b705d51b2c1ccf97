/* The tables, read by the real unwinder, against libdw's reading of the same CFI. */
#include "tests/unit/unit.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/param.h>

#include "bpf/core/unwinder.h"
#include "daemon/binary/unwind/code_blocks.h"
#include "daemon/binary/unwind/instructions.h"
#include "daemon/binary/unwind/sources.h"
#include "daemon/binary/unwind/table.h"
#include "daemon/binary/unwind/x86_outline.h"

#define LIBC "/usr/lib/*-linux-gnu/libc.so.6"
#define LOADER "/usr/lib/*-linux-gnu/ld-linux-*.so.*"
#define LIBLLVM "/usr/lib/*-linux-gnu/libLLVM-*.so"
#define NODE "{/usr/lib/*-linux-gnu/libnode.so.*,/usr/bin/node}" /* Debian's program only starts its library */
#define LIBCRYPTO "/usr/lib/*-linux-gnu/libcrypto.so.3"

struct unwind_scratch {
    struct unwinder unwinder;
    struct built_table built;
    u64 frames[FRAMES_MAX];
};

/* Every register and every word of memory has a value of its own. */
static u64 register_value(u64 number)
{
    return (number + 1) << 32;
}

static u64 memory_value(u64 address)
{
    return (address * 0x9e3779b97f4a7c15 >> 20) << 3;
}

INLINE struct unwinder *unwinder_of(struct unwind_scratch *scratch)
{
    return &scratch->unwinder;
}

INLINE u64 *frames_of(struct unwind_scratch *scratch)
{
    return scratch->frames;
}

INLINE const struct chunk *find_chunk(struct unwind_scratch *scratch, struct chunk_key key)
{
    return (const struct chunk *)scratch->built.words.at + key.number;
}

SUBPROGRAM int read_stack_word(struct unwind_scratch *scratch, u64 address)
{
    scratch->unwinder.word = memory_value(address);
    return 1;
}

SUBPROGRAM int find_code_mapping(struct unwind_scratch *scratch, u64 address)
{
    (void)scratch, (void)address;
    return 0;
}

INLINE int read_code(struct unwind_scratch *scratch, void *to, u64 address, u64 size)
{
    (void)scratch, (void)to, (void)address, (void)size;
    return 0;
}

INLINE const struct code_block *find_code_block(struct unwind_scratch *scratch, u64 address)
{
    (void)scratch, (void)address;
    return NULL;
}

static enum stack_end step_from(struct unwind_scratch *scratch, u64 address, u64 offset)
{
    struct unwinder *u = &scratch->unwinder;
    u->state = (struct frame_state){.pc = address, .known = ~0U};
    for (u64 number = 0; number < REG_COUNT; number++)
        u->state.regs[number] = register_value(number);
    u->mapping = (struct code_mapping){{address, address + 1, offset, 0}, scratch->built.table};
    u->mapping.table.id = TABLE_OF_JIT + 1;
    u->address_mask = ~0UL;
    u->depth = 0;
    u->depth_max = 1;
    return unwind_step(scratch);
}

static u64 combine(uint8_t operation, u64 a, u64 b)
{
    switch (operation) {
    case DW_OP_plus:
        return a + b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_and:
        return a & b;
    case DW_OP_ge:
        return a >= b;
    default:
        assert_int_equal(operation, DW_OP_shl);
        return a << (b & 63);
    }
}

static u64 evaluate(const Dwarf_Op *ops, size_t count, u64 pc, u64 cfa)
{
    u64 stack[16] = {0}, *top = stack + 1;
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        if (op->atom == DW_OP_regx || op->atom == DW_OP_stack_value)
            return op->atom == DW_OP_regx ? register_value(op->number) : *top;
        if (op->atom == DW_OP_bregx)
            *++top = register_value(op->number) + op->number2;
        else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
            *++top = (op->atom - DW_OP_breg0 == REG_COUNT ? pc : register_value(op->atom - DW_OP_breg0)) + op->number;
        else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
            *++top = op->atom - DW_OP_lit0;
        else if (op->atom == DW_OP_call_frame_cfa)
            *++top = cfa;
        else if (op->atom == DW_OP_plus_uconst)
            *top += op->number;
        else if (op->atom == DW_OP_deref)
            *top = memory_value(*top);
        else
            top--, *top = combine(op->atom, top[0], top[1]);
    }
    return cfa ? memory_value(*top) : *top;
}

/* 0 if libdw says that it is undefined. */
static u64 callers_register(Dwarf_Frame *frame, int number, u64 pc, u64 cfa)
{
    Dwarf_Op space[3], *ops = NULL;
    size_t count = 0;
    assert_int_equal(dwarf_frame_register(frame, number, space, &ops, &count), 0);
    if (!count)
        return ops && number == REG_RA ? 0 : register_value((u64)number);
    return evaluate(ops, count, pc, cfa);
}

static bool agrees_at(struct unwind_scratch *scratch, const struct elf_file *file, Dwarf_Frame *frame, u64 address)
{
    uint64_t offset = 0;
    assert_true(elf_file_code_offset(file, address, &offset));
    enum stack_end end = step_from(scratch, address, offset);
    const struct frame_state *state = &scratch->unwinder.state;
    if (find_rule(scratch, native_frame(TABLE_OF_JIT + 1, offset))->kind == RULE_FIBER_ROOT)
        return true; /* where the CFI is knowingly overruled */
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
    u64 cfa = evaluate(ops, count, address, 0), pc = callers_register(frame, REG_RA, address, cfa);
    if (!pc)
        return end == STACK_WHOLE;
    if (end != STACK_GOES_ON || state->pc != pc || state->regs[REG_FP] != callers_register(frame, REG_FP, address, cfa))
        return false;
    Dwarf_Op space[3];
    assert_int_equal(dwarf_frame_register(frame, REG_SP, space, &ops, &count), 0);
    if (count == 1 && ops->atom == DW_OP_regx) /* as in longjmp, where what lies at the CFA is given up */
        return state->regs[REG_SP] == register_value(ops->number) && !(state->known >> REG_EXTRA & 1);
    return state->regs[REG_SP] == cfa && state->regs[REG_EXTRA] == callers_register(frame, REG_EXTRA, address, cfa);
}

static struct elf_file *open_library(const char *pattern)
{
    glob_t found;
    assert_int_equal(glob(pattern, GLOB_BRACE, NULL, &found), 0);
    scoped(fd) int fd = open(found.gl_pathv[0], O_RDONLY);
    globfree(&found);
    struct elf_file *file = NULL;
    assert_ok(elf_file_open(fd, &file));
    return file;
}

static size_t compare_section(struct unwind_scratch *scratch, const struct elf_file *file, Dwarf_CFI *cfi,
                              const char *name, bool each_byte)
{
    struct elf_span code = elf_file_section_span(file, name);
    size_t rows = 0;
    for (u64 address = code.address, next; address < code.address + reader_left(&code.bytes); address = next) {
        scoped(memory) Dwarf_Frame *frame = NULL;
        next = address + 1;
        if (dwarf_cfi_addrframe(cfi, address, &frame))
            continue;
        if (!each_byte)
            dwarf_frame_info(frame, NULL, &next, NULL);
        if (!agrees_at(scratch, file, frame, address) || !agrees_at(scratch, file, frame, next - 1))
            fail_msg("the row at %#lx differs", address);
        rows++;
    }
    return rows;
}

static void assert_equals_libdw(const char *pattern, size_t least_rows)
{
    scoped(elf_file) struct elf_file *file = open_library(pattern);
    scoped(memory) struct unwind_scratch *scratch = xcalloc(1, sizeof(*scratch));
    table_build(file, &scratch->built);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(file->elf);
    size_t rows =
        compare_section(scratch, file, cfi, ".text", false) + compare_section(scratch, file, cfi, ".plt", true);
    print_message("%s: %zu rows\n", pattern, rows);
    assert_true(rows >= least_rows);
    dwarf_cfi_end(cfi);
    built_table_cleanup(&scratch->built);
}

TEST(tables_equal_libdws)
{
    assert_equals_libdw(LIBC, 20000);
    assert_equals_libdw(LOADER, 1500);
    assert_equals_libdw(LIBCRYPTO, 50000);
    assert_equals_libdw(LIBLLVM, 500000);
}

/* Takes compiled code as if it had no CFI. A frame pointer's rule and the stack pointer's cannot be compared. */
static void assert_inference_matches_cfi(const char *pattern)
{
    scoped(elf_file) struct elf_file *file = open_library(pattern);
    scoped(row_set) struct row_set truth = row_set_new(file), inferred = row_set_new(file);
    struct elf_span text = elf_file_section_span(file, ".text");
    add_cfi_rows(&truth);
    add_inferred_rows(&inferred, text.address, text.bytes);
    row_set_sort(&truth);
    row_set_sort(&inferred);
    double covered = 0, right = 0, wrong = 0;
    for (struct reader code = text.bytes; reader_left(&code);) {
        u64 address = text.address + (u64)(code.at - text.bytes.at);
        if (instruction_decode(&code).flow == FLOW_PADDING)
            continue;
        const struct rule *expected = row_set_find(&truth, address), *got = row_set_find(&inferred, address);
        if (expected->kind != RULE_DIRECT || (got->kind != RULE_NONE && got->base != expected->base))
            continue;
        covered++;

        right += got->kind == RULE_DIRECT && got->offset == expected->offset;
        wrong += got->kind == RULE_DIRECT && got->offset != expected->offset;
    }
    print_message("%s: %.2f%% right, %.2f%% wrong\n", pattern, 100 * right / covered, 100 * wrong / covered);
    assert_true(right > 0.95 * covered && wrong < 0.005 * covered);
}

TEST(inferred_rules_equal_the_compilers)
{
    assert_inference_matches_cfi(LIBC);
    assert_inference_matches_cfi(LOADER);
    assert_inference_matches_cfi(LIBCRYPTO);
}

/* The quick pass must be right wherever it gives a rule, also in code that was built without frame pointers. */
static double share_of_framed_rows(const char *pattern)
{
    scoped(elf_file) struct elf_file *file = open_library(pattern);
    scoped(row_set) struct row_set truth = row_set_new(file), framed = row_set_new(file);
    scoped(vector) struct outlines outlines = {0};
    struct elf_span text = elf_file_section_span(file, ".text");
    struct reader code = read_part(&text.bytes, MIN(reader_left(&text.bytes), 2 << 20)), whole = code;
    add_cfi_rows(&truth);
    add_framed_rows(&framed, text.address, code, &outlines);
    row_set_sort(&truth);
    row_set_sort(&framed);
    double covered = 0, right = 0, wrong = 0;
    while (reader_left(&code)) {
        u64 address = text.address + (u64)(code.at - whole.at);
        const u8 *end = code.at + outline_of(&outlines, code).size;
        bool is_padding = *code.at == 0xcc;
        is_padding |= instruction_decode(&code).flow == FLOW_PADDING;
        assert_true(code.at == end || !code.at[-1]); /* a zero may be taken for filler */
        const struct rule *expected = row_set_find(&truth, address), *got = row_set_find(&framed, address);
        if (is_padding || expected->kind != RULE_DIRECT)
            continue;
        bool is_same = got->base == expected->base && got->offset == expected->offset;
        covered++;
        right += is_same;
        wrong += got->kind != RULE_NONE && !is_same;
    }
    print_message("%s: %.3f%% right, %.3f%% wrong\n", pattern, 100 * right / covered, 100 * wrong / covered);
    assert_true(wrong < 0.00005 * covered);
    return right / covered;
}

TEST(framed_rules_equal_the_compilers)
{
    assert_true(share_of_framed_rows(NODE) > 0.95);
    share_of_framed_rows(LIBC);
    share_of_framed_rows(LIBCRYPTO);
}

TEST(each_of_many_small_functions_has_a_rule)
{
    /* Python 3.12 packs these for `-X perf`: sub $8, %rsp; call *%rcx; add $8, %rsp; ret */
    static const u8 trampoline[] = {0x48, 0x83, 0xec, 0x08, 0xff, 0xd1, 0x48, 0x83, 0xc4, 0x08, 0xc3};
    enum {
        END_OF_CALL = 5
    };
    static u8 window[CODE_WINDOW_SIZE];
    for (size_t at = 0; at < sizeof(window); at++)
        window[at] = trampoline[at % sizeof(trampoline)];
    static struct code_page page;
    code_page_analyse(reader_of(window, sizeof(window)), &page);
    for (size_t at = 0; at < LATE_STACK_PIECE; at++) {
        if ((CODE_WINDOW_BEFORE + at) % sizeof(trampoline) != END_OF_CALL)
            continue;
        const struct code_block *block = &page.blocks[at / CODE_BLOCK_SIZE];
        u8 number = block->rule_at[at % CODE_BLOCK_SIZE];
        assert_int_not_equal(number, 0);
        assert_int_equal(block->rules[number - 1].rule.offset, 16);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_equal_libdws),
        cmocka_unit_test(inferred_rules_equal_the_compilers),
        cmocka_unit_test(framed_rules_equal_the_compilers),
        cmocka_unit_test(each_of_many_small_functions_has_a_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
