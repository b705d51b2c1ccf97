/*
 * CPython's frames. Since 3.11 one call of the interpreter's loop runs many of them, and keeps a structure of its own
 * on the native stack: that is their anchor.
 */
#pragma once

#include "bpf/core/runtime_kit.h"
#include "bpf/runtimes/python_in_memory.h"

struct python_walk {
    u64 interpreter, thread; /* while the thread's state is sought */
    u64 frame, cframe;
    u64 globals, name, file, lines, first_line;
    u64 code, code_frame; /* the code object that was identified last, since recursion repeats it */
    u64 hashed_file, file_hash, is_from_string;
    s64 anchor_place; /* where the anchor of the current frames will go, or -1 */
    /* Until the innermost call's frames have led to their caller: that frame, and where they start in the list. */
    u64 is_unproved, caller, first_place;
    u64 has_skipped;
};
_Static_assert(sizeof(struct python_walk) <= 8UL * WALKER_WORDS && sizeof(struct python_layout) <= RUNTIME_LAYOUT_SIZE,
               "they fit");

#define PYTHON_LOCALS(scratch)                                                                                         \
    const struct python_layout *layout = (const void *)walk_of(scratch)->runtime.layout;                               \
    struct python_walk *py __attribute__((unused)) = (void *)walk_of(scratch)->own

struct python_text {
    u64 data, size, width; /* the width is 0 if it is no string */
};

INLINE struct python_text python_text(struct unwind_scratch *scratch, u64 object)
{
    enum {
        IS_COMPACT = 8,
        IS_ASCII = 16
    };
    PYTHON_LOCALS(scratch);
    if (!fetch_ahead(scratch, object, layout->text_state + 8UL))
        return (struct python_text){0};
    u64 state = fetched(scratch, layout->text_state) >> layout->text_kind_bit % 32, width = state & 7;
    return (struct python_text){object + (state & IS_ASCII ? layout->text_ascii_data : layout->text_wide_data),
                                fetched(scratch, layout->object_size) * width,
                                state & IS_COMPACT && !(width & (width - 1)) ? width : 0};
}

/* Hashes a string object. Afterwards, `first_hashed` is the first byte of its text. */
SUBPROGRAM int hash_python_text(struct unwind_scratch *scratch, u64 object)
{
    struct python_text text = scratch ? python_text(scratch, object) : (struct python_text){0};
    return text.width ? hash_memory(scratch, text.data, text.size) : 0;
}

SUBPROGRAM int add_python_text(struct unwind_scratch *scratch, u64 part, u64 object)
{
    if (!scratch || part >= CODE_PARTS)
        return 0;
    struct python_text text = python_text(scratch, object);
    note_of(scratch)->head.widths[part] = (u8)text.width;
    return text.width && add_part(scratch, part, text.data, text.size);
}

/* A module's globals start with its `__name__`. Returns that string, or 0. */
INLINE u64 find_module_name(struct unwind_scratch *scratch)
{
    enum {
        OLD_KEYS_SIZE = 8,
        OLD_KEYS_INDICES = 40,
        KEYS_INDEX_BITS = 9,
        KEYS_KIND = 10,
        KEYS_INDICES = 32,
    };
    PYTHON_LOCALS(scratch);
    u64 keys = fetch_word(scratch, py->globals + layout->dict_keys), size = fetch_word(scratch, keys + OLD_KEYS_SIZE),
        key;
    if (layout->minor < 11) /* an entry starts with its hash */
        key = keys + OLD_KEYS_INDICES + size * (size <= 0xff ? 1 : size <= 0xffff ? 2 : 4) + 8;
    else
        key = keys + KEYS_INDICES + (1UL << fetched(scratch, KEYS_INDEX_BITS - OLD_KEYS_SIZE) % 32) +
              ((u8)fetched(scratch, KEYS_KIND - OLD_KEYS_SIZE) ? 0 : 8);
    struct python_text text = python_text(scratch, fetch_word(scratch, key));
    return text.size == 8 && fetch_word(scratch, text.data) == 0x5f5f656d616e5f5f ? fetch_word(scratch, key + 8) : 0;
}

INLINE int describe_python_code(struct unwind_scratch *scratch, u64 frame)
{
    PYTHON_LOCALS(scratch);
    start_note(scratch, frame, (u8)layout->minor);
    note_of(scratch)->head.number = (u32)py->first_line;
    add_python_text(scratch, PYTHON_NAME, py->name);
    add_python_text(scratch, PYTHON_FILE, py->file);
    add_python_text(scratch, PYTHON_MODULE, find_module_name(scratch));
    add_part(scratch, PYTHON_LINES, py->lines + layout->bytes_data,
             fetch_word(scratch, py->lines + layout->object_size));
    return send_note(scratch);
}

/*
 * The frame of a code object at its start, or 0. Freed code is soon replaced by code of the same shape at the same
 * addresses, so only what it holds tells it apart.
 */
