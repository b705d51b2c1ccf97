/*
 * The HotSpot JVM's frames, on x86-64. The JVM keeps all its generated code in `blobs`. These lie in a few code heaps,
 * and each heap has a map that leads from an address to its blob. A compiled method has a frame of a fixed size, and
 * the interpreter keeps a frame pointer.
 */
#pragma once

#include "bpf/core/abi.h"

enum {
    HOTSPOT_HEAPS_MAX = 3
};

/* Offsets are named after the JVM's own fields. Those of a blob count from the heap's block that holds it. */
struct hotspot_layout {
    struct {
        u64 start, size, segment_map;
    } heaps[HOTSPOT_HEAPS_MAX];
    u64 interpreter, interpreter_size, call_stub_return;
    u64 collections; /* the address of the count of garbage collections */
    u16 segment_bits;
    u16 has_side_data; /* a compiled method's tables lie outside it, and its own addresses are offsets */
    u16 excluded;      /* what packed numbers add to each byte */
    u16 block_used, block_size, block_read, nmethod_size;
    u16 blob_name, blob_size, blob_header_size, blob_frame_size, blob_frame_complete, blob_code;
    u16 method, compile_id, deopt_handler, deopt_mh_handler, orig_pc, scopes_pcs, scopes_pcs_end, scopes_data, metadata;
    u16 immutable_data, mutable_data;
    u16 const_method, constants, const_words, const_flags, code_size, name_index, signature_index, const_size;
    u16 pool_holder, source_file_index, pool_size, klass_name, symbol_length, symbol_body;
};

/* A frame's position is 1 + the index of its bytecode, or 0. A note's `number` is the layout's `excluded`. */
enum hotspot_form {
    JAVA_METHOD,
    JAVA_STUB
};

enum hotspot_part {
    JAVA_NAME,
    JAVA_CLASS,
    JAVA_SIGNATURE,
    JAVA_FILE,
    JAVA_LINES
};

#if !defined(ONLY_LAYOUT) && defined(ARCH_ARM64)
#define hotspot_step(scratch) STACK_NEEDS_RUNTIME
#elif !defined(ONLY_LAYOUT)
#include "bpf/core/runtime_kit.h"

struct hotspot_walk {
    /* The blob at hand. */
    u64 blob, blob_end, name, code, frame_size, frame_complete;
    u64 method, compile_id, deopt_handler, deopt_mh_handler, orig_pc, pcs, pcs_end, scopes, metadata;
    /* The method at hand. */
    u64 frame, bytecodes, bytecodes_size;
    /* A compiled method's place, as it is read. */
    u64 scope, cursor, number, chain_length;
    u64 chain[CHAIN_MAX];
};
_Static_assert(sizeof(struct hotspot_walk) <= 8UL * WALKER_WORDS &&
                   sizeof(struct hotspot_layout) <= RUNTIME_LAYOUT_SIZE,
               "they fit");

#define HOTSPOT_LOCALS(scratch)                                                                                        \
    const struct hotspot_layout *layout __attribute__((unused)) = (const void *)walk_of(scratch)->runtime.layout;      \
    struct hotspot_walk *vm __attribute__((unused)) = (void *)walk_of(scratch)->own;                                   \
    struct frame_state *state __attribute__((unused)) = &unwinder_of(scratch)->state

enum {
    REG_BYTECODE = 13, /* on the way into a method, the caller's stack pointer; on the way out, the return address */
    /* In an interpreted frame, from its frame pointer. */
    SLOT_CALLER_SP = -8,
    SLOT_LAST_SP = -16,
    SLOT_METHOD = -24,
    SLOT_BYTECODE = -64,
    INTERPRETED_FRAME_SIZE = 72,
    NEAR_ON_STACK = 4096,
};

/* ---- Blobs ---- */

/* 1 + the number of the heap that holds an address, or 0. */
SUBPROGRAM int find_code_heap(struct unwind_scratch *scratch, u64 address)
{
    if (!scratch)
        return 0;
    HOTSPOT_LOCALS(scratch);
    UNROLLED
    for (int i = 0; i < HOTSPOT_HEAPS_MAX; i++)
        if (address - layout->heaps[i].start < layout->heaps[i].size)
            return 1 + i;
    return 0;
}

