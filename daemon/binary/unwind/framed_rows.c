/*
 * Rules for code that has frame pointers and no CFI, and is too large for inference.c: Chromium has 230 MB of it.
 *
 * Such code is in one of three states: as it was entered, after `push %rbp`, or in its frame. One pass cuts it into
 * runs, within which the state cannot change. A prologue or a `ret` shows the state of its run, and runs that branch to
 * each other share theirs. A run whose state is not shown in this way gets no row, and is left to inference.c.
 */
#include "daemon/binary/unwind/sources.h"

#include <sys/param.h>

#include "daemon/binary/unwind/x86_outline.h"

#ifndef ARCH_ARM64

enum {
    PIECE_SIZE = 256 << 10, /* A piece ends at the first function after this. */
    PIECE_MAX = 1 << 20,
    BYTES_PER_FRAME_MAX = 8192, /* Code with fewer prologues was built without frame pointers. */
    GRANULE = 16,
    TRAP = 0xcc,
    PUSH_FP = 0x55,
};

enum state {
    STATE_UNKNOWN,
    STATE_ENTERED,
    STATE_PUSHED,
    STATE_FRAMED,
};

enum trait {
    USES_STACK = 1, /* It moves the stack pointer or calls, so it is not in STATE_ENTERED. */
    HAS_NO_STATE = 2,
};

/* Runs that share their state form a group. Its leader holds the state and the traits of them all. */
struct run {
    u32 start, leader;
    u8 ending; /* the outline_kind of its last instruction */
    u8 state, traits;
    bool is_padded; /* Traps follow it, as they follow a function. */
};

struct branch {
    u32 run, target;
};

struct piece {
    struct outlines *outlines;
    u32 size;
    VECTOR(struct run) runs;
    VECTOR(struct branch) branches;
    VECTOR(u32) run_at_granule;
};

static u32 branch_target(const u8 *instruction, struct outline outline, u32 offset)
{
    s32 distance = (instruction[outline.opcode_size] ^ 0x80) - 0x80;
    if (outline.size - outline.opcode_size == sizeof(distance))
        memcpy(&distance, instruction + outline.opcode_size, sizeof(distance));
    return offset + outline.size + (u32)distance;
}

static void read_run(struct piece *piece, struct reader *code)
{
    struct run run = {.start = piece->size, .leader = (u32)piece->runs.count};
    const u8 *first = code->at;
    struct reader rest = *code;
    do {
        struct outline outline = outline_of(piece->outlines, rest);
        run.ending = outline.kind;
        if (outline.kind == OUTLINE_BRANCH || outline.kind == OUTLINE_JUMP)
            vector_push(&piece->branches,
                        {run.leader, branch_target(rest.at, outline, run.start + (u32)(rest.at - first))});
        run.traits |=
            (outline.kind == OUTLINE_MOVES_SP) * USES_STACK | (outline.kind == OUTLINE_WRITES_FP) * HAS_NO_STATE;
        rest.at += outline.size;
    } while (run.ending <= OUTLINE_BRANCH && rest.at < rest.end);
    if (run.ending == OUTLINE_CALL || run.ending == OUTLINE_POPS_FP)
        run.traits |= USES_STACK;
    const u8 *last = rest.at;
    while (run.ending >= OUTLINE_CALL && rest.at < rest.end && *rest.at == TRAP)
        rest.at++;
    run.is_padded = rest.at - last > 1;
    if (rest.at > last && run.ending == OUTLINE_CALL)
        run.ending = OUTLINE_STOPS;
    piece->size += (u32)(rest.at - first);
    vector_push(&piece->runs, run);
    *code = rest;
}

static void read_piece(struct piece *piece, struct reader code)
{
    piece->size = 0;
    piece->runs.count = piece->branches.count = piece->run_at_granule.count = 0;
    do
        read_run(piece, &code);
    while (reader_left(&code) && (piece->size < PIECE_SIZE || code.at[-1] != TRAP || code.at[0] != PUSH_FP));
    vector_push(&piece->runs, {.start = piece->size, .leader = (u32)piece->runs.count, .traits = HAS_NO_STATE});
    for (u32 offset = 0, run = 0; offset < piece->size; offset += GRANULE) {
        while (piece->runs.at[run + 1].start <= offset)
            run++;
        vector_push(&piece->run_at_granule, run);
    }
}

static struct run *run_at(const struct piece *piece, u32 offset)
{
    struct run *run = &piece->runs.at[piece->run_at_granule.at[offset / GRANULE]];
    while (run[1].start <= offset)
        run++;
    return run;
}

static struct run *group_of(const struct piece *piece, struct run *run)
{
    struct run *runs = piece->runs.at;
    while (&runs[run->leader] != run) {
        run->leader = runs[run->leader].leader;
        run = &runs[run->leader];
    }
    return run;
}

