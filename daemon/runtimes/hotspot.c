/* The HotSpot JVM: its layout, from the tables that it exports for debuggers, and what the notes on its methods say. */
#include <stddef.h>
#include <sys/param.h>

#include "bpf/runtimes/hotspot_layout.h"
#include "common/hash.h"
#include "common/id_map.h"
#include "daemon/runtimes/runtime.h"

enum {
    TABLE_ROWS_MAX = 8192,
    TABLE_TEXT_MAX = 64
};

/* The tables are filled in as the library loads, so the file only says where they are. */
enum exported {
    FIELDS,
    FIELD_STRIDE,
    FIELD_TYPE,
    FIELD_NAME,
    FIELD_OFFSET,
    FIELD_ADDRESS,
    TYPES,
    TYPE_STRIDE,
    TYPE_NAME,
    TYPE_SIZE,
    EXPORTED_COUNT
};

static bool recognise(const struct elf_file *file, struct runtime *out)
{
    static const char *const names[EXPORTED_COUNT] = {"gHotSpotVMStructs",
                                                      "gHotSpotVMStructEntryArrayStride",
                                                      "gHotSpotVMStructEntryTypeNameOffset",
                                                      "gHotSpotVMStructEntryFieldNameOffset",
                                                      "gHotSpotVMStructEntryOffsetOffset",
                                                      "gHotSpotVMStructEntryAddressOffset",
                                                      "gHotSpotVMTypes",
                                                      "gHotSpotVMTypeEntryArrayStride",
                                                      "gHotSpotVMTypeEntryTypeNameOffset",
                                                      "gHotSpotVMTypeEntrySizeOffset"};
    for (size_t i = 0; i < EXPORTED_COUNT; i++) {
        u64 address = file->header.e_machine == EM_X86_64 ? runtime_symbol(file, names[i]).st_value : 0;
        if (!address)
            return false;
        out->layout[i] = runtime_distance(file, address);
    }
    return true;
}

/* ---- A process's layout ---- */

struct vm_tables {
    struct foreign_memory *memory;
    u64 exported[EXPORTED_COUNT];
    struct id_map place_of_name;
    VECTOR(u64) values;
    bool lacks_something, has_failed_read;
};

static void vm_tables_cleanup(struct vm_tables *tables)
{
    id_map_free(&tables->place_of_name);
    vector_free(&tables->values);
}

static u64 word_at(struct vm_tables *tables, u64 address)
{
    u64 word = 0;
    tables->has_failed_read |= !foreign_memory_read(tables->memory, &word, address, sizeof(word));
    return word;
}

static u64 hash_text_at(struct vm_tables *tables, u64 pointer, u64 seed)
{
    char text[TABLE_TEXT_MAX + 1] = "";
    foreign_memory_read(tables->memory, text, word_at(tables, pointer), TABLE_TEXT_MAX);
    return hash_string(text, seed);
}

static void add_value(struct vm_tables *tables, u64 name, u64 value)
{
    vector_push(&tables->values, value);
    id_map_set(&tables->place_of_name, name, (uint32_t)tables->values.count);
}

static void read_tables(struct vm_tables *tables)
{
    const u64 *at = tables->exported;
    for (u64 row = at[FIELDS], i = 0; i < TABLE_ROWS_MAX && word_at(tables, row + at[FIELD_TYPE]);
         i++, row += at[FIELD_STRIDE])
        add_value(tables, hash_text_at(tables, row + at[FIELD_NAME], hash_text_at(tables, row + at[FIELD_TYPE], 0)),
                  word_at(tables, row + at[FIELD_OFFSET]) + word_at(tables, row + at[FIELD_ADDRESS]));
    for (u64 row = at[TYPES], i = 0; i < TABLE_ROWS_MAX && word_at(tables, row + at[TYPE_NAME]);
         i++, row += at[TYPE_STRIDE])
        add_value(tables, hash_text_at(tables, row + at[TYPE_NAME], 0), word_at(tables, row + at[TYPE_SIZE]));
}

/* A field's offset or a static field's address; with no name, the type's size. */
static u64 field(struct vm_tables *tables, const char *type, const char *name)
{
    u64 hash = hash_string(type, 0);
    uint32_t place = id_map_get(&tables->place_of_name, name ? hash_string(name, hash) : hash);
    tables->lacks_something |= !place;
    return place ? tables->values.at[place - 1] : 0;
}

