#include "daemon/binary/symbols/symbol_section.h"

static size_t symbol_size(const struct elf_file *file)
{
    return elf_file_word_size(file) == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

struct symbol_section symbol_section_open(const struct elf_file *file, const char *name)
{
    GElf_Shdr symbols, names;
    if (!file || !elf_file_section(file, name, &symbols) ||
        !gelf_getshdr(elf_getscn(file->elf, symbols.sh_link), &names))
        return (struct symbol_section){0};
    struct symbol_section section = {
        .file = file,
        .symbols = elf_file_part(file, symbols.sh_offset, symbols.sh_size),
        .names = elf_file_part(file, names.sh_offset, names.sh_size),
    };
    /* With a NUL at the end, every name ends, and none needs measuring. */
    if (reader_left(&section.names) && !section.names.end[-1])
        section.count = reader_left(&section.symbols) / symbol_size(file);
    return section;
}

GElf_Sym symbol_section_get(const struct symbol_section *section, size_t index)
{
    GElf_Sym symbol = {0};
    if (index >= section->count)
        return symbol;
    if (symbol_size(section->file) == sizeof(symbol)) {
        memcpy(&symbol, section->symbols.at + index * sizeof(symbol), sizeof(symbol));
        return symbol;
    }
    Elf32_Sym small;
    memcpy(&small, section->symbols.at + index * sizeof(small), sizeof(small));
    return (GElf_Sym){small.st_name, small.st_info, small.st_other, small.st_shndx, small.st_value, small.st_size};
}

const char *symbol_section_name(const struct symbol_section *section, size_t index)
{
    uint32_t offset = symbol_section_get(section, index).st_name;
    return offset && offset < reader_left(&section->names) ? (const char *)section->names.at + offset : "";
}
