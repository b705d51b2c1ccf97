/* The function symbols of a binary, its debug file and its MiniDebugInfo as one table, indexed on first use. */
#pragma once

#include "daemon/binary/elf/elf_file.h"

struct symbol_table;

/* Either of the last two may be NULL. The files must outlive the table. */
struct symbol_table *symbol_table_new(const struct elf_file *binary, const struct elf_file *debug,
                                      const struct elf_file *mini_debug);
void symbol_table_free(struct symbol_table *table);

/* The symbol that covers an address, or NULL. For `f.cold` it may be the best alias of `f`. */
const char *symbol_table_find(struct symbol_table *table, uint64_t address);
/* The start of the FDE that covers an address, or else the address. */
uint64_t symbol_table_code_start(struct symbol_table *table, uint64_t address);