/* A segment's byte in the map says how far to go back, towards the 0 at its block's start. */
static long follow_segment_map(u32 step __attribute__((unused)), struct loop_context *loop)
{
    enum {
        FREE_SEGMENT = 0xff
    };
    u8 distance = fetch(loop->scratch, loop->value, 1) ? (u8)fetched(loop->scratch, 0) : FREE_SEGMENT;
    loop->value = distance == FREE_SEGMENT ? 0 : loop->value - distance;
    return !distance || !loop->value;
}

INLINE void read_nmethod(struct unwind_scratch *scratch)
{
    HOTSPOT_LOCALS(scratch);
    vm->method = fetched(scratch, layout->method);
    vm->compile_id = (u32)fetched(scratch, layout->compile_id);
    vm->orig_pc = (u32)fetched(scratch, layout->orig_pc);
    vm->deopt_handler = fetched(scratch, layout->deopt_handler);
    vm->deopt_mh_handler = fetched(scratch, layout->deopt_mh_handler);
    vm->scopes = fetched(scratch, layout->scopes_data);
    u64 tables = vm->blob, metadata = vm->blob;
    if (layout->has_side_data) {
        tables = fetched(scratch, layout->immutable_data);
        metadata = fetched(scratch, layout->mutable_data);
        vm->deopt_handler = vm->blob + (u32)vm->deopt_handler;
        vm->deopt_mh_handler = vm->blob + (u32)vm->deopt_mh_handler;
        vm->scopes = tables + (u32)vm->scopes;
    }
    vm->pcs = tables + (u32)fetched(scratch, layout->scopes_pcs);
    vm->pcs_end = tables + (u32)fetched(scratch, layout->scopes_pcs_end);
    vm->metadata = metadata + (u32)fetched(scratch, layout->metadata);
}

/* Finds the blob that holds an address. The blob's `method` is 0 if it is a stub. */
SUBPROGRAM int find_blob(struct unwind_scratch *scratch, u64 address)
{
    enum {
        HOPS_MAX = 1024
    };
    u64 heap = (u64)find_code_heap(scratch, address) - 1;
    OPAQUE(heap);
    if (!scratch || heap >= HOTSPOT_HEAPS_MAX)
        return 0;
    HOTSPOT_LOCALS(scratch);
    u64 start = layout->heaps[heap].start, map = layout->heaps[heap].segment_map, bits = layout->segment_bits % 32;
    struct loop_context loop = {scratch, map + ((address - start) >> bits)};
    bpf_loop(HOPS_MAX, follow_segment_map, &loop, 0);
    u64 block = start + ((loop.value - map) << bits);
    if (!loop.value || !fetch(scratch, block, layout->block_read) || !(u8)fetched(scratch, layout->block_used))
        return 0;
    vm->blob = block + layout->block_size;
    vm->blob_end = vm->blob + (u32)fetched(scratch, layout->blob_size);
    vm->name = fetched(scratch, layout->blob_name);
    vm->code = fetched(scratch, layout->blob_code);
    vm->code = layout->has_side_data ? vm->blob + (u32)vm->code : vm->code;
    vm->frame_size = 8 * (u64)(u32)fetched(scratch, layout->blob_frame_size);
    vm->frame_complete = vm->code + (u16)fetched(scratch, layout->blob_frame_complete);
    vm->method = 0;
    if ((u16)fetched(scratch, layout->blob_header_size) == layout->nmethod_size)
        read_nmethod(scratch);
    return address >= vm->code && address < vm->blob_end;
}

/* ---- Names ---- */

INLINE void add_symbol(struct unwind_scratch *scratch, u64 part, u64 symbol)
{
    HOTSPOT_LOCALS(scratch);
    add_part(scratch, part, symbol + layout->symbol_body,
             fetch(scratch, symbol + layout->symbol_length, 2) ? (u16)fetched(scratch, 0) : 0);
}

/*
 * Identifies a symbol by the random number that follows its reference count. Addresses would not do, since all those of
 * an unloaded method are used again.
 */
INLINE u64 symbol_identity(struct unwind_scratch *scratch, u64 symbol)
{
    return mix(symbol, fetch_word(scratch, symbol) >> 16);
}

