/*
 * The rows of `blocks`, and what guards them.
 *
 * Each of a row's two blobs ends in a seal: a checksum of the blob and of the row's other columns. That cannot show a
 * row that a query no longer finds. So `slots` has the sum of a digest of each slot's blocks, to compare with those
 * found.
 */
#pragma once

#include "common/buffer.h"
#include "schema/format/database.h"
#include "schema/model/model.h"

/* The columns that the indexes have. */
struct block_entry {
    int64_t id, slot_start, samples;
    enum tier tier;
    uint32_t kind;
    uint64_t program_hash;
};

#define BLOCK_ENTRY_COLUMNS "id, tier, slot_start, kind, program, samples"
struct block_entry block_entry_of(sqlite3_stmt *row);

struct block_row {
    struct block_entry entry;
    struct window sampled;
    int64_t most_lost; /* about the most weight that one branch has lost to `[small calls]` */
};

#define BLOCK_ROW_COLUMNS BLOCK_ENTRY_COLUMNS ", since, until, most_lost"
enum {
    BLOCK_PROGRAM_COLUMN = 4,
    BLOCK_ENTRY_COLUMN_COUNT = 6,
    BLOCK_ROW_COLUMN_COUNT = 9
};
struct block_row block_row_of(sqlite3_stmt *row);

void block_seal(const struct block_row *row, struct buffer *blob);
/* Takes the seal off. False if it is not the right one. */
bool block_unseal(const struct block_row *row, struct reader *blob);

int64_t block_digest(const struct block_entry *entry);
/* Adds to a slot's sums: that of all its blocks, and that of those that are not rolled. */
void slot_add_digests(struct database *db, enum tier tier, int64_t slot_start, int64_t all, int64_t unrolled);
/* For when the next tier has its samples. */
void block_mark_rolled(struct database *db, const struct block_entry *entry);
/* Makes the sums of those slots anew, from the blocks that are there. */
void slots_recount(struct database *db, enum tier tier, struct window slots);
/* Deletes a tier's blocks before that time: the rolled ones, or all. */
void blocks_delete_before(struct database *db, enum tier tier, int64_t time, bool only_rolled);
