#include "schema/format/block_rows.h"

#include "common/hash.h"

struct block_entry block_entry_of(sqlite3_stmt *row)
{
    return (struct block_entry){
        .id = column_number(row, 0),
        .tier = column_id(row, 1) % TIER_COUNT,
        .slot_start = column_number(row, 2),
        .kind = column_id(row, 3),
        .program_hash = hash_string(column_text(row, BLOCK_PROGRAM_COLUMN), 0),
        .samples = column_number(row, 5),
    };
}

struct block_row block_row_of(sqlite3_stmt *row)
{
    return (struct block_row){
        block_entry_of(row), {column_number(row, 6), column_number(row, 7)}, column_number(row, 8)};
}

static uint64_t hash_entry(const struct block_entry *entry)
{
    return hash_bytes((int64_t[]){entry->slot_start, entry->samples, entry->tier, entry->kind}, 4 * sizeof(int64_t),
                      entry->program_hash);
}

static uint32_t seal_of(const struct block_row *row, const void *bytes, size_t size)
{
    uint64_t seed =
        hash_step(hash_step(hash_entry(&row->entry), (uint64_t)row->sampled.since), (uint64_t)row->sampled.until);
    return (uint32_t)hash_step(hash_step(seed, (uint64_t)row->most_lost), hash_bytes(bytes, size, 0));
}

void block_seal(const struct block_row *row, struct buffer *blob)
{
    uint32_t seal = seal_of(row, blob->at, blob->count);
    buffer_append(blob, &seal, sizeof(seal));
}

bool block_unseal(const struct block_row *row, struct reader *blob)
{
    struct reader rest = *blob, content = read_part(&rest, reader_left(&rest) - sizeof(uint32_t));
    if (read_u32(&rest) != seal_of(row, content.at, reader_left(&content)) || rest.overrun)
        return false;
    *blob = content;
    return true;
}

/* Never 0, and small enough to add up without overflow. */
int64_t block_digest(const struct block_entry *entry)
{
    return 1 + (int64_t)(hash_step(hash_entry(entry), (uint64_t)entry->id) >> 40);
}

void slot_add_digests(struct database *db, enum tier tier, int64_t slot_start, int64_t all, int64_t unrolled)
{
    sql_run(db,
            "INSERT INTO slots (tier, slot_start, digest, unrolled) VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE"
            " SET digest = digest + ?3, unrolled = unrolled + ?4",
            VALUES(INT(tier), INT(slot_start), INT(all), INT(unrolled)));
}

void block_mark_rolled(struct database *db, const struct block_entry *entry)
{
    sql_run(db, "UPDATE blocks SET rolled = 1 WHERE id = ?", VALUES(INT(entry->id)));
    slot_add_digests(db, entry->tier, entry->slot_start, 0, -block_digest(entry));
}

#define IN_SLOTS " WHERE tier = ? AND slot_start >= ? AND slot_start < ?"

void slots_recount(struct database *db, enum tier tier, struct window slots)
{
    const struct sql_value *range = VALUES(INT(tier), INT(slots.since), INT(slots.until));
    sql_run(db, "DELETE FROM slots" IN_SLOTS, range);
    static const char *const lists[] = {
        "SELECT " BLOCK_ENTRY_COLUMNS " FROM blocks INDEXED BY blocks_by_time" IN_SLOTS,
        "SELECT " BLOCK_ENTRY_COLUMNS " FROM blocks INDEXED BY blocks_to_roll" IN_SLOTS " AND NOT rolled",
    };
    for (int are_unrolled = 0; are_unrolled < 2; are_unrolled++) {
        scoped(rows) sqlite3_stmt *rows = sql_start(db, lists[are_unrolled], range);
        for (bool has_row = sql_next(db, rows); has_row;) {
            int64_t slot_start = column_number(rows, 2), sum = 0;
            for (; has_row && column_number(rows, 2) == slot_start; has_row = sql_next(db, rows)) {
                struct block_entry entry = block_entry_of(rows);
                sum += block_digest(&entry);
            }
            slot_add_digests(db, tier, slot_start, are_unrolled ? 0 : sum, are_unrolled ? sum : 0);
        }
    }
}

void blocks_delete_before(struct database *db, enum tier tier, int64_t time, bool only_rolled)
{
    const struct sql_value *range = VALUES(INT(tier), INT(time), INT(only_rolled));
    sql_run(db, "DELETE FROM blocks WHERE tier = ?1 AND slot_start < ?2 AND (rolled OR NOT ?3)", range);
    sql_run(db, "DELETE FROM slots WHERE tier = ?1 AND slot_start < ?2 AND NOT (unrolled AND ?3)", range);
    sql_run(db, "UPDATE slots SET digest = unrolled WHERE tier = ?1 AND slot_start < ?2", range);
}
