/* Adds the frames of Java methods and of stubs, and sends their names. */
#pragma once

#include "bpf/runtimes/hotspot_blobs.h"

/*
 * A symbol in the archive of shared classes may lie on a page that the process has never touched, or that the kernel
 * has taken back. Only the daemon can wait for that page, so the note then has the symbol's address.
 */
INLINE void add_symbol(struct unwind_scratch *scratch, u64 part, u64 symbol)
{
    HOTSPOT_LOCALS(scratch);
    if (symbol && !(fetch(scratch, symbol + layout->symbol_length, 2) &&
                    add_part(scratch, part, symbol + layout->symbol_body, (u16)fetched(scratch, 0))))
        add_unread_part(scratch, part, symbol);
}

/*
 * Identifies a symbol by the random number that follows its reference count. Addresses would not do, since all those of
 * an unloaded method are used again.
 */
INLINE u64 symbol_identity(struct unwind_scratch *scratch, u64 symbol)
{
    HOTSPOT_LOCALS(scratch);
    return mix(symbol, fetch_word(scratch, symbol) >> layout->symbol_hash_shift % 64);
}

/* The class that owns a constant pool. Its `name` is 0 if it cannot be read. */
INLINE const struct recent_class *identify_class(struct unwind_scratch *scratch, u64 pool)
{
    HOTSPOT_LOCALS(scratch);
    u64 key = key_in_walk(scratch, pool);
    struct recent_class *recent = &vm->classes[(mix(pool, 0) >> 40) % RECENT_CLASSES];
    if (recent->key != key) {
        recent->key = key;
        recent->klass = fetch_word(scratch, pool + layout->pool_holder);
        recent->name = fetch_word(scratch, recent->klass + layout->klass_name);
        recent->identity = symbol_identity(scratch, recent->name);
    }
    return recent;
}

/* Sets the walk's `frame` and `bytecodes`. */
SUBPROGRAM int identify_method(struct unwind_scratch *scratch, u64 method)
{
    if (!scratch)
        return 0;
    HOTSPOT_LOCALS(scratch);
    u64 key = key_in_walk(scratch, method);
    struct recent_method *recent = &vm->methods[(mix(method, 0) >> 40) % RECENT_METHODS];
    if (recent->key == key) {
        vm->frame = recent->frame;
        vm->bytecodes = recent->bytecodes;
        vm->bytecodes_size = recent->bytecodes_size;
        return 1;
    }
    u64 constant = fetch_word(scratch, method + layout->const_method);
    if (!fetch(scratch, constant, layout->const_size))
        return 0;
    u64 pool = fetched(scratch, layout->constants), symbols = pool + layout->pool_size;
    u64 name = (u16)fetched(scratch, layout->name_index), signature = (u16)fetched(scratch, layout->signature_index);
    vm->bytecodes = constant + layout->const_size;
    vm->bytecodes_size = (u16)fetched(scratch, layout->code_size);
    u64 lines = vm->bytecodes + vm->bytecodes_size;
    u64 lines_size = fetched(scratch, layout->const_flags) & JAVA_HAS_LINE_TABLE
                         ? constant + 8UL * (u32)fetched(scratch, layout->const_words) - lines
                         : 0;
    const struct recent_class *holder = identify_class(scratch, pool);
    name = fetch_word(scratch, symbols + 8 * name);
    if (!holder->name || !name)
        return 0;
    vm->frame = code_frame(mix(mix(mix(lines, lines_size), holder->identity), symbol_identity(scratch, name)));
    *recent = (struct recent_method){key, vm->frame, vm->bytecodes, vm->bytecodes_size};
    if (!needs_note(scratch, vm->frame))
        return 1;
    start_note(scratch, vm->frame, JAVA_METHOD);
    note_of(scratch)->head.number = layout->excluded;
    note_of(scratch)->head.is_approximate = layout->is_approximate;
    add_symbol(scratch, JAVA_NAME, name);
    add_symbol(scratch, JAVA_CLASS, holder->name);
    add_symbol(scratch, JAVA_SIGNATURE, fetch_word(scratch, symbols + 8 * signature));
    u64 file = (u16)fetch_word(scratch, (layout->is_file_in_class ? holder->klass : pool) + layout->source_file_index);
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
    vm->scope_method = fetch_word(scratch, method);
    vm->number += !vm->number; /* The JVM counts a method's entry as its first bytecode. */
    vm->chain[vm->chain_length++ % CHAIN_MAX] =
        identify_method(scratch, vm->scope_method) ? at_position(vm->frame, vm->number) : code_frame(0);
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
        HALVINGS_MAX = 24,
        SCOPES_MAX = CHAIN_MAX - 1 /* That leaves room for the compiled method. */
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
    for (int i = 0; i < SCOPES_MAX; i++)
        if (!add_scope(scratch))
            break;
    /* The outermost scope is that of the compiled method itself, unless the tables have another form. */
    u32 is_misread = vm->chain_length && vm->chain_length < SCOPES_MAX && (vm->scope || vm->scope_method != vm->method);
    if (is_misread || (vm->scope && vm->chain_length)) {
        u32 form = is_misread ? JAVA_UNRECOGNISED_SCOPES : JAVA_OMITTED_SCOPES;
        vm->chain_length = is_misread ? 0 : SCOPES_MAX - 1;
        vm->chain[vm->chain_length++ % CHAIN_MAX] = code_frame(mix(0, form));
        start_note(scratch, code_frame(mix(0, form)), form);
        send_note(scratch);
    }
    /* With no scope of its own, the method has a position only in its prologue, which counts as its first bytecode. */
    if (vm->scope || !vm->chain_length || is_misread)
        vm->chain[vm->chain_length++ % CHAIN_MAX] =
            identify_method(scratch, vm->method) ? at_position(vm->frame, address < vm->frame_complete) : code_frame(0);
    start_note(scratch, frame, 0);
    struct code_note *note = note_of(scratch);
    __builtin_memcpy(note->bytes, vm->chain, sizeof(vm->chain));
    note->head.sizes[0] = (u16)(8 * vm->chain_length);
    note->head.record.size += note->head.sizes[0];
    send_note(scratch);
    return add_frame(scratch, frame);
}

