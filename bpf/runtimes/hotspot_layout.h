/* What fprofd tells the walker about one HotSpot JVM, and the form of the notes that the walker sends back. */
#pragma once

#include "bpf/core/abi.h"

enum {
    HOTSPOT_HEAPS_MAX = 3,
    JAVA_HAS_LINE_TABLE = 1, /* among a method's flags */
    JAVA_LINE_ESCAPE = 0xff
};

/* How to reach a virtual thread's frames on the heap. It is all 0 if the JVM has none. */
struct continuation_layout {
    u64 enter_special, enter, do_yield; /* methods of Continuation */
    u64 base;                           /* of compressed pointers */
    /* The addresses of the JVM's variables. The last two are set only for ZGC. */
    u64 is_collecting, stale_colours, colour_bits;
    u8 is_compressed, shift;
    u8 method_code;
    u8 tail, is_mounted; /* in a continuation */
    /* In a chunk. Early builds of JDK 21 have no `bottom`, and take `argument_words` from the size instead. */
    u8 parent, sp, pc, bottom, argument_words, frames;
};

/* Offsets are named after the JVM's own fields. Those of a blob count from the heap's block that holds it. */
struct hotspot_layout {
    struct {
        u64 start, size, segment_map;
    } heaps[HOTSPOT_HEAPS_MAX];
    u64 interpreter, interpreter_size, call_stub_return;
    u64 collections; /* the address of the count of garbage collections */
    u64 stub_list;   /* the address of the list of the stubs that share a blob, or 0 */
    struct continuation_layout continuations;
    u16 segment_bits;
    u8 has_offsets;       /* a blob's own addresses are offsets */
    u8 is_file_in_class;  /* `source_file_index` is in the class, and not in its constant pool */
    u8 has_no_mirror;     /* an interpreted frame lacks the slot for its class, so those below it lie one higher */
    u8 has_stub_index;    /* an entry of `stub_list` has a number before its addresses */
    u8 is_approximate;    /* compiled code has scopes only at calls and safepoints */
    u8 symbol_hash_shift; /* drops the reference count from a symbol's first word */
    u16 excluded;         /* what packed numbers add to each byte */
    u8 caller_sp_in;      /* on arm64, the register that tells the interpreter of its caller's frame */
    u16 block_used, block_size, block_read, nmethod_size;
    u16 blob_name, blob_size, blob_header_size, blob_frame_size, blob_frame_complete, blob_code;
    u16 method, compile_id, deopt_handler, deopt_mh_handler, orig_pc, scopes_pcs, scopes_pcs_end, scopes_data, metadata;
    u16 blob_data, immutable_data, mutable_data; /* each is 0 in the versions that do without it */
    u16 const_method, constants, const_words, const_flags, code_size, name_index, signature_index, const_size;
    u16 pool_holder, source_file_index, pool_size, klass_name, symbol_length, symbol_body;
};

/* On arm64, `stp xzr, CALLER_SP, [sp, #64]` fills the last of an interpreted frame's slots that the walker needs. */
static inline int completes_frame(u64 instruction)
{
    return (instruction & 0xffff83ff) == 0xa90403ff;
}

/* A frame's position is 1 + the index of its bytecode, or 0. A note's `number` is the layout's `excluded`. */
enum hotspot_form {
    JAVA_METHOD,
    JAVA_UNRECOGNISED_SCOPES, /* stands for whatever is inlined in a method whose tables read wrongly */
    JAVA_OMITTED_SCOPES,      /* stands for the inlined methods that a chain has no room for */
    JAVA_STUB
};

enum hotspot_part {
    JAVA_NAME,
    JAVA_CLASS,
    JAVA_SIGNATURE,
    JAVA_FILE,
    JAVA_LINES
};
