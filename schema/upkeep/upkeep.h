/* Keeps a database within its age and its size. */
#pragma once

#include "schema/write/store_writer.h"

struct upkeep {
    bool has_changed; /* so commit */
    bool ids_went;    /* ids that no block has used of late may now be void */
    bool is_behind;
    bool is_cramped; /* some of the last hour had to go */
};

/* Bounds names, blocks and the WAL from the first commit on, before there has been any upkeep. */
void store_share_out_room(struct store_writer *store, const struct retention *retention, int64_t now);
/* Rolls up and expires, until about a deadline on CLOCK_MONOTONIC. Call it just after a commit. */
struct upkeep store_keep_up(struct store_writer *store, const struct retention *retention, int64_t now,
                            int64_t deadline);