/* Takes one entry of the list of stubs. If its code holds the frame's address, its name replaces the blob's. */
static long seek_stub_name(u32 step __attribute__((unused)), struct loop_context *loop)
{
    enum {
        NEXT = 0,
        NAME = 16,
        CODE = 24, /* Its start and its end; in JDK 8, they come after an index. */
        ENTRY_SIZE = 48
    };
    HOTSPOT_LOCALS(loop->scratch);
    if (!fetch(loop->scratch, loop->value, ENTRY_SIZE))
        return 1;
    loop->value = fetched(loop->scratch, NEXT);
    u64 at = CODE + 8UL * layout->has_stub_index, address = state->pc - state->is_after_call;
    u64 start = fetched(loop->scratch, at), end = fetched(loop->scratch, at + 8);
    if (start < vm->code || address < start || address >= end || end > vm->blob_end)
        return 0;
    vm->name = fetched(loop->scratch, NAME);
    return 1;
}

/* The list is long, so it is searched only for a note. A listed stub thus has a frame for each of its addresses. */
SUBPROGRAM int add_stub_frame(struct unwind_scratch *scratch)
{
    enum {
        STUB_NAME_MAX = 64,
        STUBS_MAX = 2048
    };
    if (!scratch)
        return STACK_INCOMPLETE;
    HOTSPOT_LOCALS(scratch);
    int is_listed = layout->stub_list && holds_routines(scratch);
    u64 frame = code_frame(mix(is_listed ? state->pc - state->is_after_call : vm->blob, vm->name));
    if (needs_note(scratch, frame)) {
        if (is_listed)
            bpf_loop(STUBS_MAX, seek_stub_name, &(struct loop_context){scratch, fetch_word(scratch, layout->stub_list)},
                     0);
        start_note(scratch, frame, JAVA_STUB);
        add_part(scratch, JAVA_NAME, vm->name, STUB_NAME_MAX);
        send_note(scratch);
    }
    return add_frame(scratch, frame);
}
