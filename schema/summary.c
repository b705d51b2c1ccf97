#include "schema/summary.h"

#include <zstd.h>

enum {
    COMPRESSION_LEVEL = 3
};

/* Nearly all samples weigh the same, so a weight is written as its difference from what its count suggests. */
static uint64_t usual_weight(const struct summary_owner *owner)
{
    return owner->total.count ? (uint64_t)owner->total.weight / owner->total.count : 0;
}

static void put_tally(struct buffer *out, struct tally tally, uint64_t usual)
{
    buffer_uleb(out, tally.count);
    buffer_zigzag(out, (int64_t)((uint64_t)tally.weight - tally.count * usual));
}

static struct tally get_tally(struct reader *in, uint64_t usual)
{
    uint64_t count = read_uleb(in);
    return (struct tally){count, (int64_t)((uint64_t)read_zigzag(in) + count * usual)};
}

void summary_pack(const struct summary *summary, struct buffer *out)
{
    scoped(vector) struct buffer rows = {0};
    buffer_uleb(out, summary->owners.count);
    size_t next = 0;
    vector_each (owner, &summary->owners) {
        buffer_uleb(out, owner->thread);
        buffer_uleb(out, owner->row_count);
        buffer_uleb(out, owner->incomplete);
        put_tally(out, owner->total, 0);
        for (uint32_t i = 0, previous = 0; i < owner->row_count; i++) {
            const struct summary_row *row = &summary->rows.at[next++];
            buffer_uleb(&rows, row->place.location - previous);
            buffer_uleb(&rows, row->place.frames);
            put_tally(&rows, row->self, usual_weight(owner));
            put_tally(&rows, row->total, usual_weight(owner));
            previous = row->place.location;
        }
    }
    size_t room = ZSTD_compressBound(rows.count);
    vector_reserve(out, out->count + room);
    size_t size = ZSTD_compress(out->at + out->count, room, rows.at, rows.count, COMPRESSION_LEVEL);
    if (ZSTD_isError(size))
        abort(); /* there is room, so memory has run out */
    out->count += size;
}

static bool unpack_rows(struct reader packed, struct summary *out)
{
    unsigned long long size = ZSTD_getFrameContentSize(packed.at, reader_left(&packed));
    if (size > BLOCK_UNPACKED_MAX)
        return false;
    vector_reserve(&out->scratch, size);
    static _Thread_local ZSTD_DCtx *context; /* making one costs more than most summaries */
    context = context ? context : ZSTD_createDCtx();
    if (ZSTD_decompressDCtx(context, out->scratch.at, size, packed.at, reader_left(&packed)) != size)
        return false;
    struct reader in = reader_of(out->scratch.at, size);
    vector_each (owner, &out->owners) {
        if (owner->row_count > reader_left(&in))
            return false;
        uint64_t usual = usual_weight(owner);
        struct summary_row *row = vector_extend(&out->rows, owner->row_count);
        for (uint32_t i = 0, location = 0; i < owner->row_count; i++, row++) {
            row->place.location = location += (uint32_t)read_uleb(&in);
            row->place.frames = (uint32_t)read_uleb(&in);
            row->self = get_tally(&in, usual);
            row->total = get_tally(&in, usual);
        }
    }
    return !in.overrun;
}

struct error *summary_unpack(struct reader packed, bool wants_rows, struct summary *out)
{
    out->owners.count = out->rows.count = 0;
    for (uint64_t count = read_uleb(&packed); count && !packed.overrun; count--) {
        struct summary_owner owner = {.thread = (uint32_t)read_uleb(&packed)};
        owner.row_count = (uint32_t)read_uleb(&packed);
        owner.row_count = wants_rows ? owner.row_count : 0;
        owner.incomplete = read_uleb(&packed);
        owner.total = get_tally(&packed, 0);
        vector_push(&out->owners, owner);
    }
    return packed.overrun || (wants_rows && !unpack_rows(packed, out)) ? error_new("bad summary") : NULL;
}

void summary_cleanup(struct summary *summary)
{
    vector_free(&summary->owners);
    vector_free(&summary->rows);
    vector_free(&summary->scratch);
}
