/* Keeps the WAL within its room. A reader's snapshot makes it grow, and is given up when the room is used. */
#pragma once

#include <stdint.h>

struct store_writer;

/* Sizes between two commits. All are 0 for a WAL that has no bound. */
struct wal_room {
    uint64_t usual;     /* it stays below this unless a reader holds it back */
    uint64_t least;     /* it may have this much however large the database is */
    uint64_t most;      /* and no more than this however small */
    uint64_t with_file; /* for the two together */
};

/* While a reader holds the WAL back: its size, and that of the file's free pages, which it cannot use. Otherwise 0. */
uint64_t wal_bound_held_bytes(struct store_writer *store);
/* Call it outside a transaction. */
void wal_bound_keep(struct store_writer *store);
