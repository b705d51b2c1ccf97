#include "schema/upkeep/expiry.h"

#include <sys/param.h>

#include "schema/format/block_rows.h"
#include "schema/format/metric_rows.h"

int64_t time_at_age(struct database *db, int64_t now, int64_t age)
{
    scoped(rows) sqlite3_stmt *rows =
        rows_select(db, TABLE(RUNS), "WHERE since < ? ORDER BY until DESC", VALUES(INT(now)));
    for (int64_t reached = now; rows_next(db, TABLE(RUNS), rows);) {
        int64_t since = column_number(rows, 2), until = MIN(column_number(rows, 3), reached);
        if (until - since >= age)
            return until - age;
        age -= MAX(until - since, 0);
        reached = MIN(reached, since);
    }
    return INT64_MIN;
}

int64_t oldest_in_tier(struct database *db, enum tier tier)
{
    int64_t of_samples = tier_oldest(db, tier);
    int64_t rolled = metric_rows_oldest(db, tier, true), unrolled = metric_rows_oldest(db, tier, false);
    return MIN(of_samples, MIN(rolled, unrolled));
}

void forget_taken(struct database *db, int64_t count)
{
    for (int64_t run; count > 0 && (run = sql_run(db, "SELECT id FROM runs WHERE taken > 0 ORDER BY since", NULL));) {
        int64_t taken = MIN(count, sql_run(db, "SELECT taken FROM runs WHERE id = ?", VALUES(INT(run))));
        sql_run(db, "UPDATE runs SET taken = taken - ? WHERE id = ?", VALUES(INT(taken), INT(run)));
        count -= taken;
    }
}

static void expire_runs(struct database *db, int64_t before)
{
    sql_run(db, "DELETE FROM runs WHERE until <= ? AND taken = 0 AND id < (SELECT max(id) FROM runs)",
            VALUES(INT(before)));
    sql_run(db, "UPDATE runs SET since = min(until, ?1) WHERE since < ?1", VALUES(INT(before)));
}

void expire_before(struct database *db, int64_t time)
{
    int64_t count = 0, kept_from = time;
    for (enum tier tier = TIER_FINE; tier < TIER_COUNT; tier++) {
        const struct sql_value *range = VALUES(INT(tier), INT(slot_floor(time, tier)));
        count +=
            sql_run(db, "SELECT total(samples) FROM blocks WHERE NOT rolled AND tier = ? AND slot_start < ?", range);
        blocks_delete_before(db, tier, slot_floor(time, tier), false);
        metric_rows_delete_before(db, tier, slot_floor(time, tier), false);
        raise_horizon(db, tier, slot_floor(time, tier));
        kept_from = MIN(kept_from, oldest_in_tier(db, tier));
    }
    count += sql_run(db, "SELECT total(count) FROM losses WHERE until <= ?", VALUES(INT(kept_from)));
    for (const struct table *table = tables; table < tables + TABLE_COUNT; table++)
        if (table->expires)
            table_run(db, table, "DELETE FROM %s WHERE until <= ?", VALUES(INT(kept_from)));
    forget_taken(db, count);
    expire_runs(db, kept_from);
}

int64_t oldest_slot(struct database *db, enum tier *of_tier)
{
    int64_t oldest = INT64_MAX;
    for (enum tier tier = TIER_FINE; tier < TIER_COUNT; tier++) {
        int64_t start = oldest_in_tier(db, tier);
        *of_tier = start <= oldest && start != INT64_MAX ? tier : *of_tier;
        oldest = MIN(oldest, start);
    }
    return oldest;
}

/* Deletes the tier's oldest blocks that the next tier has, if their slot there ends by `before`. */
static bool delete_oldest_rolled(struct database *db, enum tier tier, int64_t before)
{
    int64_t oldest =
        sql_run(db, "SELECT coalesce((SELECT slot_start FROM blocks WHERE tier = ? AND rolled ORDER BY slot_start), ?)",
                VALUES(INT(tier), INT(INT64_MAX)));
    int64_t of_metrics = metric_rows_oldest(db, tier, true);
    oldest = MIN(oldest, of_metrics);
    if (oldest == INT64_MAX || slot_floor(oldest, tier + 1) + tier_slot(tier + 1) > before)
        return false;
    int64_t end = slot_floor(oldest, tier + 1) + tier_slot(tier + 1);
    for (enum tier lower = TIER_FINE; lower <= tier; lower++) {
        blocks_delete_before(db, lower, end, true);
        metric_rows_delete_before(db, lower, end, true);
        raise_horizon(db, lower, end);
    }
    return true;
}

bool delete_oldest_detail(struct database *db, int64_t before)
{
    /* The tier of minutes only saves time while the fine one lasts, so the two go together. */
    if (delete_oldest_rolled(db, TIER_MINUTE, before))
        return true;
    for (enum tier tier = TIER_FINE; tier + 1 < TIER_COUNT; tier++)
        if (delete_oldest_rolled(db, tier, before))
            return true;
    return false;
}

bool delete_detail_or_oldest(struct database *db, int64_t before)
{
    if (delete_oldest_detail(db, before))
        return true;
    enum tier tier = TIER_FINE;
    int64_t oldest = oldest_slot(db, &tier);
    if (oldest == INT64_MAX || oldest + tier_slot(tier) > before)
        return false;
    expire_before(db, oldest + tier_slot(tier));
    return true;
}
