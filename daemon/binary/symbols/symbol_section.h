/* A symbol section of either ELF class, read in place. */
#pragma once

#include "daemon/binary/elf/elf_file.h"

struct symbol_section {
    const struct elf_file *file;
    struct reader symbols, names;
    size_t count;
};

/* `.symtab` or `.dynsym`; empty if it, or the file, is absent. */
struct symbol_section symbol_section_open(const struct elf_file *file, const char *name);
/* Zeroed if the index is out of range. */
GElf_Sym symbol_section_get(const struct symbol_section *section, size_t index);
const char *symbol_section_name(const struct symbol_section *section, size_t index);