/* Sets the walk's `frame` and `bytecodes`. */
SUBPROGRAM int identify_method(struct unwind_scratch *scratch, u64 method)
{
    enum {
        HAS_LINE_TABLE = 1
    };
    if (!scratch)
        return 0;
    HOTSPOT_LOCALS(scratch);
    u64 constant = fetch_word(scratch, method + layout->const_method);
    if (!fetch(scratch, constant, layout->const_size))
        return 0;
    u64 pool = fetched(scratch, layout->constants), symbols = pool + layout->pool_size;
    u64 name = (u16)fetched(scratch, layout->name_index), signature = (u16)fetched(scratch, layout->signature_index);
    vm->bytecodes = constant + layout->const_size;
    vm->bytecodes_size = (u16)fetched(scratch, layout->code_size);
    u64 lines = vm->bytecodes + vm->bytecodes_size;
    u64 lines_size = fetched(scratch, layout->const_flags) & HAS_LINE_TABLE
                         ? constant + 8UL * (u32)fetched(scratch, layout->const_words) - lines
                         : 0;
    if (!fetch(scratch, pool, layout->pool_size))
        return 0;
    u64 file = (u16)fetched(scratch, layout->source_file_index);
    u64 holder = fetch_word(scratch, fetched(scratch, layout->pool_holder) + layout->klass_name);
    name = fetch_word(scratch, symbols + 8 * name);
    if (!holder || !name)
        return 0;
    vm->frame =
        code_frame(mix(mix(mix(lines, lines_size), symbol_identity(scratch, holder)), symbol_identity(scratch, name)));
    if (!needs_note(scratch, vm->frame))
        return 1;
    start_note(scratch, vm->frame, JAVA_METHOD);
    note_of(scratch)->head.number = layout->excluded;
    add_symbol(scratch, JAVA_NAME, name);
    add_symbol(scratch, JAVA_CLASS, holder);
    add_symbol(scratch, JAVA_SIGNATURE, fetch_word(scratch, symbols + 8 * signature));
    add_symbol(scratch, JAVA_FILE, file ? fetch_word(scratch, symbols + 8 * file) : 0);
    add_part(scratch, JAVA_LINES, lines, lines_size);
    send_note(scratch);
    return 1;
}

/* Sets the walk's `number` from the packed bytes that have been fetched. */
SUBPROGRAM int read_packed_number(struct unwind_scratch *scratch)
{
    enum {
        BYTES_MAX = 5,
        GOES_ON = 192
    };
    if (!scratch)
        return 0;
    HOTSPOT_LOCALS(scratch);
    u64 bytes = fetched(scratch, vm->cursor);
    vm->number = 0;
    UNROLLED
    for (int i = 0; i < BYTES_MAX; i++, bytes >>= 8) {
        vm->number += ((u64)(u8)bytes - layout->excluded) << 6 * i;
        vm->cursor++;
        if ((u8)bytes < GOES_ON)
            break;
    }
    return 0;
}

/*
 * Adds one scope, which is where its caller's scope is, its method's number and its position. False after the
 * outermost.
 */
SUBPROGRAM int add_scope(struct unwind_scratch *scratch)
{
    enum {
        SCOPE_SIZE_MAX = 15
    };
    if (!scratch)
        return 0;
    HOTSPOT_LOCALS(scratch);
    if (!vm->scope || !fetch(scratch, vm->scopes + vm->scope, SCOPE_SIZE_MAX))
        return 0;
    vm->cursor = 0;
    read_packed_number(scratch);
    vm->scope = vm->number;
    read_packed_number(scratch);
    u64 method = vm->metadata + 8 * (vm->number - 1);
    read_packed_number(scratch);
    vm->chain[vm->chain_length++ % CHAIN_MAX] =
        identify_method(scratch, fetch_word(scratch, method)) ? at_position(vm->frame, vm->number) : code_frame(0);
    return 1;
}