static bool allows(const struct run *group, enum state state)
{
    return !group->state && !(group->traits & HAS_NO_STATE) && (state == STATE_FRAMED || !group->traits);
}

static void set_state(struct run *group, enum state state)
{
    if (allows(group, state))
        group->state = state;
}

/* Does nothing if they cannot be in one state, as when a call never returns and another function follows. */
static void join(const struct piece *piece, struct run *one, struct run *other)
{
    one = group_of(piece, one);
    other = group_of(piece, other);
    struct run *leader = one->state ? one : other, *follower = one->state ? other : one;
    if (leader->state && !allows(follower, leader->state))
        return;
    follower->leader = leader->leader;
    leader->traits |= follower->traits;
}

/* Returns the number of prologues. */
static size_t mark_prologues_and_returns(struct piece *piece)
{
    size_t prologues = 0;
    for (struct run *run = piece->runs.at; run < vector_last(&piece->runs); run++) {
        if (run->ending == OUTLINE_PUSHES_FP && !run->traits && run[1].ending == OUTLINE_SETS_FP && !run[1].traits) {
            run[0].state = STATE_ENTERED;
            run[1].state = STATE_PUSHED;
            set_state(&run[2], STATE_FRAMED);
            prologues++;
            run++;
        } else if (run->ending == OUTLINE_LEAVES && !run->traits && !run->state) {
            run->state = STATE_ENTERED;
        } else if (run->ending == OUTLINE_LEAVES || run->ending == OUTLINE_PUSHES_FP ||
                   run->ending == OUTLINE_SETS_FP) {
            run->state = STATE_UNKNOWN;
            run->traits |= HAS_NO_STATE;
        }
    }
    return prologues;
}

/* No branch shows the cases of a `switch`. They follow its jump, and one that uses the stack is in the same frame. */
static void mark_cases_and_epilogues(struct piece *piece)
{
    bool is_in_switch = false;
    for (struct run *run = piece->runs.at; run < vector_last(&piece->runs); run++) {
        struct run *group = group_of(piece, run);
        if (is_in_switch && group->traits == USES_STACK)
            set_state(group, STATE_FRAMED);
        if (run->ending == OUTLINE_POPS_FP && group->state == STATE_FRAMED)
            set_state(group_of(piece, run + 1), STATE_ENTERED);
        is_in_switch |= run->ending == OUTLINE_COMPUTED_JUMP && group->state == STATE_FRAMED;
        is_in_switch &= !run->is_padded && run->ending != OUTLINE_PUSHES_FP;
    }
}

/* After a call that never returns may come a function that only jumps on, and so shows no state of its own. */
static bool may_be_thunk(const struct piece *piece, struct run *run, struct reader code)
{
    const struct run *group = group_of(piece, run);
    code = reader_from(code, run->start);
    return !group->state && !group->traits &&
           ((uintptr_t)code.at % FUNCTION_ALIGNMENT == 0 || outline_of(piece->outlines, code).kind == OUTLINE_PADDING);
}

static void spread_states(struct piece *piece, struct reader code)
{
    vector_each (branch, &piece->branches)
        if (branch->target < piece->size)
            join(piece, &piece->runs.at[branch->run], run_at(piece, branch->target));
    for (struct run *run = piece->runs.at; run + 1 < vector_last(&piece->runs); run++)
        if (run->ending == OUTLINE_CALL && !may_be_thunk(piece, run + 1, code))
            join(piece, run, run + 1);
    mark_cases_and_epilogues(piece);
}

static void add_rows(struct row_set *set, u64 address, const struct piece *piece)
{
    struct rule rules[] = {[STATE_ENTERED] = rule_at_entry(), rule_at_entry(), rule_in_frame()};
    rules[STATE_PUSHED].offset += 8;
    for (struct run *run = piece->runs.at, *end; run < vector_last(&piece->runs); run = end + 1) {
        for (end = run; group_of(piece, end)->state;)
            end++;
        if (end == run || !row_set_begin(set, address + run->start, address + end->start))
            continue;
        for (u8 previous = STATE_UNKNOWN; run < end; run++) {
            u8 state = group_of(piece, run)->state;
            if (state != previous)
                row_set_add(set, address + run->start, &rules[state]);
            previous = state;
        }
    }
}

void add_framed_rows(struct row_set *set, u64 address, struct reader code, struct outlines *outlines)
{
    struct piece piece = {.outlines = outlines};
    for (; reader_left(&code); address += piece.size, read_bytes(&code, piece.size)) {
        struct reader rest = code;
        read_piece(&piece, read_part(&rest, MIN(reader_left(&code), PIECE_MAX)));
        if (mark_prologues_and_returns(&piece) <= piece.size / BYTES_PER_FRAME_MAX)
            continue;
        spread_states(&piece, code);
        add_rows(set, address, &piece);
    }
    vector_free(&piece.runs);
    vector_free(&piece.branches);
    vector_free(&piece.run_at_granule);
}

#endif
