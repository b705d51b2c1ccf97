/*
 * Gives every sample once, to a reader that comes back for more. Fine blocks go in the order of their ids, which is
 * that of their first commits: a late sample, or one from after a step of the clock, is in a new block whatever its
 * time. Where fine blocks expired before their turn, coarse ones stand in, in order of time.
 */
#pragma once

#include "schema/read/store_reader.h"

struct feed_position {
    int64_t block;      /* the fine blocks up to this id have been given */
    int64_t block_slot; /* its slot, by which another database is told from this one */
    int64_t time;       /* no slot that has been given ends later */
};

struct feed {
    struct kind_names kinds;
    struct window window;
    int64_t last_block;
};

struct feed_step {
    struct block_range blocks; /* `last` is 0 if there are none */
    struct feed_position next;
    bool may_grow;         /* fprofd's last commit was within their slot */
    struct window skipped; /* what has expired, or is left only in a slot of which a part has been given */
};

/* The position before the samples from window.since on, and the last block that is now in the window. */
struct error *feed_seek(struct store_reader *store, struct feed *feed, struct feed_position *out);
struct error *feed_next(struct store_reader *store, const struct feed *feed, struct feed_position at,
                        struct feed_step *out);