/* The compiler keeps a table of offsets and scopes. Each entry is for the instruction that ends there. */
static long narrow_to_scope(u32 step __attribute__((unused)), struct loop_context *loop)
{
    enum {
        ENTRY_SIZE = 16
    };
    HOTSPOT_LOCALS(loop->scratch);
    if (vm->pcs >= vm->pcs_end)
        return 1;
    u64 middle = vm->pcs + (vm->pcs_end - vm->pcs) / ENTRY_SIZE / 2 * ENTRY_SIZE,
        entry = fetch_word(loop->scratch, middle);
    if ((s32)entry > (s32)loop->value) {
        vm->pcs_end = middle;
        vm->scope = entry >> 32;
    } else {
        vm->pcs = middle + ENTRY_SIZE;
    }
    return 0;
}

INLINE u64 compiled_frame(u64 compile_id, u64 offset)
{
    return chain_frame(compile_id << 24 | (u32)offset);
}

/* Adds the frame for an address in the current compiled method. Returns an enum stack_end. */
SUBPROGRAM int add_compiled_frame(struct unwind_scratch *scratch, u64 address)
{
    enum {
        HALVINGS_MAX = 24
    };
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    u64 frame = compiled_frame(vm->compile_id, address - vm->code);
    if (!needs_note(scratch, frame))
        return add_frame(scratch, frame);
    vm->scope = vm->chain_length = 0;
    if (address >= vm->frame_complete)
        bpf_loop(HALVINGS_MAX, narrow_to_scope, &(struct loop_context){scratch, address - vm->code}, 0);
    UNROLLED
    for (int i = 1; i < CHAIN_MAX; i++)
        if (!add_scope(scratch))
            break;
    if (vm->scope || !vm->chain_length)
        vm->chain[vm->chain_length++ % CHAIN_MAX] = identify_method(scratch, vm->method) ? vm->frame : code_frame(0);
    start_note(scratch, frame, 0);
    struct code_note *note = note_of(scratch);
    __builtin_memcpy(note->bytes, vm->chain, sizeof(vm->chain));
    note->head.sizes[0] = (u16)(8 * vm->chain_length);
    note->head.record.size += note->head.sizes[0];
    send_note(scratch);
    return add_frame(scratch, frame);
}

SUBPROGRAM int add_stub_frame(struct unwind_scratch *scratch)
{
    enum {
        STUB_NAME_MAX = 64
    };
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    u64 frame = code_frame(mix(vm->blob, vm->name));
    if (needs_note(scratch, frame)) {
        start_note(scratch, frame, JAVA_STUB);
        add_part(scratch, JAVA_NAME, vm->name, STUB_NAME_MAX);
        send_note(scratch);
    }
    return add_frame(scratch, frame);
}

/* ---- Callers ---- */

/* 0 if it cannot be read. */
INLINE u64 stack_word(struct unwind_scratch *scratch, u64 address)
{
    return read_stack_word(scratch, address) ? unwinder_of(scratch)->word : 0;
}

/* Only generated code calls Java code, so any other caller shows that the step went wrong. */
SUBPROGRAM int return_to(struct unwind_scratch *scratch, u64 pc, u64 sp, u64 fp)
{
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    if (!find_code_heap(scratch, pc) || sp < state->regs[REG_SP])
        return STACK_INCOMPLETE;
    state->pc = pc;
    state->regs[REG_SP] = sp;
    state->regs[REG_FP] = fp;
    state->known = 1U << REG_SP | 1U << REG_FP;
    state->is_after_call = 1;
    return STACK_GOES_ON;
}

/* Unwinds a frame of `size` bytes, with the return address and perhaps the caller's frame pointer at its top. */
SUBPROGRAM int leave_sized_frame(struct unwind_scratch *scratch, u64 size, u32 has_fp)
{
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    u64 sp = state->regs[REG_SP] + size;
    return return_to(scratch, stack_word(scratch, sp - 8), sp,
                     has_fp ? stack_word(scratch, sp - 16) : state->regs[REG_FP]);
}

enum call_evidence {
    NO_CALL,
    SOME_CALL,
    CALL_OF_BLOB
};