/* From one version to another; 0 for no limit. */
static const struct wanted_field {
    size_t at;
    const char *type, *name;
    unsigned since, until;
} wanted_fields[] = {
#define AT(member) offsetof(struct hotspot_layout, member)
    {AT(block_used), "HeapBlock::Header", "_used", 0, 0},
    {AT(block_size), "HeapBlock", NULL, 0, 0},
    {AT(nmethod_size), "nmethod", NULL, 0, 0},
    {AT(blob_name), "CodeBlob", "_name", 0, 0},
    {AT(blob_size), "CodeBlob", "_size", 0, 0},
    {AT(blob_header_size), "CodeBlob", "_header_size", 0, 0},
    {AT(blob_frame_size), "CodeBlob", "_frame_size", 0, 0},
    {AT(blob_frame_complete), "CodeBlob", "_frame_complete_offset", 0, 0},
    {AT(blob_code), "CodeBlob", "_code_begin", 0, 22},
    {AT(blob_code), "CodeBlob", "_code_offset", 25, 0},
    {AT(method), "CompiledMethod", "_method", 0, 22},
    {AT(method), "nmethod", "_method", 25, 0},
    {AT(compile_id), "nmethod", "_compile_id", 0, 0},
    {AT(deopt_handler), "CompiledMethod", "_deopt_handler_begin", 0, 22},
    {AT(deopt_handler), "nmethod", "_deopt_handler_offset", 25, 0},
    {AT(deopt_mh_handler), "CompiledMethod", "_deopt_mh_handler_begin", 0, 22},
    {AT(deopt_mh_handler), "nmethod", "_deopt_mh_handler_offset", 25, 0},
    {AT(orig_pc), "nmethod", "_orig_pc_offset", 0, 0},
    {AT(scopes_pcs), "nmethod", "_scopes_pcs_offset", 0, 0},
    {AT(scopes_pcs_end), "nmethod", "_dependencies_offset", 0, 22},
    {AT(scopes_pcs_end), "nmethod", "_scopes_data_offset", 25, 0},
    {AT(scopes_data), "CompiledMethod", "_scopes_data_begin", 0, 22},
    {AT(scopes_data), "nmethod", "_scopes_data_offset", 25, 0},
    {AT(metadata), "nmethod", "_metadata_offset", 0, 22},
    {AT(metadata), "CodeBlob", "_relocation_size", 25, 0},
    {AT(immutable_data), "nmethod", "_immutable_data", 25, 0},
    {AT(mutable_data), "CodeBlob", "_mutable_data", 25, 0},
    {AT(const_method), "Method", "_constMethod", 0, 0},
    {AT(constants), "ConstMethod", "_constants", 0, 0},
    {AT(const_words), "ConstMethod", "_constMethod_size", 0, 0},
    {AT(const_flags), "ConstMethod", "_flags", 0, 20},
    {AT(const_flags), "ConstMethod", "_flags._flags", 21, 0},
    {AT(code_size), "ConstMethod", "_code_size", 0, 0},
    {AT(name_index), "ConstMethod", "_name_index", 0, 0},
    {AT(signature_index), "ConstMethod", "_signature_index", 0, 0},
    {AT(const_size), "ConstMethod", NULL, 0, 0},
    {AT(pool_holder), "ConstantPool", "_pool_holder", 0, 0},
    {AT(source_file_index), "ConstantPool", "_source_file_name_index", 0, 0},
    {AT(pool_size), "ConstantPool", NULL, 0, 0},
    {AT(klass_name), "Klass", "_name", 0, 0},
    {AT(symbol_length), "Symbol", "_length", 0, 0},
    {AT(symbol_body), "Symbol", "_body", 0, 0},
};

static void find_offsets(struct vm_tables *tables, unsigned version, struct hotspot_layout *out)
{
    for (const struct wanted_field *wanted = wanted_fields; wanted < wanted_fields + COUNT_OF(wanted_fields);
         wanted++) {
        if (version < wanted->since || (wanted->until && version > wanted->until))
            continue;
        bool is_in_blob = wanted->at >= offsetof(struct hotspot_layout, blob_name) &&
                          wanted->at <= offsetof(struct hotspot_layout, mutable_data);
        u16 offset = (u16)(field(tables, wanted->type, wanted->name) + (is_in_blob ? out->block_size : 0));
        memcpy((char *)out + wanted->at, &offset, sizeof(offset));
    }
    out->block_read = out->block_size + out->nmethod_size;
    out->has_side_data = version >= 25;
    out->excluded = version >= 21;
}

