/* Reads a running HotSpot JVM through the tables of its C++ types and fields that it exports for debuggers. */
#pragma once

#include "common/id_map.h"
#include "daemon/runtimes/runtime.h"

enum {
    VM_TEXT_MAX = 64
};

struct vm_text {
    char at[VM_TEXT_MAX + 1];
};

struct vm_tables {
    struct foreign_memory *memory;
    struct id_map place_of_name;
    VECTOR(u64) values;
    unsigned version; /* of the JDK */
    u64 stub_list;    /* The address of StubCodeDesc::_list, which the tables leave out; 0 in a stripped library. */
    /* The first field or type that was asked for in vain. */
    const char *lacking_type, *lacking_name;
    bool has_failed_read;
};

/* The tables are filled in as the library loads, so its file only says where they are. False if it has none. */
bool vm_tables_locate(const struct elf_file *file, struct runtime *out);
void vm_tables_read(struct vm_tables *tables, const struct runtime *located, u64 base);
void vm_tables_cleanup(struct vm_tables *tables);

bool vm_has(const struct vm_tables *tables, const char *type, const char *name);
/* A field's offset or a static field's address; with no name, the type's size. */
u64 vm_field(struct vm_tables *tables, const char *type, const char *name);
/* 0 if it cannot be read. */
u64 vm_word(struct vm_tables *tables, u64 address);
/* The word at a field of an object. For a static field, `object` is 0. */
u64 vm_value(struct vm_tables *tables, u64 object, const char *type, const char *name);
/* These are cut to fit. */
struct vm_text vm_string(struct vm_tables *tables, u64 address);
struct vm_text vm_symbol(struct vm_tables *tables, u64 symbol);
/* Whether the JVM has a boolean -XX option of that name, and it is on. */
bool vm_flag_is_on(struct vm_tables *tables, const char *name);

/* The address of the array of the classes that the JVM itself needs. The first is java.lang.Object. */
u64 vm_known_classes(struct vm_tables *tables);
/* The symbol at an index in a class's constant pool. */
u64 vm_class_symbol(struct vm_tables *tables, u64 klass, u64 index);
/* A class's first method of that name, or 0. */
u64 vm_find_method(struct vm_tables *tables, u64 klass, const char *name);

/* A number as the JVM packs it, in up to five bytes, to each of which `excluded` has been added. */
uint32_t vm_read_packed(struct reader *in, uint32_t excluded);
