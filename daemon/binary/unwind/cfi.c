/* Runs the call frame instructions of DWARF 5, section 6.4.2, for the three registers that an unwind step restores. */
#include "daemon/binary/unwind/sources.h"

#include <dwarf.h>

#include "daemon/binary/elf/frame_entries.h"

enum {
    REMEMBERED_MAX = 64,
    CIE_INSTRUCTIONS_MAX = 256,
    SAVED_OFFSET_MAX = 1 << 28,
    PLT_ENTRY_SIZE = 16,
};

struct cfi_state {
    struct rule rule;
    s32 sp; /* where the caller's stack pointer is, if it is not the CFA */
    bool ra_is_undefined;
    u8 plt_push_end; /* in lazy-binding stubs: from this byte of each, the stack holds one word more */
};

struct machine {
    struct row_set *set;
    const struct fde *fde;
    u64 address;
    struct cfi_state state, initial;
    struct cfi_state remembered[REMEMBERED_MAX];
    unsigned remembered_count;
};

static s32 *saved_place(const struct machine *m, struct cfi_state *state, uint64_t number)
{
    if (number == m->fde->cie->return_register)
        return &state->rule.ra;
    if (number == REG_SP)
        return &state->sp;
    return number == REG_FP ? &state->rule.fp : number == REG_EXTRA ? &state->rule.extra : NULL;
}

static void set_saved(struct machine *m, uint64_t number, enum saved_in where, int64_t value)
{
    s32 *place = saved_place(m, &m->state, number);
    if (place)
        *place = value > -SAVED_OFFSET_MAX && value < SAVED_OFFSET_MAX ? SAVED(where, value) : SAVED_NOWHERE;
    if (place == &m->state.rule.ra)
        m->state.ra_is_undefined = false;
}

static void restore_saved(struct machine *m, uint64_t number)
{
    s32 *place = saved_place(m, &m->state, number);
    if (place)
        *place = *saved_place(m, &m->initial, number);
    if (place == &m->state.rule.ra)
        m->state.ra_is_undefined = m->initial.ra_is_undefined;
}

static void set_cfa(struct cfi_state *state, uint64_t base, int64_t offset)
{
    struct rule *rule = &state->rule;
    rule->kind = base < REG_COUNT && offset == (s32)offset ? RULE_DIRECT : RULE_NONE;
    rule->base = base < REG_COUNT ? (u8)base : NO_REGISTER;
    rule->offset = (s32)offset;
    rule->index = NO_REGISTER;
    rule->addend = 0;
    state->plt_push_end = 0;
}

static bool skip_if(struct reader *in, const uint8_t *bytes, size_t size)
{
    return reader_left(in) >= size && !memcmp(in->at, bytes, size) && read_bytes(in, size);
}

#define SKIP_IF(in, ...) skip_if(in, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static bool read_register_plus(struct reader *in, uint64_t *number, int64_t *offset)
{
    if (!reader_left(in) || *in->at < DW_OP_breg0 || *in->at > DW_OP_breg31)
        return false;
    *number = read_u8(in) - DW_OP_breg0;
    *offset = read_sleb(in);
    return true;
}

/* The forms that linkers, compilers that realign the stack, and OpenSSL's assembly write. */
static bool read_cfa_expression(struct cfi_state *state, struct reader in)
{
    uint64_t base = 0, index = NO_REGISTER;
    int64_t offset = 0, index_offset = 0;
    if (!read_register_plus(&in, &base, &offset))
        return false;
    set_cfa(state, base, offset);
    if (SKIP_IF(&in, DW_OP_breg0 + REG_RA, 0, DW_OP_lit15, DW_OP_and)) {
        state->plt_push_end = (u8)(read_u8(&in) - DW_OP_lit0);
        return SKIP_IF(&in, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus) && !reader_left(&in);
    }
    if (read_register_plus(&in, &index, &index_offset) &&
        (index_offset || !SKIP_IF(&in, DW_OP_lit8, DW_OP_mul, DW_OP_plus)))
        return false;
    if (!SKIP_IF(&in, DW_OP_deref))
        return index == NO_REGISTER && !reader_left(&in);
    uint64_t addend = SKIP_IF(&in, DW_OP_plus_uconst) ? read_uleb(&in) : 0;
    if (state->rule.kind == RULE_NONE || addend > UINT8_MAX || reader_left(&in) || in.overrun)
        return false;
    state->rule.kind = RULE_INDIRECT;
    state->rule.index = (u8)index;
    state->rule.addend = (u8)addend;
    return true;
}

static void read_saved_expression(struct machine *m, struct reader *in)
{
    uint64_t number = read_uleb(in), base = 0;
    struct reader expression = read_part(in, read_uleb(in));
    int64_t offset = 0;
    bool is_at_fp = read_register_plus(&expression, &base, &offset) && base == REG_FP && !reader_left(&expression);
    set_saved(m, number, is_at_fp ? SAVED_AT_FP : SAVED_NOWHERE, is_at_fp ? offset : 0);
}

