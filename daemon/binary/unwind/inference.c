/*
 * Rules for code that has no CFI: start-up stubs, musl, arm64's vDSO, the assembly in codecs and maths libraries. At a
 * `ret` the rule is certain, and it is carried backwards along every path that leads there; then forwards, for code
 * that never returns. What neither reaches keeps no rule.
 */
#include "daemon/binary/unwind/sources.h"

#include "daemon/binary/unwind/instructions.h"

enum {
    SWEEPS_MAX = 12,
    HEADER_SIZE_MAX = 64,
    CALLEE_SAVED = 1 << 3 | 1 << 6 | 0xf << 12
};

struct step {
    struct instruction instruction;
    struct rule rule;
    u32 target;    /* the step that it jumps to, plus 1 */
    u32 callee;    /* the step that it calls, plus 1 */
    u32 return_at; /* the offset of the return from which its rule came */
    bool is_target, is_called;
    bool leads_to_return;
};

/* Which calls are taken to return. The surer paths get their rules first. */
enum trust {
    TRUST_PLAIN_CALLS,
    TRUST_FRAMED_CALLS,
    TRUST_FRAMELESS_CALLS,
};

struct inference {
    const struct row_set *set; /* empty for generated code */
    u64 address;
    u32 size;
    bool is_generated;
    enum trust trust;
    VECTOR(struct step) steps; /* with one more, for what follows the code */
};

static int compare_offset_to_step(const void *key, const void *item)
{
    return COMPARE(*(const u32 *)key, ((const struct step *)item)->instruction.offset);
}

static bool jumps(const struct step *step)
{
    return step->instruction.flow == FLOW_BRANCH || step->instruction.flow == FLOW_JUMP;
}

static bool goes_on(const struct step *step)
{
    return step->instruction.flow <= FLOW_BRANCH;
}

static struct step *step_at(const struct inference *work, u32 offset)
{
    return offset < work->size
               ? bsearch(&offset, work->steps.at, work->steps.count, sizeof(struct step), compare_offset_to_step)
               : NULL;
}

/*
 * A JIT puts a header of data before each function, and that may decode as an instruction which swallows the function's
 * first bytes. Such a function is aligned, and follows zeros.
 */
static bool swallows_entry(const u8 *start, const u8 *end)
{
    enum {
        ENTRY_ALIGNMENT = 32
    };
    const u8 *entry = start + (ENTRY_ALIGNMENT - (uintptr_t)start % ENTRY_ALIGNMENT);
    return entry < end && !entry[-1] && !entry[-2] && entry[0];
}

static void decode(struct inference *work, struct reader code)
{
    u32 header_end = 0; /* Code hardly ever starts an instruction with a zero. */
    while (reader_left(&code)) {
        u32 offset = work->size - (u32)reader_left(&code);
        const u8 *start = code.at;
        struct step step = {.instruction = instruction_decode(&code)};
        if (!*start)
            header_end = offset + HEADER_SIZE_MAX;
        if (work->is_generated && offset < header_end && swallows_entry(start, code.at)) {
            step.instruction = (struct instruction){.flow = FLOW_STOPS};
            code.at = start + 1;
        }
        step.instruction.offset = offset;
        vector_push(&work->steps, step);
    }
    vector_push(&work->steps, {.instruction = {.offset = work->size, .flow = FLOW_STOPS}});
    /* The code may run on into code that has rules. */
    struct step *after = vector_last(&work->steps);
    if (after > work->steps.at &&
        (after[-1].instruction.flow == FLOW_NEXT || after[-1].instruction.flow == FLOW_BRANCH))
        after->rule = *row_set_find(work->set, work->address + work->size);
    vector_each (step, &work->steps) {
        const struct instruction *instruction = &step->instruction;
        bool calls = instruction->flow == FLOW_CALL && instruction->number;
        struct step *target =
            jumps(step) || calls ? step_at(work, instruction->offset + (u32)instruction->number) : NULL;
        if (target && calls) {
            step->callee = (u32)(target - work->steps.at) + 1;
            target->is_called = true;
        } else if (target) {
            step->target = (u32)(target - work->steps.at) + 1;
            target->is_target = true;
        }
    }
}

static bool can_carry(const struct rule *rule)
{
    return rule->kind >= RULE_DIRECT && rule->kind <= RULE_INDIRECT && rule->index == NO_REGISTER &&
           (rule->ra == rule_at_entry().ra || (rule->ra & 3) == SAVED_AT_CFA) && (rule->fp & 3) != SAVED_AT_FP &&
           (rule->extra & 3) != SAVED_AT_FP;
}

static const struct rule *rule_at_target(const struct inference *work, const struct step *step)
{
    if (step->target)
        return &work->steps.at[step->target - 1].rule;
    return row_set_find(work->set, work->address + step->instruction.offset + (u64)(s64)step->instruction.number);
}

