/*
 * All that fprof knows of earlier formats.
 *
 * A reader leaves the file alone, and sees each table through a stand-in that has the current columns.
 * A writer changes the tables at once, in a transaction that touches no sample or name. What takes longer is left as
 * tasks in the table `migration`, and is done in steps while sampling goes on. Each of those states is whole.
 */
#pragma once

#include "schema/format/block_rows.h"

/* For a reader: makes the connection show the current format. */
void migrate_view(struct database *db);
/* For the writer: brings the tables to the current format. */
void migrate_start(struct database *db);
/* While `db->is_migrating`: rewrites about so many bytes, in the caller's transaction. */
void migrate_step(struct database *db, uint64_t bytes);

enum block_blob {
    BLOCK_SUMMARY,
    BLOCK_DATA
};

/* Takes the seal off a blob, which may still be in an earlier format, and then goes into `scratch`. False if it is
 * damaged. */
bool block_blob_open(const struct database *db, const struct block_row *row, enum block_blob which, struct reader *blob,
                     struct buffer *scratch);
