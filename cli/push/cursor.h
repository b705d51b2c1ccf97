/* How far sending has come. Its file is replaced whole, and only one process uses it at a time. */
#pragma once

#include "schema/read/store_feed.h"

#define TO_THE_END UINT32_MAX

/* What one request carries: the stacks of a batch from `from` on and before `to`. */
struct part {
    struct block_range blocks;
    uint32_t from, to;
    /* These start again with the process. */
    unsigned unclear_failures;    /* how often it has failed for no clear reason, with others taken in between */
    uint64_t requests_at_failure; /* of requests, when it last did */
};

struct cursor {
    struct feed_position position;
    VECTOR(struct part) parts; /* what is before the position, and still to send */
    char *path;                /* NULL if it is not stored */
    int lock;
};

/* *is_new says that there was no file yet. */
struct error *cursor_open(struct cursor *cursor, const char *path, bool *is_new);
struct error *cursor_save(const struct cursor *cursor);
void cursor_cleanup(struct cursor *cursor);
