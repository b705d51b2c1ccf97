/*
 * V8 links its builtins and bytecode handlers into the binary as one block with no CFI. They pop their own arguments
 * and leave by computed jumps, so no rule can be carried back from a `ret`. But V8 walks its own stacks by frame
 * pointer, which is therefore valid throughout. Where a builtin has no frame that would skip its caller, so the code
 * from each entry to its frame, and from each frame's end, is followed and goes by the stack pointer.
 */
#include "daemon/binary/unwind/sources.h"

#include <sys/param.h>

#include "daemon/binary/unwind/instructions.h"

enum {
    BUILTINS_SIZE_MIN = 256 << 10,
    BUILTINS_SIZE_MAX = 8 << 20,
    BUILTIN_ALIGNMENT = 32,
    TRAP = 0xcc, /* at least one follows each builtin */
    HEIGHT_MAX = 32,
    ENTRY_SIZE_MAX = 1024,
    MOVE_SIZE = 3,
    MOVE_DISTANCE_MAX = 64 << 10, /* up to 18 KB in Node 20 */
};

/* JSEntry, through which C++ calls JavaScript on x86-64, pushes its type, a slot, then r12 to r15 and rbx. */
static const char entry_frame[] = "\x6a\x02\x48\x83\xec\x08\x41\x54\x41\x55\x41\x56\x41\x57\x53";
/* mov %rbp, %rsp; pop %rbp */
static const char frame_end[] = "\x48\x8b\xe5\x5d";

struct visit {
    u32 offset, size;
    s64 height;
};

struct builtins {
    struct reader code;
    u8 *heights; /* for each byte, the words on the stack up to and with the return address; 0 in a frame */
    VECTOR(struct visit) visits;
};

/* 0 once the return address cannot be told from the stack pointer, or need not be. */
static s64 height_after(const struct instruction *instruction, s64 height)
{
    if (instruction->effect == EFFECT_PUSH)
        return height + 1;
    if (instruction->written >> REG_FP & 1)
        return 0;
    if (instruction->effect == EFFECT_POP && instruction->reg != REG_SP)
        return height - 1;
    if (instruction->effect == EFFECT_ASSIGN && instruction->reg == REG_SP && instruction->base == REG_SP)
        return height - instruction->number / 8;
    return instruction->written >> REG_SP & 1 ? 0 : height;
}

static bool ends_frame(const struct instruction *instruction)
{
    return instruction->effect == EFFECT_LEAVE ||
           (instruction->effect == EFFECT_ASSIGN && instruction->reg == REG_SP && instruction->base == REG_FP);
}

/* False if it ends a frame, which shows that the code was reached by a jump from within one. */
static bool visit_instruction(struct builtins *builtins, size_t place)
{
    struct visit at = builtins->visits.at[place];
    struct reader rest = reader_from(builtins->code, at.offset);
    if (!reader_left(&rest) || builtins->heights[at.offset] || at.height < 1 || at.height > HEIGHT_MAX)
        return true;
    struct instruction instruction = instruction_decode(&rest);
    if (instruction.flow == FLOW_CALL)
        return true;
    u32 next = (u32)(rest.at - builtins->code.at);
    builtins->visits.at[place].size = next - at.offset;
    memset(builtins->heights + at.offset, (int)at.height, next - at.offset);
    s64 height = height_after(&instruction, at.height);
    if (instruction.flow == FLOW_BRANCH || instruction.flow == FLOW_JUMP)
        vector_push(&builtins->visits, {at.offset + (u32)instruction.number, 0, height});
    if (instruction.flow <= FLOW_BRANCH)
        vector_push(&builtins->visits, {next, 0, height});
    return !ends_frame(&instruction);
}

