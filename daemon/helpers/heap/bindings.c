#include "daemon/helpers/heap/bindings.h"

#include <link.h>
#include <stdbool.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers

#ifdef __aarch64__
#define JUMP_SLOT R_AARCH64_JUMP_SLOT
#define IS_POINTER(type) ((type) == R_AARCH64_GLOB_DAT || (type) == R_AARCH64_ABS64)
#else
#define JUMP_SLOT R_X86_64_JUMP_SLOT
#define IS_POINTER(type) ((type) == R_X86_64_GLOB_DAT || (type) == R_X86_64_64)
#endif

enum {
    OLD_VERSION = 0x8000
};

struct object {
    const struct dl_phdr_info *loaded;
    const Elf64_Sym *symbols;
    const char *names;
    const Elf64_Half *versions;
    const u32 *gnu_hash, *sysv_hash;
    const Elf64_Rela *relocations, *plt_relocations;
    size_t relocation_count, relative_count, plt_count;
};

/* A sanitizer's strcmp does not work yet when the first objects start. */
static bool is_same_name(const char *left, const char *right)
{
    while (*left && *left == *right)
        left++, right++;
    return *left == *right;
}

static const Elf64_Phdr *segment_at(const struct dl_phdr_info *loaded, u32 type, u64 address)
{
    for (const Elf64_Phdr *segment = loaded->dlpi_phdr; segment < loaded->dlpi_phdr + loaded->dlpi_phnum; segment++)
        if (segment->p_type == type && address - loaded->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return segment;
    return NULL;
}

static bool is_this_library(const struct dl_phdr_info *loaded)
{
    return segment_at(loaded, PT_LOAD, (u64)is_this_library);
}

static const Elf64_Dyn *dynamic_section(const struct dl_phdr_info *loaded)
{
    for (int i = 0; i < loaded->dlpi_phnum; i++)
        if (loaded->dlpi_phdr[i].p_type == PT_DYNAMIC)
            return (const void *)(loaded->dlpi_addr + loaded->dlpi_phdr[i].p_vaddr);
    return NULL;
}

static struct object read_object(const struct dl_phdr_info *loaded)
{
    struct object object = {.loaded = loaded};
    for (const Elf64_Dyn *entry = dynamic_section(loaded); entry && entry->d_tag != DT_NULL; entry++) {
        u64 value = entry->d_un.d_val;
        /* glibc relocates most of these entries, and musl none. */
        const void *table = (const void *)(segment_at(loaded, PT_LOAD, value) ? value : loaded->dlpi_addr + value);
        switch (entry->d_tag) {
        case DT_SYMTAB:
            object.symbols = table;
            break;
        case DT_STRTAB:
            object.names = table;
            break;
        case DT_VERSYM:
            object.versions = table;
            break;
        case DT_GNU_HASH:
            object.gnu_hash = table;
            break;
        case DT_HASH:
            object.sysv_hash = table;
            break;
        case DT_RELA:
            object.relocations = table;
            break;
        case DT_JMPREL:
            object.plt_relocations = table;
            break;
        case DT_RELASZ:
            object.relocation_count = value / sizeof(Elf64_Rela);
            break;
        case DT_RELACOUNT:
            object.relative_count = value;
            break;
        case DT_PLTRELSZ:
            object.plt_count = value / sizeof(Elf64_Rela);
            break;
        default:
            break;
        }
    }
    return object.symbols && object.names ? object : (struct object){.loaded = loaded};
}

static bool defines(const struct object *object, u32 number, const char *name)
{
    const Elf64_Sym *symbol = &object->symbols[number];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
           !(object->versions && object->versions[number] & OLD_VERSION) &&
           is_same_name(object->names + symbol->st_name, name);
}

static u32 search_gnu_hash(const struct object *object, const char *name)
{
    u32 hash = 5381, bucket_count = object->gnu_hash[0], first_hashed = object->gnu_hash[1];
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (u8)*letter;
    const u32 *buckets = object->gnu_hash + 4 + 2 * (size_t)object->gnu_hash[2], *chains = buckets + bucket_count;
    for (u32 number = bucket_count ? buckets[hash % bucket_count] : 0; number; number++) {
        u32 link = chains[number - first_hashed];
        if ((link | 1) == (hash | 1) && defines(object, number, name))
            return number;
        if (link & 1)
            break;
    }
    return 0;
}

/* The symbol's number, or 0. Few objects have only the old kind of hash table, which at least counts the symbols. */
static u32 find_symbol(const struct object *object, const char *name)
{
    if (object->gnu_hash)
        return search_gnu_hash(object, name);
    for (u32 number = 1; object->sysv_hash && number < object->sysv_hash[1]; number++)
        if (defines(object, number, name))
            return number;
    return 0;
}

struct definitions {
    const char *name;
    u64 within; /* an address in the only object to search, or 0 */
    u64 first;
    unsigned count;
};

static int add_definition(struct dl_phdr_info *loaded, size_t size __attribute__((unused)), void *context)
{
    struct definitions *found = context;
    if (is_this_library(loaded) || (found->within && !segment_at(loaded, PT_LOAD, found->within)))
        return 0;
    struct object object = read_object(loaded);
    u32 number = find_symbol(&object, found->name);
    if (number && !found->count++)
        found->first = loaded->dlpi_addr + object.symbols[number].st_value;
    return 0;
}

static struct definitions find_definitions(const char *name, u64 within)
{
    struct definitions found = {.name = name, .within = within};
    dl_iterate_phdr(add_definition, &found);
    return found;
}

heap_function *bindings_find(const char *name)
{
    return (heap_function *)find_definitions(name, 0).first;
}

heap_function *bindings_find_in(u64 address, const char *name)
{
    return (heap_function *)find_definitions(name, address).first;
}

static void write_read_only(u64 *word, u64 value)
{
    u64 page_size = getauxval(AT_PAGESZ), page = (u64)word & -page_size;
    if (syscall(SYS_mprotect, page, page_size, PROT_READ | PROT_WRITE))
        return;
    *word = value;
    syscall(SYS_mprotect, page, page_size, PROT_READ);
}

/* The loaders pass over a symbol whose value is 0. */
static int unexport_symbol(struct dl_phdr_info *loaded, size_t size __attribute__((unused)), void *name)
{
    if (!is_this_library(loaded))
        return 0;
    struct object object = read_object(loaded);
    u32 number = find_symbol(&object, name);
    if (number)
        write_read_only((u64 *)&object.symbols[number].st_value, 0);
    return 1;
}

void bindings_unexport(const char *name)
{
    dl_iterate_phdr(unexport_symbol, (void *)name);
}

/* The loader has made the whole pages of PT_GNU_RELRO read-only. */
static void write_slot(const struct dl_phdr_info *loaded, u64 *slot, u64 value)
{
    const Elf64_Phdr *segment = segment_at(loaded, PT_LOAD, (u64)slot);
    if (!segment || !(segment->p_flags & PF_W))
        return;
    if (segment_at(loaded, PT_GNU_RELRO, (u64)slot | (getauxval(AT_PAGESZ) - 1)))
        write_read_only(slot, value);
    else
        *slot = value;
}

/*
 * The call must reach the same function as before. For a slot that is not bound yet, that is certain only if the
 * function has a single definition.
 */
static void redirect_slot(const struct object *object, const Elf64_Rela *relocation, struct hook *hook)
{
    u64 *slot = (u64 *)(object->loaded->dlpi_addr + relocation->r_offset), target = *slot;
    if (!target || target == (u64)hook->function || (!hook->next && !hook->is_optional))
        return;
    bool is_lazy = ELF64_R_TYPE(relocation->r_info) == JUMP_SLOT && segment_at(object->loaded, PT_LOAD, target);
    if (is_lazy || !hook->next) {
        struct definitions found = find_definitions(hook->name, 0);
        if (is_lazy)
            target = found.count == 1 ? found.first : 0;
        if (!hook->next && target == found.first)
            hook->next = (heap_function *)target;
    }
    if (target && target == (u64)hook->next)
        write_slot(object->loaded, slot, (u64)hook->function);
}

struct redirection {
    u64 address;
    struct hook *hooks;
    size_t count;
};

static void redirect_relocation(const struct object *object, const Elf64_Rela *relocation,
                                const struct redirection *wanted)
{
    u32 type = ELF64_R_TYPE(relocation->r_info);
    const Elf64_Sym *symbol = &object->symbols[ELF64_R_SYM(relocation->r_info)];
    if (type != JUMP_SLOT && !IS_POINTER(type))
        return;
    const char *name = object->names + symbol->st_name;
    bool is_cxx = name[0] == '_' && name[1] == 'Z';
    /* Most names in a large program are those of C++ classes. */
    if (is_cxx && name[2] != 'n' && name[2] != 'd')
        return;
    /* An allocator's calls to its own functions stay as they are. The C++ library is also a user of its operators. */
    if (!is_cxx && symbol->st_shndx != SHN_UNDEF)
        return;
    for (struct hook *hook = wanted->hooks; hook < wanted->hooks + wanted->count; hook++)
        if (is_same_name(name, hook->name))
            redirect_slot(object, relocation, hook);
}

static int redirect_object(struct dl_phdr_info *loaded, size_t size __attribute__((unused)), void *context)
{
    const struct redirection *wanted = context;
    if (!segment_at(loaded, PT_LOAD, wanted->address))
        return 0;
    struct object object = read_object(loaded);
    for (size_t i = object.relative_count; object.relocations && i < object.relocation_count; i++)
        redirect_relocation(&object, &object.relocations[i], wanted);
    for (size_t i = 0; object.plt_relocations && i < object.plt_count; i++)
        redirect_relocation(&object, &object.plt_relocations[i], wanted);
    return 1;
}

void bindings_redirect(u64 address, struct hook *hooks, size_t count)
{
    dl_iterate_phdr(redirect_object, &(struct redirection){address, hooks, count});
}

// NOLINTEND(performance-no-int-to-ptr)