/* Tells whether the instruction before an address is a call, and of what sort. */
SUBPROGRAM int find_call_before(struct unwind_scratch *scratch, u64 address)
{
    enum {
        CALL_RELATIVE = 0xe8,
        LOAD_R10 = 0xba49,
        CALL_R10 = 0xd2ff41
    };
    if (!find_code_heap(scratch, address) || !scratch || !fetch(scratch, address - 13, 13))
        return NO_CALL;
    HOTSPOT_LOCALS(scratch);
    u64 target = 0;
    if ((u16)fetched(scratch, 0) == LOAD_R10 && (fetched(scratch, 10) & 0xffffff) == CALL_R10)
        target = fetched(scratch, 2);
    else if ((u8)fetched(scratch, 8) == CALL_RELATIVE)
        target = address + (u64)(s64)(s32)fetched(scratch, 9);
    if (target >= vm->blob && target < vm->blob_end)
        return CALL_OF_BLOB;
    return target || address == layout->call_stub_return || address - layout->interpreter < layout->interpreter_size;
}

/* Whether the call went through a register or a pointer, which is how the JVM's own code calls a stub. */
INLINE int follows_indirect_call(struct unwind_scratch *scratch, u64 address)
{
    return !find_code_heap(scratch, address) && fetch(scratch, address - 6, 6) &&
           ((u16)fetched(scratch, 0) == 0x15ff || (fetched(scratch, 3) & 0xf8ff) == 0x50ff ||
            (fetched(scratch, 4) & 0x38ff) == 0x10ff);
}

/* A stub has no fixed frame where it can be interrupted, so this seeks the address that its call pushed. */
SUBPROGRAM int leave_stub(struct unwind_scratch *scratch)
{
    enum {
        PUSHES_MAX = 12
    };
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    u64 sp = state->regs[REG_SP], fp = state->regs[REG_FP];
    if (state->is_after_call && vm->frame_size - 1 < JIT_FRAME_MAX)
        return leave_sized_frame(scratch, vm->frame_size, 1);
    UNROLLED
    for (u64 size = 8; size <= 8UL * PUSHES_MAX; size += 8)
        if (find_call_before(scratch, stack_word(scratch, sp + size - 8)) > (size > 8 || state->is_after_call))
            return leave_sized_frame(scratch, size, size > 8 && fp == sp + size - 16);
    /* The barrier at a method's entry pushes this before it makes its frame. */
    u64 slot = fp + (stack_word(scratch, fp + 8) == ~0UL ? 16 : 8);
    if (fp - sp < NEAR_ON_STACK && find_call_before(scratch, stack_word(scratch, slot)) == CALL_OF_BLOB)
        return return_to(scratch, stack_word(scratch, slot), slot + 8, stack_word(scratch, fp));
    if (state->is_after_call || !follows_indirect_call(scratch, stack_word(scratch, sp)))
        return STACK_INCOMPLETE;
    struct rule with_no_frame = {RULE_DIRECT,
                                 REG_SP,
                                 NO_REGISTER,
                                 0,
                                 8,
                                 SAVED(SAVED_AT_CFA, -8),
                                 SAVED(SAVED_IN_REGISTER, REG_FP),
                                 SAVED(SAVED_IN_REGISTER, REG_EXTRA)};
    return leave_frame(scratch, &with_no_frame);
}

enum {
    LOOK_BACK = 64,
    PUSH_RBP = 0x55,
    POP_RBP = 0x5d,
    RETURN = 0xc3,
    JUMP_IF_ABOVE = 0x870f,
    MOVE_RSP_TO_RBP = 0xec8b48,
    /* Each of these has an operand of 32 bits, or of 8 with the bit SHORT_FORM. */
    SUBTRACT_FROM_RSP = 0xec8148,
    ADD_TO_RSP = 0xc48148,
    SHORT_FORM = 0x200,
};

/* What the fetched instruction that ends at an offset does to rsp, if it is that operation; else 0. */
SUBPROGRAM int stack_change(struct unwind_scratch *scratch, u64 end, u32 operation)
{
    if (!scratch)
        return 0;
    u64 with_byte = fetched(scratch, end - 4), with_word = fetched(scratch, end - 7);
    if ((with_byte & 0xffffff) == (operation | SHORT_FORM))
        return (u8)(with_byte >> 24);
    return (with_word & 0xffffff) == operation ? (int)(with_word >> 24) : 0;
}

static long seek_frame_allocation(u32 step, struct loop_context *loop)
{
    HOTSPOT_LOCALS(loop->scratch);
    loop->value = (u64)stack_change(loop->scratch, LOOK_BACK - step, SUBTRACT_FROM_RSP);
    return loop->value == vm->frame_size - 8 || loop->value == vm->frame_size - 16;
}