INLINE u64 identify_python_code(struct unwind_scratch *scratch, u64 code)
{
    PYTHON_LOCALS(scratch);
    if (!fetch(scratch, code, layout->code_size))
        return 0;
    py->name = fetched(scratch, layout->code_name);
    py->file = fetched(scratch, layout->code_file);
    py->lines = fetched(scratch, layout->code_lines);
    py->first_line = (u32)fetched(scratch, layout->code_first_line);
    if (py->hashed_file != py->file) {
        py->file_hash = (u64)hash_python_text(scratch, py->file);
        py->is_from_string = walk_of(scratch)->first_hashed == '<';
    }
    py->hashed_file = py->file;
    u64 name_hash = (u64)hash_python_text(scratch, py->name);
    if (!name_hash || !py->file_hash)
        return 0;
    u64 lines_hash = fetch_ahead(scratch, py->lines + layout->object_size, 8)
                         ? (u64)hash_memory(scratch, py->lines + layout->bytes_data, fetched(scratch, 0))
                         : 0;
    u64 module_hash = py->is_from_string ? (u64)hash_python_text(scratch, find_module_name(scratch)) : 0;
    return code_frame(
        mix(mix(mix(code, py->first_line), module_hash << 32 | lines_hash), name_hash << 32 | py->file_hash));
}

/* `copy` numbers the thread's own copy of the instructions, in builds with no GIL. */
INLINE void add_python_frame(struct unwind_scratch *scratch, u64 code, u64 instruction, u64 copy)
{
    PYTHON_LOCALS(scratch);
    if (code != py->code) {
        py->code = code;
        py->code_frame = identify_python_code(scratch, code);
        /* Frames with no name are made alike, so that their stacks repeat and take little of the ring. */
        if (py->code_frame && needs_note(scratch, py->code_frame) && !describe_python_code(scratch, py->code_frame))
            py->code_frame = 0;
    }
    u64 frame = py->code_frame, start = code + layout->code_instructions;
    if (layout->code_copies && copy)
        start = fetch_word(scratch, fetch_word(scratch, code + layout->code_copies) + 8 + 8 * copy);
    u64 position = layout->minor == 9    ? (u32)(instruction + 2) / 2
                   : layout->minor == 10 ? (u32)(instruction + 1)
                                         : (instruction + 2 - start) / 2;
    add_pending(scratch, frame ? at_position(frame, position) : code_frame(0));
}

/* Starts on the frames of one call of the loop. */
INLINE void enter_python_call(struct unwind_scratch *scratch, u64 cframe)
{
    PYTHON_LOCALS(scratch);
    if (!fetch(scratch, cframe, layout->cframe_frame + 16UL))
        return;
    py->frame = fetched(scratch, layout->cframe_frame);
    py->cframe = fetched(scratch, layout->cframe_previous);
    if (py->frame && layout->minor == 11)
        add_pending(scratch, cframe);
}

/*
 * In 3.11 and 3.12, the loop lists a call before it has filled in the call's frame and caller. For that moment they are
 * any words, so the call counts only if its frames lead to the current frame of its caller.
 */
INLINE void enter_unproved_python_call(struct unwind_scratch *scratch, u64 cframe)
{
    PYTHON_LOCALS(scratch);
    py->first_place = walk_of(scratch)->pending.count;
    py->is_unproved = 1;
    enter_python_call(scratch, cframe);
    py->caller = fetch(scratch, py->cframe + layout->cframe_frame, 8) ? fetched(scratch, 0) : ~0UL;
}

/* A named frame with no caller is a root. While a greenlet switches, its frames lead straight to such a one. */
INLINE int is_disproved(const struct python_walk *py, int ends_call, int is_full)
{
    if (!py->frame && py->code_frame)
        return 0;
    return ends_call ? py->frame != py->caller : !py->frame || (is_full && !py->code_frame);
}

/* Forgets the frames of a call that was not proved. Only the innermost call can be half made, so its caller is tried.
 */
INLINE int skip_python_call(struct unwind_scratch *scratch)
{
    struct python_walk *py = (void *)walk_of(scratch)->own;
    walk_of(scratch)->pending.count = (u16)py->first_place;
    py->anchor_place = -1;
    py->frame = 0;
    if (!py->has_skipped)
        enter_unproved_python_call(scratch, py->cframe);
    py->has_skipped = 1;
    return 1;
}

/* Tries one state of a thread. `thread_id` is a pthread_t, which lies at or just below the thread pointer. */
INLINE void try_python_thread(struct unwind_scratch *scratch, u64 thread)
{
    enum {
        PTHREAD_SIZE_MAX = 4096
    };
    PYTHON_LOCALS(scratch);
    py->thread = 0;
    if (!fetch(scratch, thread, layout->thread_size))
        return;
    py->thread = fetched(scratch, layout->thread_next);
    if (unwinder_of(scratch)->state.thread_pointer - fetched(scratch, layout->thread_id) >= PTHREAD_SIZE_MAX)
        return;
    u64 current = fetched(scratch, layout->thread_frame);
    if (layout->minor == 11 || layout->minor == 12) {
        py->has_skipped = py->cframe = 0;
        enter_unproved_python_call(scratch, current);
        if (!py->frame)
            skip_python_call(scratch);
    } else { /* Since 3.15 a state that runs nothing has a frame too, which has no caller. */
        py->frame = layout->minor < 15 || fetch_word(scratch, current + layout->frame_previous) ? current : 0;
    }
}

