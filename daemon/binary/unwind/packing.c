#include "daemon/binary/unwind/packing.h"

#include <sys/param.h>

/* Takes rows in order, and closes each bucket once a row lies past it. */
struct packer {
    struct built_table *out;
    u32 bucket;                   /* the one being filled, counted from the table's first */
    struct row rows[BUCKET_SIZE]; /* its own; the first holds at its first byte */
    u32 count;
    bool repeats_last_row; /* its first is the last that was written */
    u32 place;             /* of the next row */
    u32 code_count;        /* in the chunk of that place */
    u32 *code_of_rule;     /* of any chunk: it counts only if this one agrees */
};

static struct chunk *last_chunk(const struct packer *packer)
{
    return (struct chunk *)packer->out->words.at + packer->place / CHUNK_ROWS;
}

static bool has_code(const struct packer *packer, u32 rule)
{
    u32 code = packer->code_of_rule[rule];
    return code < packer->code_count && last_chunk(packer)->words[CHUNK_WORDS - 1 - code] == rule;
}

static bool fits_in_chunk(const struct packer *packer, u32 codes)
{
    return codes <= CHUNK_CODES && packer->place % CHUNK_ROWS + packer->count + 2 * codes <= CHUNK_ROWS;
}

static bool has_room_for_bucket(const struct packer *packer)
{
    if (fits_in_chunk(packer, packer->code_count + packer->count))
        return true;
    u32 codes = packer->code_count;
    for (u32 i = 0; i < packer->count; i++)
        codes += !has_code(packer, packer->rows[i].rule);
    return fits_in_chunk(packer, codes);
}

static void write_row(struct packer *packer, struct row row)
{
    if (!has_code(packer, row.rule)) {
        packer->code_of_rule[row.rule] = packer->code_count;
        last_chunk(packer)->words[CHUNK_WORDS - 1 - packer->code_count++] = row.rule;
    }
    u16 packed = (u16)(packer->code_of_rule[row.rule] * BUCKET_SIZE + row.offset);
    last_chunk(packer)->rows[packer->place % CHUNK_ROWS] = packed;
    packer->place++;
}

static void close_bucket(struct packer *packer)
{
    struct built_table *out = packer->out;
    if (!has_room_for_bucket(packer)) {
        packer->place = (u32)out->words.count * 2;
        packer->code_count = packer->repeats_last_row = 0;
        vector_pad(&out->words, out->words.count + CHUNK_WORDS);
    }
    u32 first = packer->place - packer->repeats_last_row;
    for (u32 i = packer->repeats_last_row; i < packer->count; i++)
        write_row(packer, packer->rows[i]);
    out->words.at[out->table.index_at + packer->bucket++] = first * BUCKET_SIZE + packer->count - 1;
    if (packer->place > ROW_PLACES)
        out->table.buckets = packer->bucket - 1;
    packer->rows[0] = packer->rows[packer->count - 1];
    packer->count = packer->repeats_last_row = 1;
}

static void pack_row(struct packer *packer, u32 offset, u32 rule)
{
    const struct table *table = &packer->out->table;
    if (packer->rows[packer->count - 1].rule == rule)
        return;
    while (packer->bucket < MIN(offset / BUCKET_SIZE - table->first_bucket, table->buckets))
        close_bucket(packer);
    if (packer->bucket >= table->buckets)
        return;
    if (offset % BUCKET_SIZE == 0)
        packer->count = packer->repeats_last_row = 0;
    packer->rows[packer->count++] = (struct row){offset % BUCKET_SIZE, rule};
}

void table_pack(const struct row_set *set, struct built_table *out)
{
    u32 first_bucket = set->stretches.at[0].start / BUCKET_SIZE;
    u32 buckets = MIN(vector_last(&set->stretches)->end / BUCKET_SIZE + 1 - first_bucket, ROW_PLACES / 4);
    out->table = (struct table){.index_at = (u32)set->rules.count * RULE_WORDS, first_bucket, buckets};
    u32 rows_at = out->table.index_at + buckets;
    vector_reserve(&out->words, rows_at + (set->rows.count + set->stretches.count) * 2 / 3 + CHUNK_WORDS);
    vector_pad(&out->words, roundup(rows_at + 1, CHUNK_WORDS));
    memcpy(out->words.at, set->rules.at, set->rules.count * sizeof(struct rule));

    scoped(memory) u32 *code_of_rule = xcalloc(set->rules.count, sizeof(*code_of_rule));
    struct packer packer = {out, .count = 1, .place = 2 * rows_at, .code_of_rule = code_of_rule};
    vector_each (stretch, &set->stretches) {
        const struct row *row = &set->rows.at[stretch->first_row];
        for (u32 i = 0; i < stretch->row_count && row[i].offset < stretch->end; i++)
            pack_row(&packer, row[i].offset, row[i].rule);
        if (stretch == vector_last(&set->stretches) || stretch[1].start > stretch->end)
            pack_row(&packer, stretch->end, 0);
    }
    while (packer.bucket < out->table.buckets)
        close_bucket(&packer);
}
