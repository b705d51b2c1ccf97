#include "daemon/runtimes/runtime.h"

#include <fnmatch.h>
#include <iconv.h>

#include "daemon/binary/symbols/symbol_section.h"
#include "daemon/runtimes/context_sources.h"

#define DECLARE_SUPPORT(NAME, name) extern const struct runtime_support name##_support;
FOR_EACH_RUNTIME(DECLARE_SUPPORT)

const struct runtime_support *runtime_support(unsigned kind)
{
#define LIST_SUPPORT(NAME, name) [RUNTIME_##NAME] = &name##_support,
    static const struct runtime_support *const all[RUNTIME_COUNT] = {FOR_EACH_RUNTIME(LIST_SUPPORT)};
    return kind < RUNTIME_COUNT ? all[kind] : NULL;
}

u64 runtime_distance(const struct elf_file *file, u64 address)
{
    vector_each (segment, &file->segments)
        if (segment->p_flags & PF_X)
            return address - (segment->p_vaddr - segment->p_offset);
    return 0;
}

static void recognise_language(const struct elf_file *file, struct runtime *out)
{
    for (u8 kind = RUNTIME_NONE + 1; kind < (u8)RUNTIME_COUNT; kind++) {
        const struct runtime_support *support = runtime_support(kind);
        *out = (struct runtime){kind, .is_interpreter = support->is_interpreter, .is_generator = support->is_generator};
        if (support->recognise(file, out))
            return;
    }
    *out = (struct runtime){0};
}

void runtime_recognise(const struct elf_file *file, struct runtime *out)
{
    *out = (struct runtime){0};
    if (elf_file_word_size(file) != 8)
        return;
    recognise_language(file, out);
    context_recognise(file, &out->context);
    /* BOLT adds a second segment of code. */
    vector_each (segment, &file->segments) {
        if (segment->p_flags & PF_X) {
            out->shifted_from = (u32)(segment->p_offset & -(u64)getpagesize());
            out->shift = runtime_distance(file, segment->p_vaddr) - segment->p_offset;
        }
    }
}

bool runtime_is_interpreter(const struct elf_file *file)
{
    for (unsigned kind = RUNTIME_NONE + 1; kind < RUNTIME_COUNT; kind++)
        if (runtime_support(kind)->symbol && runtime_symbol(file, runtime_support(kind)->symbol).st_value)
            return true;
    return false;
}

bool runtime_has_library(const char *name)
{
    for (unsigned kind = RUNTIME_NONE + 1; kind < RUNTIME_COUNT; kind++)
        if (runtime_support(kind)->library && !fnmatch(runtime_support(kind)->library, name, FNM_EXTMATCH))
            return true;
    return false;
}

static GElf_Sym find_symbol(struct symbol_section symbols, const char *name)
{
    /* Every file is asked, and nearly none has the name. */
    if (!symbols.count || !memmem(symbols.names.at, reader_left(&symbols.names), name, strlen(name) + 1))
        return (GElf_Sym){0};
    for (size_t i = 0; i < symbols.count; i++)
        if (symbol_section_get(&symbols, i).st_shndx && !strcmp(symbol_section_name(&symbols, i), name))
            return symbol_section_get(&symbols, i);
    return (GElf_Sym){0};
}

GElf_Sym runtime_symbol(const struct elf_file *file, const char *name)
{
    struct symbol_section symbols = symbol_section_open(file, ".dynsym");
    if (symbols.count <= 1)
        return runtime_private_symbol(file, name);
    return elf_file_may_export(file, name) ? find_symbol(symbols, name) : (GElf_Sym){0};
}

GElf_Sym runtime_private_symbol(const struct elf_file *file, const char *name)
{
    return find_symbol(symbol_section_open(file, ".symtab"), name);
}

struct code_parts code_parts_of(const struct code_record *record)
{
    struct code_parts parts = {.head = record};
    struct reader bytes = reader_of(record + 1, record->record.size - sizeof(*record));
    for (size_t i = 0; i < CODE_PARTS; i++)
        parts.at[i] = read_part(&bytes, record->sizes[i]);
    return parts;
}

/* glibc has this conversion built in. Others, such as from UTF-16, need modules that a small image lacks. */
void runtime_append_characters(struct buffer *out, const uint32_t *characters, size_t count)
{
    static iconv_t to_utf8;
    to_utf8 = to_utf8 ? to_utf8 : iconv_open("UTF-8//TRANSLIT", "WCHAR_T");
    size_t size = count * sizeof(*characters), room = size;
    iconv(to_utf8, &(char *){(char *)characters}, &size, &(char *){(char *)vector_extend(out, room)}, &room);
    out->count -= room;
}

void runtime_function_clear(struct runtime_function *function)
{
    function->name.count = function->instance.count = function->namespace_name.count = 0;
    function->module.count = function->file.count = function->first_line = 0;
}

void runtime_function_cleanup(struct runtime_function *function)
{
    vector_free(&function->name);
    vector_free(&function->instance);
    vector_free(&function->namespace_name);
    vector_free(&function->module);
    vector_free(&function->file);
}
