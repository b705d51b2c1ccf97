/* The Ruby walker's variables, and how it reads strings, arrays, symbols and the names of classes. */
#pragma once

#include "bpf/core/runtime_kit.h"
#include "bpf/runtimes/ruby_layout.h"

enum {
    RUBY_WINDOW_WORDS = 128,
    RUBY_RECENT_CODES = 128,
    RUBY_EARLY_IDS = 512 << 4, /* The interpreter's own names are among these. */
    /* in one sample's searches for the names of classes. The frames that are left get theirs in a later sample. */
    RUBY_VARIABLES_TRIED_MAX = 16384
};

/* A copy of a part of the VM's stack, which spares a read for each frame. */
struct ruby_window {
    u64 start, size;
    u64 words[RUBY_WINDOW_WORDS];
};

/* A function that the walker has met. Any part may be 0. */
struct ruby_code {
    u64 iseq, entry; /* its instructions and its method entry */
    u64 frame;       /* at position 0 */
};

struct ruby_walk {
    u64 stack, stack_end;    /* the VM's, with values at its start and control frames at its end */
    u64 control_frame;       /* the next one to list */
    u64 ended_count;         /* of the frames that belong to a call of the loop */
    u64 flags, outer, entry; /* of the environment that was read last */
    struct ruby_code code;
    u64 definition, owner, method_name; /* of `code` */
    u64 is_shared, is_singleton;        /* its definition, and its owner */
    u64 type, instructions, size, first_line, label, path, lines, line_count, ranks;
    u64 hashed_path, path_hash;
    u64 symbols;   /* the array of all symbols, once it has been sought; 1 if it was not found */
    u64 is_moving; /* An object of `code` was being moved by the collector, so its name cannot be trusted. */
    u64 variables_tried;
    u64 found, text_size;                                          /* results */
    u64 has_data, earlier_words[2];                                /* while the symbols are sought */
    u64 variables, next_variable, shapes, wanted_field, wanted_id; /* while a class's variable is sought */
    struct ruby_window frames, values;
    /*
     * Stacks repeat their functions, and none that is on the stack can be freed during the walk. A later walk must
     * identify the function again, but then `noted` spares it the look at what was sent.
     */
    struct ruby_recent_code {
        u64 key, noted; /* its frame, plus the notes' stamp */
    } recent[RUBY_RECENT_CODES];
};
_Static_assert(sizeof(struct ruby_walk) <= 8UL * WALKER_WORDS && sizeof(struct ruby_layout) <= RUNTIME_LAYOUT_SIZE,
               "they fit");

#define RUBY_LOCALS(scratch)                                                                                           \
    const struct ruby_layout *layout __attribute__((unused)) = (const void *)walk_of(scratch)->runtime.layout;         \
    struct ruby_walk *rb __attribute__((unused)) = (void *)walk_of(scratch)->own

/* An object starts with its flags, whose low bits are its type. */
enum {
    RUBY_TYPE_MASK = 31,
    RUBY_CLASS_TYPE = 2,
    RUBY_MODULE_TYPE = 3,
    RUBY_STRING_TYPE = 5,
    RUBY_ARRAY_TYPE = 7,
    RUBY_MOVED_TYPE = 30,
    RUBY_INTERNAL_TYPE_MASK = 0xf01f,
    RUBY_SPECIAL_VARIABLES_TYPE = 0x201a,
    RUBY_METHOD_ENTRY_TYPE = 0x601a,
    RUBY_ISEQ_TYPE = 0x701a,
    RUBY_EMBEDDING_FLAG = 1 << 13, /* set in a string that is not embedded, and in an array that is */
};

/*
 * Fetches an object, and returns its flags. While the collector compacts the heap, a reference may lead to where an
 * object was, or to a page that is protected. Then it sets `is_moving`.
 */
