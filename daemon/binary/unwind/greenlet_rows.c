/*
 * A greenlet starts in the middle of the stack of the one that first switched to it, and later runs under whichever
 * frames lie there. So the function that starts it is a root, whatever its CFI says.
 */
#include "daemon/binary/unwind/sources.h"

/* greenlet::UserGreenlet::inner_bootstrap, whose parameters vary */
static const char entry_name[] = "_ZN8greenlet12UserGreenlet15inner_bootstrapE";

void add_greenlet_rows(struct row_set *set)
{
    if (!is_cheap_to_read(set->file))
        return;
    struct reader names = elf_file_section_span(set->file, ".dynstr").bytes;
    struct reader symbols = elf_file_section_span(set->file, ".dynsym").bytes;
    const u8 *name = reader_left(&names) ? memmem(names.at, reader_left(&names), entry_name, strlen(entry_name)) : NULL;
    for (Elf64_Sym symbol; name && reader_left(&symbols) >= sizeof(symbol);) {
        memcpy(&symbol, read_bytes(&symbols, sizeof(symbol)), sizeof(symbol));
        if (symbol.st_name == name - names.at && row_set_begin(set, symbol.st_value, symbol.st_value + symbol.st_size))
            row_set_add(set, symbol.st_value, &(struct rule){.kind = RULE_ROOT});
    }
}