/* Searches the interpreters' lists of threads, which needs no knowledge of a libc's thread-local storage. */
INLINE int seek_python_thread(struct unwind_scratch *scratch, u32 is_first)
{
    PYTHON_LOCALS(scratch);
    struct runtime_walk *walk = walk_of(scratch);
    u64 *hint = &walk->threads[mix(walk->process, unwinder_of(scratch)->state.thread_pointer) % REMEMBERED_THREADS];
    if (is_first)
        py->interpreter = fetch_word(scratch, walk->runtime.base + layout->runtime + layout->interpreters);
    /* With subinterpreters a thread may have several states. The newest interpreter is first, and innermost. */
    u64 thread = is_first && !fetch_word(scratch, py->interpreter + layout->interpreter_next) ? *hint : py->thread;
    try_python_thread(scratch, thread);
    if (py->frame) {
        *hint = thread;
        py->thread = 0;
        py->interpreter = is_first ? 0 : py->interpreter;
        return 1;
    }
    py->thread = is_first ? 0 : py->thread;
    if (!py->thread && py->interpreter) {
        py->thread = fetch_word(scratch, py->interpreter + layout->interpreter_threads);
        py->interpreter = fetch_word(scratch, py->interpreter + layout->interpreter_next);
    }
    return py->thread || py->interpreter;
}

/*
 * While throw() passes an exception down a chain of `await` or `yield from`, it lists the frames on the way although no
 * call of the loop runs them. In 3.10 they must be left out, since each frame takes the place of one such call. A frame
 * that runs has saved the depth of its values only while it is traced, and then it has a line after its instruction.
 */
INLINE int is_suspended_old_frame(struct unwind_scratch *scratch)
{
    PYTHON_LOCALS(scratch);
    return layout->frame_depth && (s32)fetched(scratch, layout->frame_depth) > 0 &&
           !(fetched(scratch, layout->frame_instruction) >> 32);
}

/*
 * In 3.11 such frames join the call that throws, and still have `is_entry` from when they last ran. So a generator's
 * counts only if it leads to the frame of the previous call. `flags` starts with that byte, and then the frame's owner.
 */
INLINE int is_entry_frame(struct unwind_scratch *scratch, u64 flags)
{
    enum {
        OWNED_BY_GENERATOR = 1
    };
    PYTHON_LOCALS(scratch);
    return (u8)flags && ((u8)(flags >> 8) != OWNED_BY_GENERATOR || !py->frame ||
                         !fetch(scratch, py->cframe + layout->cframe_frame, 8) || fetched(scratch, 0) == py->frame);
}

SUBPROGRAM int python_step(struct unwind_scratch *scratch, u32 is_first)
{
    enum {
        OWNED_BY_NATIVE_STACK = 3,
        POINTER_TAGS = 3
    };
    if (!scratch)
        return 0;
    PYTHON_LOCALS(scratch);
    if (is_first)
        *py = (struct python_walk){.anchor_place = -1};
    u64 frame = py->frame;
    if (!frame)
        return (is_first || py->thread || py->interpreter) && seek_python_thread(scratch, is_first);
    struct pending_frames *pending = &walk_of(scratch)->pending;
    if (!fetch(scratch, frame, layout->frame_size))
        return py->is_unproved && skip_python_call(scratch);
    py->frame = fetched(scratch, layout->frame_previous);
    py->globals = fetched(scratch, layout->frame_globals);
    if (is_suspended_old_frame(scratch))
        return 1;
    u64 owner = fetched(scratch, layout->frame_owner);
    /* Since 3.12 a call of the loop ends with a frame of its own. */
    int is_anchor = layout->minor >= 12 && (u8)owner >= OWNED_BY_NATIVE_STACK;
    if (!is_anchor && layout->minor >= 12 && py->anchor_place < 0 && (py->anchor_place = add_pending(scratch, 0)) < 0)
        return 0;
    int is_full = pending->count == PENDING_MAX;
    if (!is_anchor && !is_full)
        add_python_frame(scratch, fetched(scratch, layout->frame_code) & ~(u64)POINTER_TAGS,
                         fetched(scratch, layout->frame_instruction), (u32)fetched(scratch, layout->frame_copy));
    int ends_call = is_anchor || (layout->minor == 11 && is_entry_frame(scratch, owner));
    if (py->is_unproved && is_disproved(py, ends_call, is_full))
        return skip_python_call(scratch);
    py->is_unproved &= !ends_call;
    if (is_anchor) {
        if (py->anchor_place >= 0)
            pending->words[(u64)py->anchor_place % PENDING_MAX] = frame;
        py->anchor_place = -1;
    } else if (ends_call) {
        py->frame = 0;
        enter_python_call(scratch, py->cframe);
    }
    return !is_full || layout->minor >= 12; /* the last anchor is still to come */
}

static const struct walker python_walker = {
    .gather = python_step, .has_file_name = is_name_of_python, .recognise = recognise_python};