INLINE u64 fetch_ruby_slot(struct unwind_scratch *scratch, u64 object, int may_hold_text)
{
    enum {
        SMALLEST_SIZE = 40
    };
    RUBY_LOCALS(scratch);
    int is_read = may_hold_text ? fetch_ahead(scratch, object, SMALLEST_SIZE) : fetch(scratch, object, SMALLEST_SIZE);
    u64 flags = is_read ? fetched(scratch, 0) : 0;
    if (object >= SMALLEST_PAGE && (!flags || (flags & RUBY_TYPE_MASK) == RUBY_MOVED_TYPE))
        rb->is_moving = 1;
    return flags;
}

INLINE u64 fetch_ruby_object(struct unwind_scratch *scratch, u64 object)
{
    return fetch_ruby_slot(scratch, object, 1);
}

/* Sets `found` to a string's text, and `text_size`. */
SUBPROGRAM int find_ruby_text(struct unwind_scratch *scratch, u64 object)
{
    enum {
        SIZE = 16,
        TEXT = 24,
        OLD_EMBEDDED_SIZE_SHIFT = 14
    };
    if (!scratch)
        return 0;
    RUBY_LOCALS(scratch);
    u64 flags = fetch_ruby_object(scratch, object);
    rb->text_size = fetched(scratch, SIZE);
    rb->found = flags & RUBY_EMBEDDING_FLAG ? fetched(scratch, TEXT) : object + TEXT;
    if (layout->of.version == 301 && !(flags & RUBY_EMBEDDING_FLAG)) {
        rb->text_size = flags >> OLD_EMBEDDED_SIZE_SHIFT & 31;
        rb->found = object + SIZE;
    }
    return (flags & RUBY_TYPE_MASK) == RUBY_STRING_TYPE;
}

INLINE u64 hash_ruby_text(struct unwind_scratch *scratch, u64 object)
{
    RUBY_LOCALS(scratch);
    return find_ruby_text(scratch, object) ? (u64)hash_memory(scratch, rb->found, rb->text_size) : 0;
}

INLINE int add_ruby_text(struct unwind_scratch *scratch, u64 part, u64 object)
{
    RUBY_LOCALS(scratch);
    return find_ruby_text(scratch, object) && add_part(scratch, part, rb->found, rb->text_size);
}

/* Sets `found` to an item of an array. */
SUBPROGRAM int find_ruby_item(struct unwind_scratch *scratch, u64 array, u64 index)
{
    enum {
        SIZE = 16,
        ITEMS = 32,
        EMBEDDED_SIZE_SHIFT = 15
    };
    if (!scratch)
        return 0;
    RUBY_LOCALS(scratch);
    u64 flags = fetch_ruby_object(scratch, array), is_embedded = flags & RUBY_EMBEDDING_FLAG;
    if ((flags & RUBY_TYPE_MASK) != RUBY_ARRAY_TYPE ||
        index >= (is_embedded ? flags >> EMBEDDED_SIZE_SHIFT & 127 : fetched(scratch, SIZE)))
        return 0;
    rb->found = fetch_word(scratch, (is_embedded ? array + SIZE : fetched(scratch, ITEMS)) + 8 * index);
    return 1;
}

/* The string of an ID, or 0. The table is an array of arrays, in which strings and symbols alternate. */
INLINE u64 ruby_symbol_in(struct unwind_scratch *scratch, u64 table, u64 id)
{
    enum {
        OPERATORS_MAX = 256,
        SCOPE_BITS = 4,
        SYMBOLS_IN_ARRAY = 512
    };
    RUBY_LOCALS(scratch);
    u64 serial = id < OPERATORS_MAX ? id : id >> SCOPE_BITS;
    return find_ruby_item(scratch, table, serial / SYMBOLS_IN_ARRAY) &&
                   find_ruby_item(scratch, rb->found, serial % SYMBOLS_IN_ARRAY * 2)
               ? rb->found
               : 0;
}

/* A remembered word of the process, or of its thread. It may be another's, so it is only a hint. */
INLINE u64 *ruby_hint(struct unwind_scratch *scratch, u64 key)
{
    u64 slot = mix(walk_of(scratch)->process, key);
    OPAQUE(slot);
    return &walk_of(scratch)->threads[slot % REMEMBERED_THREADS];
}