/* False until the interpreter has been generated, and has given back the room that it did not need. */
static bool find_code(struct vm_tables *tables, struct hotspot_layout *out)
{
    u64 heaps = word_at(tables, field(tables, "CodeCache", "_heaps"));
    u64 count = (u32)word_at(tables, heaps + field(tables, "GrowableArrayBase", "_len"));
    u64 list = word_at(tables, heaps + field(tables, "GrowableArray<int>", "_data"));
    u64 low = field(tables, "VirtualSpace", "_low_boundary"), high = field(tables, "VirtualSpace", "_high_boundary");
    for (u64 i = 0; i < MIN(count, HOTSPOT_HEAPS_MAX); i++) {
        u64 heap = word_at(tables, list + 8 * i), memory = heap + field(tables, "CodeHeap", "_memory");
        out->heaps[i].start = word_at(tables, memory + low);
        out->heaps[i].size = word_at(tables, memory + high) - out->heaps[i].start;
        out->heaps[i].segment_map = word_at(tables, heap + field(tables, "CodeHeap", "_segmap") + low);
        out->segment_bits = (u16)word_at(tables, heap + field(tables, "CodeHeap", "_log2_segment_size"));
    }
    u64 queue = word_at(tables, field(tables, "AbstractInterpreter", "_code"));
    out->interpreter = word_at(tables, queue + field(tables, "StubQueue", "_stub_buffer"));
    out->interpreter_size = (u32)word_at(tables, queue + field(tables, "StubQueue", "_queue_end"));
    out->call_stub_return = word_at(tables, field(tables, "StubRoutines", "_call_stub_return_address"));
    u64 heap = word_at(tables, field(tables, "Universe", "_collectedHeap"));
    out->collections = heap + field(tables, "CollectedHeap", "_total_collections");
    return heap && out->interpreter_size && out->call_stub_return &&
           (u32)word_at(tables, queue + field(tables, "StubQueue", "_buffer_limit")) == out->interpreter_size;
}

static enum attachment attach(struct runtime *runtime, u64 base, struct foreign_memory *memory)
{
    scoped(vm_tables) struct vm_tables tables = {.memory = memory};
    for (size_t i = 0; i < EXPORTED_COUNT; i++)
        tables.exported[i] = word_at(&tables, base + runtime->layout[i]);
    read_tables(&tables);
    if (tables.has_failed_read)
        return NOT_READY;
    /* The tables do not describe encodings or frames, so only versions that have been tried count. */
    unsigned version = (u32)word_at(&tables, field(&tables, "Abstract_VM_Version", "_vm_major_version"));
    if (version != 17 && version != 21 && version != 25)
        return UNKNOWN_VERSION;
    struct hotspot_layout layout = {0};
    find_offsets(&tables, version, &layout);
    bool is_ready = find_code(&tables, &layout);
    memcpy(runtime->layout, &layout, sizeof(layout));
    return tables.lacks_something ? UNKNOWN_VERSION : is_ready && !tables.has_failed_read ? ATTACHED : NOT_READY;
}

/* A method that is on a stack can be unloaded only by a collection that starts later. */
static bool count_unloadings(const struct runtime *runtime, struct foreign_memory *memory, u32 *out)
{
    return foreign_memory_read_anew(memory, out, ((const struct hotspot_layout *)runtime->layout)->collections,
                                    sizeof(*out));
}

/* ---- Notes ---- */

static uint32_t read_step(struct reader *in, uint32_t excluded)
{
    enum {
        GOES_ON = 192
    };
    uint32_t value = 0, byte = GOES_ON;
    for (unsigned shift = 0; byte >= GOES_ON && shift < 30; shift += 6)
        value += ((byte = read_u8(in)) - excluded) << shift;
    return value >> 1 ^ -(value & 1);
}

