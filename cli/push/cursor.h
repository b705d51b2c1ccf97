/* How far sending has come. Its file is replaced whole, and only one process uses it at a time. */
#pragma once

#include "cli/push/cursor_use.h"
#include "schema/read/store_feed.h"

#define TO_THE_END UINT32_MAX

/* What one request carries: the stacks of a batch from `from` to just before `to`. */
struct part {
    struct block_range blocks;
    uint32_t from, to;
    /* These are not stored in the cursor's file. */
    unsigned unclear_failures;    /* counted only if the store accepted other data in between */
    uint64_t requests_at_failure; /* how many requests had been accepted at its last failure */
};

static inline struct window block_range_slot(struct block_range blocks)
{
    return (struct window){blocks.slot_start, blocks.slot_start + tier_slot(blocks.tier)};
}

struct cursor {
    struct feed_position position;
    VECTOR(struct part) parts; /* data before the position that is still to be sent */
    struct cursor_use use;     /* what it has been used for so far */
    char *path;                /* NULL if it is not stored */
    int lock;
};

/* The word that starts an aspect's line in the file. */
extern const char *const cursor_aspect_names[CURSOR_ASPECTS];

/* *is_new says that there was no file yet. */
struct error *cursor_open(struct cursor *cursor, const char *path, bool *is_new);
struct error *cursor_save(const struct cursor *cursor);
void cursor_cleanup(struct cursor *cursor);
