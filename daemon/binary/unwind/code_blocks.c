#include "daemon/binary/unwind/code_blocks.h"

#include "daemon/binary/unwind/sources.h"

struct analysis {
    struct reader window;
    struct code_page *page;
    u32 start; /* of the code in the window */
    bool has_deep_frame, saves_fp_first;
};

static u64 hash_window(struct reader window, size_t offset, size_t size)
{
    u64 words[CODE_BLOCK_SIZE / 8];
    memcpy(words, window.at + offset, size);
    return hash_code(words, size);
}

/* A block that has too many rules goes without the last ones. */
static void set_rule(struct analysis *analysis, u32 offset, const struct proof *proof)
{
    u32 in_page = offset - CODE_WINDOW_BEFORE, witness = analysis->start + proof->return_at + 1 - WITNESS_SIZE;
    if (in_page >= LATE_STACK_PIECE || witness > CODE_WINDOW_SIZE - WITNESS_SIZE)
        return;
    /* Zeros stand for a page that is not there. */
    while (witness % LATE_STACK_PIECE > LATE_STACK_PIECE - WITNESS_SIZE && !analysis->window.at[witness])
        witness++;
    /* The block's own hash covers an epilogue within it, so many small functions can share their rules. */
    u32 block_start = offset - offset % CODE_BLOCK_SIZE;
    if (witness - block_start <= CODE_BLOCK_SIZE - WITNESS_SIZE)
        witness = block_start;
    struct code_block *block = &analysis->page->blocks[in_page / CODE_BLOCK_SIZE];
    struct proved_rule proved = {proof->rule, (s32)(witness - block_start),
                                 hash_window(analysis->window, witness, WITNESS_SIZE)};
    for (size_t i = 0; i < BLOCK_RULES; i++) {
        if (block->rules[i].rule.kind == RULE_NONE || !memcmp(&block->rules[i], &proved, sizeof(proved))) {
            block->rules[i] = proved;
            block->rule_at[offset % CODE_BLOCK_SIZE] = (u8)(i + 1);
            return;
        }
    }
}

/* Only the bytes at which a frame can be get a rule, so code that was decoded out of step gets none. */
static void take_proof(void *context, const struct proof *proof)
{
    struct analysis *analysis = context;
    analysis->has_deep_frame |= proof->rule.base == REG_SP && proof->rule.offset > 16;
    analysis->saves_fp_first |= proof->rule.fp == rule_in_frame().fp;
    set_rule(analysis, analysis->start + proof->offset, proof);
    if (proof->is_call)
        set_rule(analysis, analysis->start + proof->offset + proof->size - 1, proof);
}

static bool has_bytes(struct reader code, const char *bytes)
{
    return memmem(code.at, reader_left(&code), bytes, strlen(bytes));
}

/* Each trace begins by storing its number below r14: `movl $NUMBER, -OFFSET(%r14)`. */
static bool has_luajit_trace(struct reader code)
{
    static const char opcode[] = "\x41\xc7\x86";
    for (const u8 *at = code.at; (at = memmem(at, (size_t)(code.end - at), opcode, strlen(opcode)));) {
        at += strlen(opcode);
        struct reader operands = reader_of(at, (size_t)(code.end - at));
        u64 offset = read_unsigned(&operands, 4), number = read_unsigned(&operands, 4);
        if (offset >> 16 == 0xffff && number && number <= UINT16_MAX)
            return true;
    }
    return false;
}

static struct reader without_empty_pages(struct reader code)
{
    static const u8 empty[LATE_STACK_PIECE];
    while (reader_left(&code) && !memcmp(code.at, empty, sizeof(empty)))
        code.at += sizeof(empty);
    while (reader_left(&code) && !memcmp(code.end - sizeof(empty), empty, sizeof(empty)))
        code.end -= sizeof(empty);
    return code;
}

void code_page_analyse(struct reader window, struct code_page *out)
{
    memset(out, 0, sizeof(*out));
    /* The decoder tells filler from instructions by its alignment. */
    scoped(memory) u8 *aligned = memcpy(xcalloc(CODE_WINDOW_SIZE, 1), window.at, CODE_WINDOW_SIZE);
    window = reader_of(aligned, CODE_WINDOW_SIZE);
    struct reader code = without_empty_pages(window);
    struct analysis analysis = {.window = window, .page = out, .start = (u32)(code.at - window.at)};
    bool sets_fp = has_bytes(window, "\x55\x48\x89\xe5") || has_bytes(window, "\x55\x48\x8b\xec");
    enum code_style style = CODE_OF_LUAJIT;
    if (sets_fp || !has_luajit_trace(window)) {
        prove_generated_rules(code, take_proof, &analysis);
        style =
            analysis.has_deep_frame && !analysis.saves_fp_first && !sets_fp ? CODE_WITHOUT_FRAMES : CODE_OF_ANY_STYLE;
    }
    for (size_t i = 0; i < COUNT_OF(out->blocks); i++) {
        out->blocks[i].hash = hash_window(window, CODE_WINDOW_BEFORE + i * CODE_BLOCK_SIZE, CODE_BLOCK_SIZE);
        out->blocks[i].style = style;
    }
}
