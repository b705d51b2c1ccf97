/*
 * Each tier's blocks are rolled up into the next one's when their slot there closes, and are then marked as rolled.
 * So every sample is in exactly one block that is not rolled, and a tier can be thinned without losing any.
 */
#pragma once

#include "schema/format/database.h"
#include "schema/model/model.h"

/* A tier has nothing before this time but blocks that wait to be rolled up. */
static inline int64_t tier_kept_from(struct database *db, enum tier tier)
{
    return sql_run(db, "SELECT kept_from FROM tiers WHERE tier = ?", VALUES(INT(tier)));
}

/* Summaries of samples from before this time may lack functions that locations have been given since. */
static inline int64_t last_renaming(struct database *db)
{
    return sql_run(db, "SELECT max(renamed) FROM modules", NULL);
}

/* The start of the oldest slot in a tier, or INT64_MAX. */
static inline int64_t tier_oldest(struct database *db, enum tier tier)
{
    return sql_run(db, "SELECT coalesce(min(slot_start), ?) FROM blocks WHERE tier = ?",
                   VALUES(INT(INT64_MAX), INT(tier)));
}

static inline void raise_horizon(struct database *db, enum tier tier, int64_t time)
{
    sql_run(db, "INSERT INTO tiers VALUES (?1, ?2) ON CONFLICT DO UPDATE SET kept_from = max(kept_from, ?2)",
            VALUES(INT(tier), INT(time)));
}