static void add_plt_rows(struct machine *m, u64 until)
{
    struct rule pushed = m->state.rule;
    pushed.offset = (s32)((u32)pushed.offset + 8);
    for (u64 address = m->address; address < until; address++)
        row_set_add(m->set, address, address % PLT_ENTRY_SIZE >= m->state.plt_push_end ? &pushed : &m->state.rule);
}

/* glibc's lazy binding on arm64 leaves the PLT's two words out of its frame, and so puts the link register above it. */
static struct rule with_plt_words(struct rule rule)
{
#ifdef ARCH_ARM64
    struct rule entry = rule_at_entry();
    if (rule.kind == RULE_DIRECT && rule.ra == SAVED(SAVED_AT_CFA, 8) && rule.fp == entry.fp &&
        rule.extra == entry.extra) {
        rule.offset = (s32)((u32)rule.offset + 16);
        rule.ra = SAVED(SAVED_AT_CFA, -8);
    }
#endif
    return rule;
}

/* glibc's longjmp makes the jmp_buf its CFA, and has the stack pointer that it will restore in a register. */
static struct rule with_sp_in_register(struct rule rule, s32 sp)
{
    s32 number = sp >> 2;
    if ((sp & 3) != SAVED_IN_REGISTER || number < 0 || number >= REG_COUNT || number == REG_SP)
        return rule;
    struct rule moved = {RULE_DIRECT, (u8)number, NO_REGISTER, 0, 0, rule.ra, rule.fp, rule.extra};
    s32 *places[] = {&moved.ra, &moved.fp, &moved.extra};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if ((*places[i] & 3) == SAVED_AT_CFA)
            *places[i] = SAVED_NOWHERE;
    return moved.ra == SAVED_NOWHERE ? rule : moved;
}

/*
 * No call leaves its return address beyond its caller's red zone. .NET's handler of SIGSEGV builds such a frame, with
 * the address of the instruction that faulted, to throw from there.
 */
static struct rule with_injection_marked(struct rule rule)
{
#ifndef ARCH_ARM64
    enum {
        RED_ZONE = 128
    };
    if (rule.kind == RULE_DIRECT &&
        (rule.ra == SAVED(SAVED_AT_CFA, -RED_ZONE - 8) || rule.ra == SAVED(SAVED_AT_CFA, -RED_ZONE - 16)))
        rule.kind = RULE_INJECTED;
#endif
    return rule;
}

/* Whether none of the three adjustments applies, as in nearly every row of x86-64. Copying each rule is slow. */
static bool is_plain(const struct cfi_state *state)
{
    return state->rule.ra == SAVED(SAVED_AT_CFA, -8) && state->sp == SAVED_NOWHERE;
}

static void add_adjusted_row(struct machine *m)
{
    struct rule rule = with_sp_in_register(with_injection_marked(with_plt_words(m->state.rule)), m->state.sp);
    row_set_add(m->set, m->address, &rule);
}

/* Closes the row that holds up to the new address. */
static void advance(struct machine *m, uint64_t distance)
{
    u64 until = distance < m->fde->end - m->address ? m->address + distance : m->fde->end;
    if (m->state.ra_is_undefined)
        row_set_add(m->set, m->address, &(struct rule){.kind = RULE_ROOT});
    else if (m->state.plt_push_end && m->state.rule.kind == RULE_DIRECT)
        add_plt_rows(m, until);
    else if (is_plain(&m->state))
        row_set_add(m->set, m->address, &m->state.rule);
    else
        add_adjusted_row(m);
    m->address = until;
}

static int64_t factored(const struct machine *m, uint64_t value)
{
    return (int64_t)(value * (uint64_t)m->fde->cie->data_alignment);
}

static bool run_cfa_instruction(struct machine *m, uint8_t opcode, struct reader *in)
{
    struct cfi_state *state = &m->state;
    uint64_t base = state->rule.base;
    int64_t offset = state->rule.offset;
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_register)
        base = read_uleb(in);
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
        offset = (int64_t)read_uleb(in);
    if (opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf)
        offset = factored(m, (uint64_t)read_sleb(in));
    /* Only a whole definition may follow an expression. */
    bool is_whole = opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf;
    set_cfa(state, is_whole || state->rule.kind == RULE_DIRECT ? base : NO_REGISTER, offset);
    return true;
}