/* The next word of the file's data, or 0. The note's room holds a kilobyte of it. */
INLINE u64 read_ruby_data(struct unwind_scratch *scratch, u64 address, u64 is_first)
{
    RUBY_LOCALS(scratch);
    u64 place = address / 8 % RUBY_WINDOW_WORDS, *words = (u64 *)note_of(scratch)->bytes;
    if (is_first || !place)
        rb->has_data = (u64)read_memory(scratch, words, address - 8 * place, 8UL * RUBY_WINDOW_WORDS);
    return rb->has_data ? words[place] : 0;
}

/*
 * ruby_global_symbols has a count, a pointer and then the table, in which '+' has its own code as its ID. The first
 * step tries the hint, and the rest each word of the data.
 */
static long try_ruby_symbols(u32 step, struct loop_context *loop)
{
    enum {
        COUNT_MIN = 128
    };
    struct unwind_scratch *scratch = loop->scratch;
    RUBY_LOCALS(scratch);
    u64 address = walk_of(scratch)->runtime.base + layout->data + 8UL * step - 8, table = 0;
    if (!step) {
        address = *ruby_hint(scratch, 0);
        table = fetch_word(scratch, address);
    } else {
        u64 count = rb->earlier_words[0];
        rb->earlier_words[0] = rb->earlier_words[1];
        rb->earlier_words[1] = read_ruby_data(scratch, address, step == 1);
        table = count >= COUNT_MIN && !(count >> 31) ? rb->earlier_words[1] : 0;
    }
    if (!table || !find_ruby_text(scratch, ruby_symbol_in(scratch, table, '+')) || rb->text_size != 1 ||
        !fetch(scratch, rb->found, 1) || (u8)fetched(scratch, 0) != '+')
        return 0;
    *ruby_hint(scratch, 0) = address;
    rb->symbols = table;
    return 1;
}

/* Sets `symbols`, or returns 0. It uses the note's room, so call it before a note is started. */
INLINE int seek_ruby_symbols(struct unwind_scratch *scratch)
{
    RUBY_LOCALS(scratch);
    if (rb->symbols)
        return rb->symbols != 1;
    rb->symbols = 1;
    u64 size = layout->data_size < RUBY_DATA_MAX ? layout->data_size : RUBY_DATA_MAX;
    bpf_loop((u32)(size / 8 + 1), try_ruby_symbols, &(struct loop_context){scratch, 0}, 0);
    rb->is_moving = 0; /* Most words that were tried are no objects. */
    return rb->symbols != 1;
}

enum ruby_class_field {
    RUBY_CLASS_PATH,
    RUBY_CLASS_ATTACHED
};

/*
 * The ID that names a field stays the same in a process. Once found, it is kept as a hint with this added, which tells
 * it from the hints of others. The file's place counts too, in case of an exec.
 */
INLINE u64 ruby_id_stamp(struct unwind_scratch *scratch, u64 field)
{
    RUBY_LOCALS(scratch);
    return mix(walk_of(scratch)->process + field, walk_of(scratch)->runtime.base + layout->vm);
}

/* The ID of an enum ruby_class_field, or 0 if it is yet to be found. */
SUBPROGRAM int known_ruby_id(struct unwind_scratch *scratch, u64 field)
{
    if (!scratch)
        return 0;
    u64 id = *ruby_hint(scratch, field + 1) - ruby_id_stamp(scratch, field);
    return id <= RUBY_EARLY_IDS ? (int)id : 0;
}

/* Call it before find_ruby_class_field, and before a note is started. */
INLINE int prepare_for_ruby_classes(struct unwind_scratch *scratch)
{
    RUBY_LOCALS(scratch);
    return layout->of.class_path ||
           (known_ruby_id(scratch, RUBY_CLASS_PATH) && known_ruby_id(scratch, RUBY_CLASS_ATTACHED)) ||
           seek_ruby_symbols(scratch);
}