/* The table is pairs of steps, in bytecodes and lines, that fit a byte or follow an escape. They are in no order. */
static uint32_t find_line(const struct code_parts *code, uint32_t position)
{
    enum {
        ESCAPE = 0xff
    };
    struct reader in = code->at[JAVA_LINES];
    uint32_t index = 0, line = 0, best_index = 0, best_line = 0, wanted = position ? position - 1 : 0;
    for (uint8_t byte; (byte = read_u8(&in));) {
        index += byte == ESCAPE ? read_step(&in, code->head->number) : byte >> 3;
        line += byte == ESCAPE ? read_step(&in, code->head->number) : byte & 7;
        if (index == wanted)
            return line;
        if (index < wanted && index >= best_index) {
            best_index = index;
            best_line = line;
        }
    }
    return in.overrun ? 0 : best_line;
}

static void add_dotted(struct buffer *out, const uint8_t *from, const uint8_t *to)
{
    for (; from < to; from++)
        vector_push(out, *from == '/' ? '.' : *from);
}

static const uint8_t *after_package(const uint8_t *from, const uint8_t *to)
{
    const uint8_t *slash = memrchr(from, '/', (size_t)(to - from));
    return slash ? slash + 1 : from;
}

/* `(I[Ljava/lang/String;)V` gives `(int, String[])`. */
static void add_parameters(struct buffer *out, struct reader in)
{
    static const char letters[] = "BCDFIJSZ";
    static const char *const types[] = {"byte", "char", "double", "float", "int", "long", "short", "boolean"};
    read_u8(&in);
    buffer_put(out, "(");
    for (uint8_t letter, dimensions = 0, count = 0; (letter = read_u8(&in)) && letter != ')';) {
        const uint8_t *end = letter == 'L' ? memchr(in.at, ';', reader_left(&in)) : NULL;
        dimensions += letter == '[';
        if (!end && !strchr(letters, letter))
            continue;
        buffer_put(out, count++ ? ", " : "");
        if (end)
            add_dotted(out, after_package(in.at, end), end);
        else
            buffer_put(out, types[strchr(letters, letter) - letters]);
        in.at = end ? end + 1 : in.at;
        for (; dimensions; dimensions--)
            buffer_put(out, "[]");
    }
    buffer_put(out, ")");
}

/* Without the address and the serial number that tell hidden classes apart, which differ from run to run. */
static const uint8_t *end_of_class(struct reader name)
{
    const uint8_t *lambda = memmem(name.at, reader_left(&name), "$$Lambda", strlen("$$Lambda"));
    const uint8_t *address = memmem(name.at, reader_left(&name), "+0x", strlen("+0x"));
    return !address ? name.end : lambda ? lambda + strlen("$$Lambda") : address;
}

static void describe_method(const struct code_parts *code, struct runtime_function *out)
{
    const uint8_t *start = code->at[JAVA_CLASS].at, *end = end_of_class(code->at[JAVA_CLASS]);
    const uint8_t *simple_name = after_package(start, end);
    out->origin = ORIGIN_JIT;
    out->first_line = find_line(code, 0);
    buffer_put(&out->module, "[java]");
    add_dotted(&out->namespace_name, start, simple_name - (simple_name > start));
    add_dotted(&out->name, start, end);
    buffer_put(&out->name, ".");
    buffer_append(&out->name, code->at[JAVA_NAME].at, reader_left(&code->at[JAVA_NAME]));
    buffer_append(&out->instance, out->name.at, out->name.count);
    add_parameters(&out->instance, code->at[JAVA_SIGNATURE]);
    if (reader_left(&code->at[JAVA_FILE]))
        buffer_append(&out->file, start, (size_t)(simple_name - start));
    buffer_append(&out->file, code->at[JAVA_FILE].at, reader_left(&code->at[JAVA_FILE]));
}

static void describe(const struct code_parts *code, struct runtime_function *out)
{
    if (code->head->form == JAVA_METHOD) {
        describe_method(code, out);
        return;
    }
    struct reader name = code->at[JAVA_NAME];
    out->origin = ORIGIN_NATIVE;
    buffer_put(&out->module, "[jvm]");
    buffer_printf(&out->name, "[%.*s]", (int)reader_left(&name), (const char *)name.at);
}

const struct runtime_support hotspot_support = {recognise, "libjvm.so", attach, count_unloadings, describe, find_line};
