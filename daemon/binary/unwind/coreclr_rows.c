/*
 * A call through a .NET interface that has many targets goes through ResolveWorkerChainLookupAsmStub. The stub that
 * jumps there has pushed two registers, of which its CFI says nothing. The library is stripped, so the function
 * is known by its bytes on x86-64.
 */
#include "daemon/binary/unwind/sources.h"

static const char exported[] = "g_dacTable";
/* From its start to the end of its search. */
static const char opening[] = "\x48\xc7\xc0\x01\x00\x00\x00\x4c\x21\xd8\x58\x75\x36\x48\x8b\x40\x18\x48\x85\xc0\x74\x2d"
                              "\x48\x3b\x10\x75\xf2\x4c\x3b\x50\x08\x75\xec";

enum {
    FUNCTION_SIZE = 0x4b
};

void add_coreclr_rows(struct row_set *set)
{
    static const struct {
        u8 offset, pushes;
    } rows[] = {{0, 2}, {0x0b, 1}, {0x33, 0}, {0x35, 1}, {0x44, 0}, {0x46, 1}};
    struct reader names = elf_file_section_span(set->file, ".dynstr").bytes;
    if (!elf_file_may_export(set->file, exported) || !reader_left(&names) ||
        !memmem(names.at, reader_left(&names), exported, sizeof(exported)))
        return;
    struct elf_span text = elf_file_section_span(set->file, ".text");
    const u8 *found =
        reader_left(&text.bytes) ? memmem(text.bytes.at, reader_left(&text.bytes), opening, sizeof(opening) - 1) : NULL;
    u64 start = found ? text.address + (u64)(found - text.bytes.at) : 0;
    if (!found || !row_set_begin(set, start, start + FUNCTION_SIZE))
        return;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct rule rule = rule_at_entry();
        rule.offset += 8 * rows[i].pushes;
        row_set_add(set, start + rows[i].offset, &rule);
    }
}
