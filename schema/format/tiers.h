/*
 * Each tier's blocks are rolled up into the next one's when their slot there closes, and are then marked as rolled.
 * So every sample is in exactly one block that is not rolled, and a tier can be thinned without losing any.
 */
#pragma once

#include "schema/format/rows.h"
#include "schema/model/model.h"

/* The start of the oldest slot in a tier, or INT64_MAX. */
static inline int64_t tier_oldest(struct database *db, enum tier tier)
{
    return sql_run(db, "SELECT coalesce(min(slot_start), ?) FROM blocks WHERE tier = ?",
                   VALUES(INT(INT64_MAX), INT(tier)));
}

/* A tier has nothing before this time but blocks that wait to be rolled up. */
static inline int64_t tier_kept_from(struct database *db, enum tier tier)
{
    int64_t whole_rows = 0;
    table_check_pages(db, TABLE(TIERS));
    scoped(rows) sqlite3_stmt *rows = rows_select(db, TABLE(TIERS), "", NULL);
    for (; rows_next(db, TABLE(TIERS), rows); whole_rows++)
        if (column_number(rows, 0) == tier)
            return column_number(rows, 1);
    /* A damaged page gives no answer, which must not pass for an empty table. */
    if (1 + whole_rows == sql_run(db, "SELECT 1 + count(*) FROM tiers", NULL))
        return 0;
    /* Its row may be the damaged one. */
    return sql_run(db, "SELECT slot_start FROM blocks WHERE tier = ? AND rolled ORDER BY slot_start",
                   VALUES(INT(tier)));
}

/* Summaries of samples from before this time may lack functions that locations have been given since. */
static inline int64_t last_renaming(struct database *db)
{
    return sql_run(db, "SELECT max(renamed) FROM modules", NULL);
}

static inline void raise_horizon(struct database *db, enum tier tier, int64_t time)
{
    int64_t kept_from = tier_kept_from(db, tier);
    row_put(db, TABLE(TIERS), VALUES(INT(tier), INT(time > kept_from ? time : kept_from)));
}