/*
 * An interrupted method may be in its prologue or epilogue, where its frame is not whole. The compilers emit one form
 * of each, which this recognises.
 */
SUBPROGRAM int leave_interrupted_method(struct unwind_scratch *scratch)
{
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    if (!vm->frame_size || !fetch(scratch, state->pc - LOOK_BACK, LOOK_BACK + 8))
        return leave_sized_frame(scratch, 8, 0);
    u64 next = fetched(scratch, LOOK_BACK), last = (u8)fetched(scratch, LOOK_BACK - 1);
    if (state->pc < vm->frame_complete) {
        struct loop_context loop = {scratch, 0};
        bpf_loop(LOOK_BACK - 7, seek_frame_allocation, &loop, 0);
        if (loop.value && (loop.value == vm->frame_size - 8 || loop.value == vm->frame_size - 16))
            return leave_sized_frame(scratch, vm->frame_size, loop.value == vm->frame_size - 16);
        u32 has_pushed = (last == PUSH_RBP && (next & 0xfff0ff) == (SUBTRACT_FROM_RSP & 0xfff0ff)) ||
                         (u32)fetched(scratch, LOOK_BACK - 4) == ((u32)MOVE_RSP_TO_RBP << 8 | PUSH_RBP);
        return leave_sized_frame(scratch, has_pushed ? 16 : 8, has_pushed);
    }
    if ((u8)next == POP_RBP)
        return leave_sized_frame(scratch, 16, 1);
    if ((u8)next == RETURN || ((u16)next == JUMP_IF_ABOVE && (u8)(next >> 48) == RETURN) ||
        (last == POP_RBP && stack_change(scratch, LOOK_BACK - 1, ADD_TO_RSP)))
        return leave_sized_frame(scratch, 8, 0);
    return leave_sized_frame(scratch, vm->frame_size, 1);
}

/* What is known of a return address. It takes the place of a rule in the unwinder's cache. */
struct known_return {
    u64 key;
    u32 compile_id, offset, frame_size, block_distance;
};
_Static_assert(sizeof(struct known_return) <= sizeof(struct cached_rule), "it fits");

/* Checks that a cached blob is still the same. That touches far less memory than finding it and reading its header. */
INLINE int is_still_known(struct unwind_scratch *scratch, const struct known_return *known, u64 key)
{
    HOTSPOT_LOCALS(scratch);
    u64 block = state->pc - known->block_distance;
    return known->key == key && (u32)fetch_word(scratch, block + layout->compile_id) == known->compile_id &&
           (u8)fetch_word(scratch, block + layout->block_used);
}

SUBPROGRAM int step_through_blob(struct unwind_scratch *scratch)
{
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    u64 key = chain_frame(mix(walk_of(scratch)->process + walk_of(scratch)->generation, state->pc) >> 4);
    struct known_return *known = (void *)&unwinder_of(scratch)->cache[key % (1 << RULE_CACHE_BITS)];
    if (state->is_after_call && is_still_known(scratch, known, key))
        return add_frame(scratch, compiled_frame(known->compile_id, known->offset)) == STACK_GOES_ON
                   ? leave_sized_frame(scratch, known->frame_size, 1)
                   : STACK_TRUNCATED;
    if (!find_blob(scratch, state->pc - state->is_after_call))
        return STACK_INCOMPLETE;
    if (!vm->method)
        return add_stub_frame(scratch) == STACK_GOES_ON ? leave_stub(scratch) : STACK_TRUNCATED;
    /* A frame that waits to be deoptimised has put its return address aside. */
    u64 pc = state->is_after_call && (state->pc == vm->deopt_handler || state->pc == vm->deopt_mh_handler)
                 ? stack_word(scratch, state->regs[REG_SP] + vm->orig_pc)
                 : state->pc;
    if (pc - vm->code > vm->blob_end - vm->code)
        return STACK_INCOMPLETE;
    if (add_compiled_frame(scratch, pc - state->is_after_call) != STACK_GOES_ON)
        return STACK_TRUNCATED;
    if (!state->is_after_call)
        return leave_interrupted_method(scratch);
    u64 offset = pc - 1 - vm->code;
    if (pc == state->pc && !needs_note(scratch, compiled_frame(vm->compile_id, offset)))
        *known = (struct known_return){key, (u32)vm->compile_id, (u32)offset, (u32)vm->frame_size,
                                       (u32)(pc - vm->blob + layout->block_size)};
    return leave_sized_frame(scratch, vm->frame_size, 1);
}

