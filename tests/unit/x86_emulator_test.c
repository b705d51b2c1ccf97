/* The BPF program's x86-64 decoder against Zydis, and its emulator on code that hides its return address. */
#include <Zydis/Zydis.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/unit.h"

#pragma GCC diagnostic ignored "-Wunused-function"
#include "bpf/runtimes/x86_emulator.h"

enum {
    CODE = 0x10000,
    STACK = 0x800000,
    STACK_WORDS = 64,
    RETURN_ADDRESS = 0x4321,
    CALLERS_RBP = 0x8765
};

struct unwind_scratch {
    struct unwinder unwinder;
    struct runtime_walk walk;
    u8 code[2 * CODE_WINDOW];
    u64 stack[STACK_WORDS];
};
static struct unwind_scratch machine;

INLINE struct unwinder *unwinder_of(struct unwind_scratch *scratch)
{
    return &scratch->unwinder;
}

INLINE struct runtime_walk *walk_of(struct unwind_scratch *scratch)
{
    return &scratch->walk;
}

INLINE int read_memory(struct unwind_scratch *scratch, void *to, u64 address, u64 size)
{
    return address - CODE <= sizeof(scratch->code) - size && memcpy(to, scratch->code + (address - CODE), size);
}

SUBPROGRAM int read_stack_word(struct unwind_scratch *scratch, u64 address)
{
    if (address - STACK >= sizeof(scratch->stack))
        return 0;
    scratch->unwinder.word = scratch->stack[(address - STACK) / 8];
    return 1;
}

/* The kit also declares these, which the emulator does not call. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
INLINE struct code_note *note_of(struct unwind_scratch *scratch)
{
    abort();
}

INLINE u64 *frames_of(struct unwind_scratch *scratch)
{
    abort();
}

INLINE const struct chunk *find_chunk(struct unwind_scratch *scratch, struct chunk_key key)
{
    abort();
}

SUBPROGRAM int find_code_mapping(struct unwind_scratch *scratch, u64 address)
{
    abort();
}

INLINE int read_code(struct unwind_scratch *scratch, void *to, u64 address, u64 size)
{
    abort();
}

INLINE const struct code_block *find_code_block(struct unwind_scratch *scratch, u64 address)
{
    abort();
}

/* False unless both decoders know the fetched instruction. */
static bool compare_lengths(const ZydisDecoder *decoder)
{
    const u8 *bytes = machine.walk.fetched;
    ZydisDecodedInstruction theirs;
    struct x86_instruction ours = {0};
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(decoder, NULL, bytes, X86_LENGTH_MAX, &theirs)) ||
        !decode_x86(&machine, &ours) || theirs.encoding == ZYDIS_INSTRUCTION_ENCODING_XOP)
        return false;
    /* Processors differ on the length of a branch with this prefix, and only Xeon Phi has one with VEX. */
    if (theirs.raw.imm[0].is_relative && (bytes[0] == 0x66 || ours.opcode == X86_VECTOR))
        return false;
    if (ours.end != theirs.length)
        fail_msg("%02x %02x %02x %02x %02x %02x has %u bytes, not %u", bytes[0], bytes[1], bytes[2], bytes[3], bytes[4],
                 bytes[5], theirs.length, (unsigned)ours.end);
    return true;
}