static bool run_register_instruction(struct machine *m, uint8_t opcode, struct reader *in)
{
    uint64_t number = read_uleb(in);
    switch (opcode) {
    case DW_CFA_offset_extended:
        set_saved(m, number, SAVED_AT_CFA, factored(m, read_uleb(in)));
        return true;
    case DW_CFA_offset_extended_sf:
        set_saved(m, number, SAVED_AT_CFA, factored(m, (uint64_t)read_sleb(in)));
        return true;
    case DW_CFA_GNU_negative_offset_extended:
        set_saved(m, number, SAVED_AT_CFA, factored(m, -read_uleb(in)));
        return true;
    case DW_CFA_restore_extended:
        restore_saved(m, number);
        return true;
    case DW_CFA_undefined:
        set_saved(m, number, SAVED_NOWHERE, 0);
        m->state.ra_is_undefined |= number == m->fde->cie->return_register;
        return true;
    case DW_CFA_same_value:
        set_saved(m, number, SAVED_IN_REGISTER, (int64_t)number);
        return true;
    case DW_CFA_register:
        set_saved(m, number, SAVED_IN_REGISTER, (int64_t)read_uleb(in));
        return true;
    case DW_CFA_val_expression:
        read_bytes(in, read_uleb(in));
        set_saved(m, number, SAVED_NOWHERE, 0);
        return true;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        read_uleb(in);
        set_saved(m, number, SAVED_NOWHERE, 0);
        return true;
    default:
        return false;
    }
}

static bool run_long_instruction(struct machine *m, uint8_t opcode, struct reader *in)
{
    switch (opcode) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: /* signatures are masked off every return address */
        return true;
    case DW_CFA_GNU_args_size:
        read_uleb(in);
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        advance(m, read_unsigned(in, 1U << (opcode - DW_CFA_advance_loc1)) * m->fde->cie->code_alignment);
        return true;
    case DW_CFA_remember_state:
        if (m->remembered_count == REMEMBERED_MAX)
            return false;
        m->remembered[m->remembered_count++] = m->state;
        return true;
    case DW_CFA_restore_state:
        if (!m->remembered_count)
            return false;
        m->state = m->remembered[--m->remembered_count];
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        return run_cfa_instruction(m, opcode, in);
    case DW_CFA_def_cfa_expression:
        if (!read_cfa_expression(&m->state, read_part(in, read_uleb(in))))
            set_cfa(&m->state, NO_REGISTER, 0);
        return true;
    case DW_CFA_expression:
        read_saved_expression(m, in);
        return true;
    default:
        return run_register_instruction(m, opcode, in);
    }
}

/* False at an instruction that is malformed or unknown. */
static bool run(struct machine *m, struct reader in)
{
    while (reader_left(&in)) {
        uint8_t opcode = read_u8(&in), operand = opcode & 0x3f;
        if ((opcode & 0xc0) == DW_CFA_advance_loc)
            advance(m, operand * m->fde->cie->code_alignment);
        else if ((opcode & 0xc0) == DW_CFA_offset)
            set_saved(m, operand, SAVED_AT_CFA, factored(m, read_uleb(&in)));
        else if ((opcode & 0xc0) == DW_CFA_restore)
            restore_saved(m, operand);
        else if (opcode == DW_CFA_def_cfa_offset && m->state.rule.kind == RULE_DIRECT && !m->state.plt_push_end &&
                 reader_left(&in) && *in.at < 0x80) /* over half of the rest, at each push and pop */
            m->state.rule.offset = read_u8(&in);
        else if (!run_long_instruction(m, opcode, &in))
            return false;
    }
    return !in.overrun;
}

/* makecontext's trampoline in glibc claims a caller that it does not have. Its first move gives it away. */
static bool is_fiber_entry(const struct elf_file *file, const struct fde *fde)
{
    if (file->header.e_machine != EM_X86_64 || !is_cheap_to_read(file))
        return false;
    struct reader code = elf_file_bytes_at(file, fde->start);
    SKIP_IF(&code, 0xf3, 0x0f, 0x1e, 0xfa);  /* endbr64 */
    return SKIP_IF(&code, 0x48, 0x89, 0xdc); /* mov %rbx, %rsp */
}

static void add_fde(void *context, const struct fde *fde)
{
    struct machine *m = context;
    bool is_fiber = is_fiber_entry(m->set->file, fde);
    if (reader_left(&fde->cie->instructions) > CIE_INSTRUCTIONS_MAX ||
        !row_set_begin(m->set, fde->start - is_fiber, fde->end))
        return;
    if (is_fiber || fde->cie->is_signal_frame) {
        row_set_add(m->set, fde->start - is_fiber, &(struct rule){.kind = is_fiber ? RULE_FIBER_ROOT : RULE_SIGNAL});
        return;
    }
    m->fde = fde;
    m->address = fde->start;
    m->remembered_count = 0;
    m->state = (struct cfi_state){.rule = rule_at_entry()};
    m->state.rule.ra = fde->cie->return_register < REG_COUNT ? SAVED(SAVED_IN_REGISTER, fde->cie->return_register) : 0;
    set_cfa(&m->state, NO_REGISTER, 0);
    m->initial = m->state;
    bool understood = run(m, fde->cie->instructions);
    m->initial = m->state;
    if (!understood || !run(m, fde->instructions))
        m->state = (struct cfi_state){0};
    advance(m, UINT64_MAX);
}

void add_cfi_rows(struct row_set *set)
{
    struct machine machine = {.set = set};
    frame_entries_visit(set->file, add_fde, &machine);
}
