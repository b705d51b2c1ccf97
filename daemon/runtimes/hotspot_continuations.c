#include "daemon/runtimes/hotspot_continuations.h"

#include <sys/param.h>

enum {
    KNOWN_CLASSES_MAX = 256,
    FIELD_STREAM_MAX = 512
};

static u64 find_known_class(struct vm_tables *tables, const char *name)
{
    for (u64 i = 0; i < KNOWN_CLASSES_MAX; i++) {
        u64 klass = vm_word(tables, vm_known_classes(tables) + 8 * i);
        if (klass && !strcmp(vm_symbol(tables, vm_value(tables, klass, "Klass", "_name")).at, name))
            return klass;
    }
    return 0;
}

/*
 * The offset of a field in a Java object, or 0. A class lists its fields in packed numbers: first those that it
 * declares, and then those that the JVM adds, whose names are the JVM's own symbols.
 */
static u8 find_java_field(struct vm_tables *tables, u64 klass, const char *name)
{
    enum {
        EXCLUDED = 1,
        FLAGS_WITH_A_NUMBER = 0x15 /* for a first value, a generic signature and a group of contended fields */
    };
    u8 bytes[FIELD_STREAM_MAX];
    u64 stream = vm_value(tables, klass, "InstanceKlass", "_fieldinfo_stream");
    size_t size = MIN((u32)vm_value(tables, stream, "Array<int>", "_length"), sizeof(bytes));
    if (!foreign_memory_read(tables->memory, bytes, stream + vm_field(tables, "Array<u1>", "_data"), size))
        return 0;
    struct reader in = reader_of(bytes, size);
    u32 declared = vm_read_packed(&in, EXCLUDED), count = declared + vm_read_packed(&in, EXCLUDED);
    for (u32 i = 0; i < count && !in.overrun; i++) {
        u64 index = vm_read_packed(&in, EXCLUDED);
        vm_read_packed(&in, EXCLUDED); /* its signature */
        u32 offset = vm_read_packed(&in, EXCLUDED);
        vm_read_packed(&in, EXCLUDED); /* its modifiers */
        for (u32 flags = vm_read_packed(&in, EXCLUDED) & FLAGS_WITH_A_NUMBER; flags; flags &= flags - 1)
            vm_read_packed(&in, EXCLUDED);
        u64 symbol = i < declared ? vm_class_symbol(tables, klass, index)
                                  : vm_value(tables, 8 * index, "Symbol", "_vm_symbols[0]");
        if (!strcmp(vm_symbol(tables, symbol).at, name))
            return offset <= UINT8_MAX ? (u8)offset : 0;
    }
    return 0;
}

static void find_pointer_encoding(struct vm_tables *tables, struct continuation_layout *out)
{
    if (vm_flag_is_on(tables, "UseCompressedOops")) {
        bool is_flat = vm_has(tables, "CompressedOops", "_base");
        out->is_compressed = true;
        out->base = vm_value(tables, 0, "CompressedOops", is_flat ? "_base" : "_narrow_oop._base");
        out->shift = (u8)vm_value(tables, 0, "CompressedOops", is_flat ? "_shift" : "_narrow_oop._shift");
    }
    if (!vm_flag_is_on(tables, "UseZGC"))
        return;
    /* The ZGC that has one generation maps the heap once for each colour. */
    if (vm_has(tables, "XGlobalsForVMStructs", "_instance_p") && !vm_flag_is_on(tables, "ZGenerational")) {
        u64 globals = vm_value(tables, 0, "XGlobalsForVMStructs", "_instance_p");
        out->stale_colours = vm_value(tables, globals, "XGlobalsForVMStructs", "_XAddressBadMask");
        return;
    }
    u64 globals = vm_value(tables, 0, "ZGlobalsForVMStructs", "_instance_p");
    out->stale_colours = vm_value(tables, globals, "ZGlobalsForVMStructs", "_ZPointerLoadBadMask");
    out->colour_bits = vm_value(tables, globals, "ZGlobalsForVMStructs", "_ZPointerLoadShift");
}

bool find_continuation_layout(struct vm_tables *tables, struct continuation_layout *out)
{
    u64 continuation = find_known_class(tables, "jdk/internal/vm/Continuation");
    u64 chunk = find_known_class(tables, "jdk/internal/vm/StackChunk");
    const char *is_collecting =
        vm_has(tables, "CollectedHeap", "_is_gc_active") ? "_is_gc_active" : "_is_stw_gc_active";
    u8 argument_words = find_java_field(tables, chunk, "argsize");
    *out = (struct continuation_layout){
        .enter_special = vm_find_method(tables, continuation, "enterSpecial"),
        .enter = vm_find_method(tables, continuation, "enter"),
        .do_yield = vm_find_method(tables, continuation, "doYield"),
        .is_collecting =
            vm_value(tables, 0, "Universe", "_collectedHeap") + vm_field(tables, "CollectedHeap", is_collecting),
        .method_code = (u8)vm_field(tables, "Method", "_code"),
        .tail = find_java_field(tables, continuation, "tail"),
        .is_mounted = find_java_field(tables, continuation, "mounted"),
        .parent = find_java_field(tables, chunk, "parent"),
        .sp = find_java_field(tables, chunk, "sp"),
        .pc = find_java_field(tables, chunk, "pc"),
        .bottom = find_java_field(tables, chunk, argument_words ? "size" : "bottom"),
        .argument_words = argument_words,
        /* They follow the fields. The low bits of an object's size are flags. */
        .frames = (u8)(vm_value(tables, chunk, "Klass", "_layout_helper") & -8UL),
    };
    find_pointer_encoding(tables, out);
    return !tables->lacking_type && out->enter_special && out->enter && out->do_yield && out->tail && out->is_mounted &&
           out->parent && out->sp && out->pc && out->bottom;
}