static bool is_frameless(const struct rule *rule)
{
    return rule->kind == RULE_DIRECT && rule->base == REG_SP && rule->offset == rule_at_entry().offset;
}

/* Compilers make a frame before they call, but assembly calls its own helpers without one. */
static bool calls_helper(const struct inference *work, const struct step *call)
{
    return call->callee && work->steps.at[call->callee - 1].leads_to_return && !call[1].is_called &&
           call[1].instruction.flow != FLOW_PADDING;
}

/* After a call that never returns comes another function, or a block that is reached in some other way. */
static bool returns_to_next(const struct inference *work, const struct step *call)
{
    if (is_frameless(&call[1].rule))
        return (call[1].instruction.flow == FLOW_LEAVES && !call[1].is_target) ||
               (work->trust == TRUST_FRAMELESS_CALLS && calls_helper(work, call));
    return work->trust != TRUST_PLAIN_CALLS || (!call[1].is_target && call[1].instruction.flow != FLOW_PADDING);
}

/* A PLT's header pushes one word of the GOT and jumps through the next. The resolver takes two words off the stack. */
static struct rule rule_on_leaving(const struct inference *work, const struct step *step)
{
    enum {
        GOT_ACCESS_SIZE = 6
    };
    struct rule rule = rule_at_entry();
    if (step == work->steps.at || step[-1].instruction.effect != EFFECT_PUSH)
        return rule;
    u32 offset = step->instruction.offset;
    bool is_plt_header = offset - step[-1].instruction.offset == GOT_ACCESS_SIZE &&
                         step[1].instruction.offset - offset >= GOT_ACCESS_SIZE;
    rule.offset += 16;
    return is_plt_header ? rule : (struct rule){0};
}

static struct rule rule_from_successors(const struct inference *work, struct step *step)
{
    const struct instruction *instruction = &step->instruction;
    step->return_at = instruction->offset;
    if (instruction->flow == FLOW_LEAVES)
        return rule_on_leaving(work, step);
    const struct rule *target = jumps(step) ? rule_at_target(work, step) : NULL;
    if (target && can_carry(target)) {
        step->return_at = step->target ? work->steps.at[step->target - 1].return_at : 0;
        return rule_before(instruction, *target);
    }
    step->return_at = step[1].return_at;
    if (!goes_on(step) || !can_carry(&step[1].rule))
        return (struct rule){0};
    if (instruction->flow == FLOW_CALL && !returns_to_next(work, step))
        return (struct rule){0};
    struct rule rule = rule_before(instruction, step[1].rule);
    /* glibc's clone, where the child branches to a thread's first frame. */
    if (target && target->kind == RULE_ROOT && rule.kind == RULE_DIRECT)
        rule.kind = RULE_AFTER_CLONE;
    return rule;
}

static bool sweep_backwards(struct inference *work)
{
    bool changed = false;
    for (struct step *step = vector_last(&work->steps); step-- > work->steps.at;) {
        if (step->rule.kind != RULE_NONE)
            continue;
        step->rule = rule_from_successors(work, step);
        /* The branch for errors comes first, and the child does not take it. */
        if (step->rule.kind == RULE_DIRECT && goes_on(step) && step[1].rule.kind == RULE_AFTER_CLONE)
            step->rule.kind = RULE_AFTER_CLONE;
        step->leads_to_return = step->rule.kind != RULE_NONE;
        changed |= step->leads_to_return;
    }
    return changed;
}

static bool saves_register(const struct step *step)
{
    const struct instruction *instruction = &step->instruction;
    return instruction->effect == EFFECT_PUSH && instruction->reg < REG_COUNT && CALLEE_SAVED >> instruction->reg & 1;
}

static bool opens_frame(const struct step *step)
{
    if (step->instruction.effect == EFFECT_LANDING_PAD)
        step++;
    const struct instruction *instruction = &step->instruction;
    return saves_register(step) || (instruction->effect == EFFECT_ASSIGN && instruction->reg == REG_SP &&
                                    instruction->base == REG_SP && instruction->number < 0);
}

/* Code that nothing falls or jumps into, and that starts by making a frame, is a function. */
static void mark_entries(struct inference *work)
{
    bool is_cut_off = true;
    vector_each (step, &work->steps) {
        is_cut_off &= !step->is_target;
        if (is_cut_off && step->rule.kind == RULE_NONE && opens_frame(step))
            step->rule = rule_at_entry();
        is_cut_off = !goes_on(step) || (is_cut_off && step->instruction.flow == FLOW_PADDING);
    }
}

static bool carry_to(struct step *step, struct rule rule, u32 return_at)
{
    if (step->rule.kind != RULE_NONE || rule.kind == RULE_NONE)
        return false;
    step->rule = rule;
    step->return_at = return_at;
    return true;
}

static bool call_seems_to_return(const struct step *call)
{
    return call->rule.base == REG_SP && call->rule.offset % 16 == 0 && call[1].instruction.flow != FLOW_PADDING &&
           !opens_frame(&call[1]);
}