TEST(lengths_are_those_of_zydis)
{
    static const char *const starts[] = {"",
                                         "\x66",
                                         "\x48",
                                         "\x66\x48",
                                         "\xf0\x41",
                                         "\x67",
                                         "\x0f",
                                         "\x66\x0f",
                                         "\xf2\x0f",
                                         "\xf3\x48\x0f",
                                         "\x66\x66\x66\x0f",
                                         "\x66\x0f\x38",
                                         "\x66\x0f\x3a",
                                         "\xc5\xf8",
                                         "\xc5\xf9",
                                         "\xc4\xe1\x79",
                                         "\xc4\xe2\x79",
                                         "\xc4\xe3\x7d",
                                         "\x62\xf1\x7d\x48",
                                         "\x62\xf1\xfe\x48",
                                         "\x62\xf2\x7d\x48",
                                         "\x62\xf3\x7d\x48",
                                         "\x62\xf5\x7c\x48"};
    static const u8 modrms[] = {0x00, 0x04, 0x05, 0x0c, 0x14, 0x2c, 0x44, 0x45,
                                0x7c, 0x84, 0xb5, 0xc0, 0xd1, 0xe4, 0xf9};
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    size_t compared = 0;
    for (size_t start = 0; start < sizeof(starts) / sizeof(*starts); start++) {
        u8 *rest = (u8 *)stpcpy((char *)machine.walk.fetched, starts[start]);
        for (size_t i = 0; i < 256 * sizeof(modrms) * 2; i++) {
            memcpy(rest, (u8[]){(u8)i, modrms[i / 512], i / 256 % 2 ? 0x24 : 0x25}, 3);
            compared += compare_lengths(&decoder);
        }
    }
    assert_true(compared > 50000);
}

static struct x86_emulator cpu;

static enum x86_event run_to_end(void)
{
    enum x86_event event = X86_GOES_ON;
    restart_x86(&machine, &cpu);
    for (int step = 0; step < 100 && (event == X86_GOES_ON || event == X86_CALLED); step++)
        event = (enum x86_event)step_x86(&machine, &cpu);
    return event;
}

static void enter(const char *code, size_t size)
{
    memcpy(machine.code, code, size);
    machine.stack[STACK_WORDS - 1] = RETURN_ADDRESS;
    machine.unwinder.state = (struct frame_state){
        .regs = {[REG_SP] = STACK + 8 * (STACK_WORDS - 1), [REG_FP] = CALLERS_RBP}, .pc = CODE, .known = ~0U};
}

TEST(aligned_stack_and_reused_rbp_are_undone)
{
    static const char code[] = "\x55\x48\x8b\xec"     /* push rbp; mov rbp, rsp */
                               "\x48\x8b\xc4"         /* mov rax, rsp */
                               "\x48\x83\xec\x48"     /* sub rsp, 72 */
                               "\x48\x83\xe4\xe0"     /* and rsp, -32 */
                               "\x48\x89\x44\x24\x10" /* mov [rsp + 16], rax */
                               "\x48\x89\x2c\x24"     /* mov [rsp], rbp */
                               "\x48\x31\xcd\xff\xd2" /* again: xor rbp, rcx; call rdx */
                               "\x74\x02\xeb\xf7"     /* je out; jmp again */
                               "\x48\x8b\x2c\x24"     /* out: mov rbp, [rsp] */
                               "\x48\x8b\x64\x24\x10" /* mov rsp, [rsp + 16] */
                               "\xc9\xc3";            /* leave; ret */
    enter(code, sizeof(code));
    assert_int_equal(run_to_end(), X86_RETURNS);
    assert_int_equal(x86_load(&machine, &cpu, cpu.regs[X86_RSP]), RETURN_ADDRESS);
    assert_int_equal(cpu.regs[X86_RBP], CALLERS_RBP);
}

TEST(computed_stack_pointer_is_not_guessed)
{
    static const char *const codes[] = {
        "\x48\x01\xcc\xc3",                     /* add rsp, rcx; ret */
        "\x48\x8d\x24\xcc\xc3",                 /* lea rsp, [rsp + 8 * rcx]; ret */
        "\x48\x8b\xec\x48\x0f\x44\xe9\xc9\xc3", /* mov rbp, rsp; cmove rbp, rcx; leave; ret */
    };
    for (size_t i = 0; i < sizeof(codes) / sizeof(*codes); i++) {
        enter(codes[i], strlen(codes[i]));
        assert_int_equal(run_to_end(), X86_IS_LOST);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(lengths_are_those_of_zydis),
                                       cmocka_unit_test(aligned_stack_and_reused_rbp_are_undone),
                                       cmocka_unit_test(computed_stack_pointer_is_not_guessed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
