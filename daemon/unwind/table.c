#include "daemon/unwind/table.h"

#include <sys/param.h>

#include "daemon/unwind/sources.h"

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

/* Takes rows in order, and closes each bucket once a row lies past it. */
struct packer {
    struct built_table *out;
    u32 next_bucket; /* the one being filled, counted from the table's first */
    u32 first_row;   /* its place; the row there holds at the bucket's first byte */
};

static void close_bucket(struct packer *packer)
{
    struct built_table *out = packer->out;
    size_t count = out->words.count - packer->first_row;
    if (packer->first_row % CHUNK_WORDS + count > CHUNK_WORDS) {
        size_t moved = roundup(packer->first_row, CHUNK_WORDS);
        vector_pad(&out->words, moved + count);
        /* The first row may belong to the bucket before as well, so it is copied and stays. */
        memmove(out->words.at + moved, out->words.at + packer->first_row, count * sizeof(u32));
        packer->first_row = (u32)moved;
    }
    bool fits = out->words.count <= TABLE_WORDS_MAX;
    out->words.at[out->table.index_at + packer->next_bucket++] = packer->first_row * BUCKET_SIZE + (u32)count - 1;
    packer->first_row = (u32)out->words.count - 1;
    if (!fits)
        out->table.buckets = packer->next_bucket - 1;
}

static void pack_row(struct packer *packer, u32 offset, u32 rule)
{
    struct built_table *out = packer->out;
    if (*vector_last(&out->words) / BUCKET_SIZE == rule)
        return;
    u32 bucket = offset / BUCKET_SIZE - out->table.first_bucket;
    while (packer->next_bucket < MIN(bucket, out->table.buckets))
        close_bucket(packer);
    if (packer->next_bucket >= out->table.buckets)
        return;
    if (offset % BUCKET_SIZE == 0)
        packer->first_row = (u32)out->words.count;
    vector_push(&out->words, rule * BUCKET_SIZE + offset % BUCKET_SIZE);
}

static void pack(const struct row_set *set, struct built_table *out)
{
    u32 first_bucket = set->stretches.at[0].start / BUCKET_SIZE;
    u32 buckets = MIN(vector_last(&set->stretches)->end / BUCKET_SIZE + 1 - first_bucket, TABLE_WORDS_MAX / 4);
    out->table = (struct table){0, (u32)set->rules.count * RULE_WORDS, first_bucket, buckets, 0};
    vector_reserve(&out->words, out->table.index_at + buckets + set->rows.count + set->stretches.count + CHUNK_WORDS);
    vector_pad(&out->words, out->table.index_at + buckets + 1);
    memcpy(out->words.at, set->rules.at, set->rules.count * sizeof(struct rule));

    struct packer packer = {out, 0, (u32)out->words.count - 1};
    vector_each (stretch, &set->stretches) {
        const struct row *row = &set->rows.at[stretch->first_row];
        for (u32 i = 0; i < stretch->row_count && row[i].offset < stretch->end; i++)
            pack_row(&packer, row[i].offset, row[i].rule);
        if (stretch == vector_last(&set->stretches) || stretch[1].start > stretch->end)
            pack_row(&packer, stretch->end, 0);
    }
    while (packer.next_bucket < out->table.buckets)
        close_bucket(&packer);
    vector_pad(&out->words, roundup(out->words.count, CHUNK_WORDS));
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
        pack(&set, out);
}

void built_table_cleanup(struct built_table *table)
{
    vector_free(&table->words);
}