static void follow_frameless_code(struct builtins *builtins, size_t start)
{
    builtins->visits.count = 0;
    vector_push(&builtins->visits, {(u32)start, 0, 1});
    bool is_frameless = true;
    for (size_t place = 0; place < builtins->visits.count; place++)
        is_frameless &= visit_instruction(builtins, place);
    /* Too high to count, and so not visited again. */
    vector_each (visit, &builtins->visits)
        if (!is_frameless && visit->size)
            memset(builtins->heights + visit->offset, HEIGHT_MAX + 1, visit->size);
}

static struct rule rule_at_height(u8 height)
{
    if (!height || height > HEIGHT_MAX)
        return rule_in_frame();
    struct rule rule = rule_at_entry();
    rule.extra = SAVED_NOWHERE;
    rule.offset = 8 * height;
    return rule;
}

/* A move between two registers has two encodings. V8 writes the one that compilers do not. */
static bool is_v8_move(const u8 *at)
{
    return (at[0] & 0xfa) == 0x48 && at[1] == 0x8b && at[2] >= 0xc0;
}

/* The edge of the block, from a place inside it, where other code without CFI lies next to it. */
static size_t find_edge(struct reader code, u64 address, size_t inside, int direction)
{
    size_t size = reader_left(&code), edge = inside;
    for (size_t at = inside, since = 0; at <= size - MOVE_SIZE && since < MOVE_DISTANCE_MAX;
         at += (size_t)direction, since++) {
        if (is_v8_move(code.at + at)) {
            edge = at;
            since = 0;
        }
    }
    while (edge && edge < size && ((address + edge) % BUILTIN_ALIGNMENT || code.at[edge - 1] != TRAP))
        edge += (size_t)direction;
    return edge;
}

/* A place in the code that belongs to the block, or SIZE_MAX. Where JSEntry has CFI, it lies just outside the code. */
static size_t find_entry(const struct elf_file *file, struct reader code)
{
    const u8 *from = code.at - MIN(code.at - file->bytes.at, ENTRY_SIZE_MAX),
             *to = code.end + MIN(file->bytes.end - code.end, ENTRY_SIZE_MAX),
             *entry = memmem(from, (size_t)(to - from), entry_frame, sizeof(entry_frame) - 1);
    return entry ? (size_t)(MIN(MAX(entry, code.at), code.end - MOVE_SIZE) - code.at) : SIZE_MAX;
}

bool add_v8_rows(struct row_set *set, u64 address, struct reader code)
{
    size_t size = reader_left(&code), entry = size < BUILTINS_SIZE_MIN ? SIZE_MAX : find_entry(set->file, code);
    if (entry == SIZE_MAX)
        return false;
    size_t start = find_edge(code, address, entry, -1), end = find_edge(code, address, entry, 1);
    /* A little more at either end is the rest of the block. */
    start = start < BUILTINS_SIZE_MIN && size <= BUILTINS_SIZE_MAX ? 0 : start;
    end = size - end < BUILTINS_SIZE_MIN && size <= BUILTINS_SIZE_MAX ? size : end;
    code = (struct reader){.at = code.at + start, .end = code.at + end};
    address += start;
    size = end - start;
    if (size > BUILTINS_SIZE_MAX || !row_set_begin(set, address, address + size))
        return false;
    struct builtins builtins = {code, xcalloc(size, 1), {0}};
    for (size_t at = BUILTIN_ALIGNMENT - address % BUILTIN_ALIGNMENT; at < size; at += BUILTIN_ALIGNMENT)
        if (code.at[at - 1] == TRAP && code.at[at] != TRAP)
            follow_frameless_code(&builtins, at);
    for (const u8 *at = code.at; (at = memmem(at, (size_t)(code.end - at), frame_end, sizeof(frame_end) - 1));) {
        at += sizeof(frame_end) - 1;
        follow_frameless_code(&builtins, (size_t)(at - code.at));
    }
    for (size_t at = 0; at < size; at++) {
        if (at && builtins.heights[at] == builtins.heights[at - 1])
            continue;
        struct rule rule = rule_at_height(builtins.heights[at]);
        row_set_add(set, address + at, &rule);
    }
    free(builtins.heights);
    vector_free(&builtins.visits);
    return true;
}