/*
 * Whether the frame pointer is that of the innermost frame. On the way into a method and out of it, it is whatever the
 * caller had. An interpreted frame notes its stack pointer only while it calls.
 */
INLINE int is_innermost_frame(struct unwind_scratch *scratch)
{
    enum {
        LESS_THAN_A_FRAME = 24
    };
    HOTSPOT_LOCALS(scratch);
    u64 fp = state->regs[REG_FP], sp = state->regs[REG_SP];
    if (fp < sp + INTERPRETED_FRAME_SIZE || !read_stack_word(scratch, fp + SLOT_LAST_SP))
        return 0;
    u64 last = unwinder_of(scratch)->word;
    last = (s64)last < 0 ? fp + 8 * last : last;
    return !last || last == state->regs[REG_BYTECODE] || last == state->regs[REG_EXTRA] ||
           last - sp <= LESS_THAN_A_FRAME;
}

/* Unwinds the interpreter while it enters or leaves a method, and so has no whole frame. */
INLINE int leave_interpreter(struct unwind_scratch *scratch)
{
    HOTSPOT_LOCALS(scratch);
    u64 fp = state->regs[REG_FP], sp = state->regs[REG_SP], caller_sp = state->regs[REG_BYTECODE];
    if (fp - sp < INTERPRETED_FRAME_SIZE)
        return return_to(scratch, stack_word(scratch, fp + 8),
                         fp > sp ? stack_word(scratch, fp + SLOT_CALLER_SP) : caller_sp, stack_word(scratch, fp));
    u64 pc = stack_word(scratch, sp);
    if (caller_sp - sp >= NEAR_ON_STACK) {
        pc = find_call_before(scratch, caller_sp) ? caller_sp : pc;
        caller_sp = state->regs[REG_EXTRA];
    } else if (!find_call_before(scratch, pc)) {
        pc = state->regs[REG_RESULT];
    }
    return caller_sp - sp < NEAR_ON_STACK && find_call_before(scratch, pc) ? return_to(scratch, pc, caller_sp, fp)
                                                                           : STACK_INCOMPLETE;
}

SUBPROGRAM int step_through_interpreter(struct unwind_scratch *scratch)
{
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    u64 fp = state->regs[REG_FP];
    if (!(state->known >> REG_FP & 1))
        return STACK_INCOMPLETE;
    if (!(state->is_after_call || is_innermost_frame(scratch)) ||
        !identify_method(scratch, stack_word(scratch, fp + SLOT_METHOD))) {
        if (!find_blob(scratch, layout->interpreter) || add_stub_frame(scratch) != STACK_GOES_ON ||
            state->is_after_call)
            return STACK_INCOMPLETE;
        return leave_interpreter(scratch);
    }
    u64 index = state->regs[REG_BYTECODE] - vm->bytecodes;
    if (state->is_after_call || index >= vm->bytecodes_size)
        index = stack_word(scratch, fp + SLOT_BYTECODE) - vm->bytecodes;
    if (add_frame(scratch, at_position(vm->frame, index < vm->bytecodes_size ? index + 1 : 0)) != STACK_GOES_ON)
        return STACK_TRUNCATED;
    return return_to(scratch, stack_word(scratch, fp + 8), stack_word(scratch, fp + SLOT_CALLER_SP),
                     stack_word(scratch, fp));
}

INLINE int hotspot_step(struct unwind_scratch *scratch)
{
    HOTSPOT_LOCALS(scratch);
    if (state->pc == layout->call_stub_return) /* where the JVM's own code calls Java */
        return leave_jit_frame(scratch);
    if (state->pc - layout->interpreter < layout->interpreter_size)
        return step_through_interpreter(scratch);
    return find_code_heap(scratch, state->pc) ? step_through_blob(scratch) : STACK_NEEDS_RUNTIME;
}
#endif
