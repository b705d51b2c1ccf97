/* Deletes old blocks, and the rows that tell of their time. */
#pragma once

#include "schema/format/tiers.h"

/*
 * Age counts only the time in which fprofd ran, so that a clock that leaps ahead expires nothing.
 * INT64_MIN if it has not run for that long.
 */
int64_t time_at_age(struct database *db, int64_t now, int64_t age);
/* The start of the oldest slot that has samples or metrics, or INT64_MAX. */
int64_t oldest_in_tier(struct database *db, enum tier tier);
/* The same in any tier. */
int64_t oldest_slot(struct database *db, enum tier *of_tier);
/* For samples that are deleted, so that the runs keep saying that stored + lost = taken. */
void forget_taken(struct database *db, int64_t count);
/* Deletes every slot that ends by then. */
void expire_before(struct database *db, int64_t time);

/* Each takes one step, in the slots that end by `before`. False if there is nothing to delete. */
bool delete_oldest_detail(struct database *db, int64_t before);
bool delete_detail_or_oldest(struct database *db, int64_t before);
