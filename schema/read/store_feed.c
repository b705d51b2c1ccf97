#include "schema/read/store_feed.h"

#include <sys/param.h>

#include "schema/format/tiers.h"
#include "schema/read/reader_state.h"

/* The start of the tier's slot that holds the time. Nothing is stored before 1970. */
static int64_t slot_of(int64_t time, enum tier tier)
{
    return slot_floor(MAX(time, 0), tier);
}

static int64_t last_block(struct database *db)
{
    return sql_run(db, "SELECT max(id) FROM blocks", NULL);
}

static int64_t slot_of_block(struct database *db, int64_t id)
{
    return sql_run(db, "SELECT slot_start FROM blocks WHERE id = ?", VALUES(INT(id)));
}

static struct feed_position position_before(struct database *db, int64_t time)
{
    int64_t first =
        sql_run(db, "SELECT min(id) FROM blocks INDEXED BY blocks_by_time WHERE tier = 0 AND slot_start >= ?",
                VALUES(INT(slot_of(time, TIER_FINE))));
    int64_t block = first ? first - 1 : last_block(db);
    return (struct feed_position){block, slot_of_block(db, block), time};
}

/* The finest tier that still has the time. */
static enum tier tier_at(struct database *db, int64_t time)
{
    enum tier tier = TIER_FINE;
    while (tier + 1 < TIER_COUNT && tier_kept_from(db, tier) > time)
        tier++;
    return tier;
}

struct error *feed_seek(struct store_reader *store, struct feed *feed, struct feed_position *out)
{
    struct database *db = &store->db;
    int64_t time = MAX(feed->window.since, 0);
    /* On to where the data starts, so that the time before is not taken for a loss. */
    for (enum tier tier = TIER_COUNT - 1; tier > TIER_FINE; tier--)
        if (tier == tier_at(db, time))
            time = MAX(time, MIN(tier_oldest(db, tier), tier_kept_from(db, tier - 1)));
    *out = position_before(db, slot_of(time, tier_at(db, time)));
    feed->last_block =
        sql_run(db, "SELECT max(id) FROM blocks INDEXED BY blocks_by_time WHERE tier = 0 AND slot_start < ?",
                VALUES(INT(feed->window.until)));
    return database_failure(db);
}

/* Ids start again in a database that has taken a damaged one's place. */
static bool is_from_elsewhere(struct database *db, struct feed_position at)
{
    int64_t slot = slot_of_block(db, at.block);
    return at.block > last_block(db) || (slot && slot != at.block_slot);
}

/* The first whole slot from the position's time on whose finer blocks have gone. */
static void find_coarse(struct store_reader *store, const struct feed *feed, struct feed_step *step)
{
    struct database *db = &store->db;
    int64_t time = step->next.time, start = MIN(tier_kept_from(db, TIER_FINE), feed->window.until);
    if (time >= start)
        return;
    for (enum tier tier = TIER_COUNT - 1; tier > TIER_FINE; tier--) {
        scoped(rows) sqlite3_stmt *row = sql_start(
            db,
            "SELECT slot_start, min(id), max(id) FROM blocks INDEXED BY blocks_by_time WHERE tier = ? AND kind IN (?, "
            "?)"
            " AND slot_start >= ? AND slot_start < ? GROUP BY slot_start ORDER BY slot_start LIMIT 1",
            VALUES(INT(tier), KIND_IDS(store, feed->kinds), INT(time), INT(MIN(start, tier_kept_from(db, tier - 1)))));
        if (!sql_next(db, row))
            continue;
        start = column_number(row, 0);
        step->blocks = (struct block_range){tier, start, column_number(row, 1), column_number(row, 2)};
    }
    enum tier tier = tier_at(db, time);
    if (tier_oldest(db, tier) > time)
        step->skipped = (struct window){time, start};
    else if (slot_of(time, tier) != time)
        step->skipped = (struct window){time, slot_of(time, tier) + tier_slot(tier)};
    step->next.time = step->blocks.last ? start + tier_slot(step->blocks.tier) : start;
}

static void find_fine(struct store_reader *store, const struct feed *feed, struct feed_step *step)
{
    struct database *db = &store->db;
    scoped(rows) sqlite3_stmt *rows = sql_start(
        db,
        "SELECT id, slot_start FROM blocks NOT INDEXED WHERE id > ? AND id <= ? AND tier = 0 AND kind IN (?, ?)"
        " AND slot_start >= ? AND slot_start < ? ORDER BY id",
        VALUES(INT(step->next.block), INT(feed->last_block), KIND_IDS(store, feed->kinds),
               INT(slot_of(feed->window.since, TIER_FINE)), INT(feed->window.until)));
    if (!sql_next(db, rows))
        return;
    struct block_range *blocks = &step->blocks;
    *blocks = (struct block_range){TIER_FINE, column_number(rows, 1), column_number(rows, 0), column_number(rows, 0)};
    while (sql_next(db, rows) && column_number(rows, 1) == blocks->slot_start)
        blocks->last = column_number(rows, 0);
    step->next =
        (struct feed_position){blocks->last, blocks->slot_start, MAX(step->next.time, blocks->slot_start + FINE_SLOT)};
    int64_t committed = sql_run(db, "SELECT until FROM runs ORDER BY id DESC LIMIT 1", NULL);
    step->may_grow = slot_of(committed, TIER_FINE) == blocks->slot_start;
}

struct error *feed_next(struct store_reader *store, const struct feed *feed, struct feed_position at,
                        struct feed_step *out)
{
    struct database *db = &store->db;
    *out = (struct feed_step){.next = is_from_elsewhere(db, at) ? position_before(db, at.time) : at};
    find_coarse(store, feed, out);
    if (!out->blocks.last)
        find_fine(store, feed, out);
    return database_failure(db);
}
