#include "daemon/binary/unwind/table.h"

#include <sys/param.h>

#include "daemon/binary/unwind/packing.h"
#include "daemon/binary/unwind/sources.h"

#ifdef ARCH_ARM64
#define THIS_MACHINE EM_AARCH64
#else
#define THIS_MACHINE EM_X86_64
#endif

enum {
    FUNCTION_ALIGNMENT = 16,
    GAP_PIECE_MAX = 1 << 20, /* bounds the memory that inference takes */
    INFERRED_MAX = 16 << 20, /* and this its time */
};

struct gap_search {
    struct row_set *set;
    size_t budget;
};

static void infer_gap(struct gap_search *search, u64 start, u64 end, u64 offset_to_address)
{
    const struct elf_file *file = search->set->file;
    if (end - start < FUNCTION_ALIGNMENT && end % FUNCTION_ALIGNMENT == 0 && !is_cheap_to_read(file))
        return;
    struct reader gap = elf_file_part(file, start, MIN(end - start, search->budget));
    if (add_v8_rows(search->set, start + offset_to_address, gap)) {
        search->budget -= reader_left(&gap);
        return;
    }
    for (u64 size = 0; start < end && search->budget; start += size, search->budget -= size) {
        size = MIN(end - start, MIN(GAP_PIECE_MAX, search->budget));
        struct reader rest = reader_from(file->bytes, start), code = read_part(&rest, size);
        if (code.overrun)
            return;
        add_inferred_rows(search->set, start + offset_to_address, code);
    }
}

static void infer_section(struct gap_search *search, const GElf_Shdr *section)
{
    u64 at = section->sh_offset, end = at + MIN(section->sh_size, UINT32_MAX), to_address = section->sh_addr - at;
    for (size_t i = 0; i < search->set->sorted_count && at < end; i++) {
        struct stretch covered = search->set->stretches.at[i];
        if (covered.start > at)
            infer_gap(search, at, MIN(covered.start, end), to_address);
        at = MAX(at, covered.end);
    }
    if (at < end)
        infer_gap(search, at, end, to_address);
}

static void infer_gaps(struct row_set *set)
{
    enum {
        CODE_SECTIONS_MAX = 256
    };
    struct gap_search search = {set, INFERRED_MAX};
    int count = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; count < CODE_SECTIONS_MAX && (section = elf_nextscn(set->file->elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS && header.sh_flags & SHF_EXECINSTR) {
            infer_section(&search, &header);
            count++;
        }
    }
}

void table_build(const struct elf_file *file, struct built_table *out)
{
    *out = (struct built_table){0};
    if (file->header.e_machine != THIS_MACHINE || file->header.e_ident[EI_CLASS] != ELFCLASS64)
        return;
    scoped(row_set) struct row_set set = row_set_new(file);
    add_go_rows(&set);
    add_cfi_rows(&set);
    row_set_sort(&set);
    infer_gaps(&set);
    row_set_sort(&set);
    if (set.stretches.count)
        table_pack(&set, out);
}

void built_table_cleanup(struct built_table *table)
{
    vector_free(&table->words);
}
