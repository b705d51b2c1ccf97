/* Reads a block's summary, as it is with today's names. */
#pragma once

#include "schema/format/block_rows.h"
#include "schema/read/reader_state.h"

/* A zeroed one is empty, and can be read into many times. */
struct block_summary {
    struct summary summary;
    struct reader packed; /* which its parts point into */
    struct buffer upgraded, mended;
};

/* `renamed` is what last_renaming gives. False if it is damaged. */
bool block_summary_read(struct store_reader *store, const struct block_row *row, struct reader sealed, int64_t renamed,
                        struct block_summary *out);
void block_summary_cleanup(struct block_summary *summary);

/* Opens the block with that id, and sets its row. `rows` must be reset once the block has been unpacked. False if it is
 * damaged. */
bool block_data_open(struct store_reader *store, int64_t id, sqlite3_stmt **rows, struct block_row *row,
                     struct buffer *scratch, struct block *out);