INLINE int is_wanted_ruby_id(struct unwind_scratch *scratch, u64 id)
{
    RUBY_LOCALS(scratch);
    if (rb->wanted_id)
        return id == rb->wanted_id;
    u64 field = rb->wanted_field, is_path = field == RUBY_CLASS_PATH;
    if (id - 1 >= RUBY_EARLY_IDS || !find_ruby_text(scratch, ruby_symbol_in(scratch, rb->symbols, id)) ||
        rb->text_size != (is_path ? sizeof("__classpath__") : sizeof("__attached__")) - 1)
        return 0;
    u64 name = fetch_word(scratch, rb->found);
    if (is_path ? !STARTS_WITH(name, "__classp") : !STARTS_WITH(name, "__attach"))
        return 0;
    *ruby_hint(scratch, field + 1) = ruby_id_stamp(scratch, field) + id;
    return 1;
}

/*
 * In 3.1 a class's variables are entries of a hash table. In 3.2 they are an array, and a chain of shapes has their
 * names, last first. The loop's value becomes the variable's.
 */
static long try_ruby_class_variable(u32 step __attribute__((unused)), struct loop_context *loop)
{
    enum {
        KEY = 8,
        ENTRY_VALUE = 16,
        ENTRY_SIZE = 24,
        SHAPE_COUNT = 16,
        SHAPE_PARENT = 28,
        SHAPE_SIZE = 32
    };
    struct unwind_scratch *scratch = loop->scratch;
    RUBY_LOCALS(scratch);
    if (++rb->variables_tried > RUBY_VARIABLES_TRIED_MAX || !fetch(scratch, rb->next_variable, SHAPE_SIZE))
        return 1;
    /* A deleted entry keeps its key and value, and has all ones as its hash. `dup` leaves the original's name so. */
    u64 id = fetched(scratch, 0) == ~0UL ? 0 : fetched(scratch, KEY), place = rb->next_variable + ENTRY_VALUE;
    rb->next_variable += ENTRY_SIZE;
    if (rb->shapes) {
        u64 parent = (u32)fetched(scratch, SHAPE_PARENT);
        place = rb->variables + 8UL * (u32)fetched(scratch, SHAPE_COUNT) - 8;
        rb->next_variable = parent >> 31 ? 0 : rb->shapes + SHAPE_SIZE * parent;
    }
    if (!is_wanted_ruby_id(scratch, id))
        return 0;
    loop->value = fetch_word(scratch, place);
    return 1;
}

/* Sets `found` to an enum ruby_class_field of a class. */
SUBPROGRAM int find_ruby_class_field(struct unwind_scratch *scratch, u64 class, u64 field)
{
    enum {
        OLD_TABLE = 8,
        TABLE_BOUND = 40,
        TABLE_ENTRIES = 48,
        VARIABLES_MAX = 1024,
#ifdef ARCH_ARM64
        LARGER_MUTEXES = 16,
#else
        LARGER_MUTEXES = 0,
#endif
    };
    if (!scratch)
        return 0;
    RUBY_LOCALS(scratch);
    if (layout->of.class_path) {
        rb->found =
            fetch_word(scratch, class + (field == RUBY_CLASS_PATH ? layout->of.class_path : layout->of.class_attached));
        return rb->found != 0;
    }
    u64 count = VARIABLES_MAX;
    rb->variables = fetch_word(scratch, class + layout->of.class_variables);
    rb->shapes = 0;
    rb->wanted_field = field;
    rb->wanted_id = (u32)known_ruby_id(scratch, field);
    if (layout->of.vm_shapes) {
        u64 vm = fetch_word(scratch, walk_of(scratch)->runtime.base + layout->vm);
        rb->shapes = fetch_word(scratch, vm + layout->of.vm_shapes + LARGER_MUTEXES);
        rb->next_variable = rb->shapes ? rb->shapes + 32 * (fetch_word(scratch, class) >> 32) : 0;
    } else if (fetch(scratch, fetch_word(scratch, rb->variables + OLD_TABLE), TABLE_ENTRIES + 8)) {
        count = fetched(scratch, TABLE_BOUND);
        rb->next_variable = fetched(scratch, TABLE_ENTRIES);
    } else {
        return 0;
    }
    struct loop_context loop = {scratch, 0};
    bpf_loop(count < VARIABLES_MAX ? (u32)count : VARIABLES_MAX, try_ruby_class_variable, &loop, 0);
    rb->found = loop.value;
    return loop.value != 0;
}
