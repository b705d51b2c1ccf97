#include "daemon/runtimes/hotspot_tables.h"

#include <sys/param.h>

#include "common/hash.h"

enum {
    TABLE_ROWS_MAX = 8192
};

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
    EXPORTED_COUNT,
    STUB_LIST = EXPORTED_COUNT
};

bool vm_tables_locate(const struct elf_file *file, struct runtime *out)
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
        u64 address = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? runtime_symbol(file, names[i]).st_value : 0;
        if (!address)
            return false;
        out->layout[i] = runtime_distance(file, address);
    }
    u64 stub_list = runtime_private_symbol(file, "_ZN12StubCodeDesc5_listE").st_value;
    out->layout[STUB_LIST] = stub_list ? runtime_distance(file, stub_list) : 0;
    return true;
}

void vm_tables_cleanup(struct vm_tables *tables)
{
    id_map_free(&tables->place_of_name);
    vector_free(&tables->values);
}

u64 vm_word(struct vm_tables *tables, u64 address)
{
    u64 word = 0;
    tables->has_failed_read |= !foreign_memory_read(tables->memory, &word, address, sizeof(word));
    return word;
}

struct vm_text vm_string(struct vm_tables *tables, u64 address)
{
    struct vm_text text = {""};
    foreign_memory_read(tables->memory, text.at, address, VM_TEXT_MAX);
    return text;
}

static u64 hash_text_at(struct vm_tables *tables, u64 pointer, u64 seed)
{
    return hash_string(vm_string(tables, vm_word(tables, pointer)).at, seed);
}

static void add_value(struct vm_tables *tables, u64 name, u64 value)
{
    vector_push(&tables->values, value);
    id_map_set(&tables->place_of_name, name, (uint32_t)tables->values.count);
}

void vm_tables_read(struct vm_tables *tables, const struct runtime *located, u64 base)
{
    u64 at[EXPORTED_COUNT];
    for (size_t i = 0; i < EXPORTED_COUNT; i++)
        at[i] = vm_word(tables, base + located->layout[i]);
    for (u64 row = at[FIELDS], i = 0; i < TABLE_ROWS_MAX && vm_word(tables, row + at[FIELD_TYPE]);
         i++, row += at[FIELD_STRIDE])
        add_value(tables, hash_text_at(tables, row + at[FIELD_NAME], hash_text_at(tables, row + at[FIELD_TYPE], 0)),
                  vm_word(tables, row + at[FIELD_OFFSET]) + vm_word(tables, row + at[FIELD_ADDRESS]));
    for (u64 row = at[TYPES], i = 0; i < TABLE_ROWS_MAX && vm_word(tables, row + at[TYPE_NAME]);
         i++, row += at[TYPE_STRIDE])
        add_value(tables, hash_text_at(tables, row + at[TYPE_NAME], 0), vm_word(tables, row + at[TYPE_SIZE]));
    tables->stub_list = located->layout[STUB_LIST] ? base + located->layout[STUB_LIST] : 0;
    /* Up to JDK 8, HotSpot had version numbers of its own: that JDK's is 25. */
    tables->version =
        vm_has(tables, "CodeCache", "_heap") ? 8 : (u32)vm_value(tables, 0, "Abstract_VM_Version", "_vm_major_version");
}

static uint32_t place_of(const struct vm_tables *tables, const char *type, const char *name)
{
    u64 hash = hash_string(type, 0);
    return id_map_get(&tables->place_of_name, name ? hash_string(name, hash) : hash);
}

bool vm_has(const struct vm_tables *tables, const char *type, const char *name)
{
    return place_of(tables, type, name);
}

u64 vm_field(struct vm_tables *tables, const char *type, const char *name)
{
    uint32_t place = place_of(tables, type, name);
    if (!place && !tables->lacking_type) {
        tables->lacking_type = type;
        tables->lacking_name = name;
    }
    return place ? tables->values.at[place - 1] : 0;
}

u64 vm_value(struct vm_tables *tables, u64 object, const char *type, const char *name)
{
    return vm_word(tables, object + vm_field(tables, type, name));
}

struct vm_text vm_symbol(struct vm_tables *tables, u64 symbol)
{
    struct vm_text text = vm_string(tables, symbol + vm_field(tables, "Symbol", "_body"));
    u16 length = (u16)vm_value(tables, symbol, "Symbol", "_length");
    text.at[MIN(length, VM_TEXT_MAX)] = 0;
    return text;
}

bool vm_flag_is_on(struct vm_tables *tables, const char *name)
{
    const char *type = tables->version >= 11 ? "JVMFlag" : "Flag";
    u64 flag = vm_value(tables, 0, type, "flags"), count = vm_value(tables, 0, type, "numFlags");
    u64 size = vm_field(tables, type, NULL), name_at = vm_field(tables, type, "_name");
    for (u64 i = 0; i < MIN(count, TABLE_ROWS_MAX); i++, flag += size)
        if (!strcmp(vm_string(tables, vm_word(tables, flag + name_at)).at, name))
            return (u8)vm_word(tables, vm_value(tables, flag, type, "_addr"));
    return false;
}

u64 vm_known_classes(struct vm_tables *tables)
{
    return tables->version >= 17
               ? vm_field(tables, "vmClasses", "_klasses[static_cast<int>(vmClassID::Object_klass_knum)]")
               : vm_field(tables, "SystemDictionary", "_well_known_klasses[SystemDictionary::Object_klass_knum]");
}

u64 vm_class_symbol(struct vm_tables *tables, u64 klass, u64 index)
{
    u64 pool = vm_value(tables, klass, "InstanceKlass", "_constants");
    return vm_word(tables, pool + vm_field(tables, "ConstantPool", NULL) + 8 * index);
}

u64 vm_find_method(struct vm_tables *tables, u64 klass, const char *name)
{
    u64 methods = vm_value(tables, klass, "InstanceKlass", "_methods");
    u32 count = (u32)vm_value(tables, methods, "Array<int>", "_length");
    for (u64 i = 0; i < MIN(count, TABLE_ROWS_MAX); i++) {
        u64 method = vm_value(tables, methods + 8 * i, "Array<Method*>", "_data");
        u16 index =
            (u16)vm_value(tables, vm_value(tables, method, "Method", "_constMethod"), "ConstMethod", "_name_index");
        if (!strcmp(vm_symbol(tables, vm_class_symbol(tables, klass, index)).at, name))
            return method;
    }
    return 0;
}

uint32_t vm_read_packed(struct reader *in, uint32_t excluded)
{
    enum {
        GOES_ON = 192
    };
    uint32_t value = 0, byte = GOES_ON;
    for (unsigned shift = 0; byte >= GOES_ON && shift < 30; shift += 6)
        value += ((byte = read_u8(in)) - excluded) << shift;
    return value;
}