static bool sweep_forwards(struct inference *work)
{
    bool changed = false;
    vector_each (step, &work->steps) {
        if (step->rule.kind != RULE_DIRECT)
            continue;
        struct rule after = rule_after(&step->instruction, step->rule);
        if (step->target)
            changed |= carry_to(&work->steps.at[step->target - 1], after, step->return_at);
        if (goes_on(step) && (step->instruction.flow != FLOW_CALL || call_seems_to_return(step)))
            changed |= carry_to(step + 1, after, step->return_at);
    }
    return changed;
}

static void spread(struct inference *work, enum trust trust)
{
    work->trust = trust;
    for (int sweep = 0; sweep < SWEEPS_MAX && sweep_backwards(work); sweep++)
        ;
    for (int sweep = 0; sweep < SWEEPS_MAX && sweep_forwards(work); sweep++)
        ;
}

/* With the instruction before, since a caller is looked up one byte early. */
static void mark_signal_return(struct inference *work, struct reader code)
{
    const uint8_t *found = memmem(code.at, work->size, SIGNAL_RETURN_CODE, sizeof(SIGNAL_RETURN_CODE) - 1);
    struct step *step = found ? step_at(work, (u32)(found - code.at)) : NULL;
    if (!step)
        return;
    step[0].rule = step[1].rule = (struct rule){.kind = RULE_SIGNAL};
    if (step > work->steps.at)
        step[-1].rule = step->rule;
}

/*
 * Boost.Context starts a fiber with `push %rbp; jmp *%rbx`, and what it pushes is the address of the code that follows,
 * which exits. So the fiber's first function seems to have been called by that jump.
 */
static void mark_boost_trampoline(struct inference *work, struct reader code)
{
#ifdef ARCH_ARM64
    (void)work, (void)code;
#else
    static const char *const forms[] = {"\x55\xff\xe3\x48\x31\xff\xe8", "\x55\xff\xe3\xf3\x0f\x1e\xfa\x48\x31\xff\xe8"};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const uint8_t *found = memmem(code.at, work->size, forms[i], strlen(forms[i]));
        struct step *step = found ? step_at(work, (u32)(found - code.at)) : NULL;
        if (step)
            step[0].rule = step[1].rule = (struct rule){.kind = RULE_ROOT};
    }
#endif
}

void add_inferred_rows(struct row_set *set, u64 address, struct reader code)
{
    struct inference work = {.set = set, .address = address, .size = (u32)reader_left(&code)};
    decode(&work, code);
    spread(&work, TRUST_PLAIN_CALLS);
    spread(&work, TRUST_FRAMED_CALLS);
    mark_entries(&work);
    spread(&work, TRUST_FRAMED_CALLS);
    spread(&work, TRUST_FRAMELESS_CALLS);
    mark_signal_return(&work, code);
    mark_boost_trampoline(&work, code);
    bool has_begun = false;
    for (const struct step *step = work.steps.at; step < vector_last(&work.steps); step++) {
        if (!has_begun && step->rule.kind != RULE_NONE)
            has_begun = row_set_begin(set, address + step->instruction.offset, address + work.size);
        if (has_begun)
            row_set_add(set, address + step->instruction.offset, &step->rule);
    }
    vector_free(&work.steps);
}

/* A jump through memory need not be a tail call here, and a function may take its arguments off the stack. */
static void keep_only_returns(struct inference *work, struct reader code)
{
    enum {
        RET = 0xc3,
        RET_AND_POP = 0xc2
    };
    for (struct step *step = work->steps.at; step < vector_last(&work->steps); step++) {
        struct instruction *instruction = &step->instruction;
        u8 opcode = code.at[instruction->offset];
        if (opcode == RET || (opcode == RET_AND_POP && step[1].instruction.offset - instruction->offset == 3))
            instruction->flow = FLOW_LEAVES;
        else if (instruction->flow == FLOW_LEAVES)
            instruction->flow = FLOW_STOPS;
    }
}

void prove_generated_rules(struct reader code, void (*visit)(void *context, const struct proof *), void *context)
{
    scoped(row_set) struct row_set none = row_set_new(NULL);
    struct inference work = {.set = &none, .size = (u32)reader_left(&code), .is_generated = true};
    decode(&work, code);
    keep_only_returns(&work, code);
    spread(&work, TRUST_PLAIN_CALLS);
    spread(&work, TRUST_FRAMED_CALLS);
    spread(&work, TRUST_FRAMELESS_CALLS);
    for (const struct step *step = work.steps.at; step < vector_last(&work.steps); step++) {
        const struct instruction *instruction = &step->instruction;
        if (step->rule.kind != RULE_NONE)
            visit(context,
                  &(struct proof){step->rule, instruction->offset, step[1].instruction.offset - instruction->offset,
                                  step->return_at, instruction->flow == FLOW_CALL});
    }
    vector_free(&work.steps);
}
