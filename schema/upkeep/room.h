/* Shares max-size and the disk out among the database, its WAL and the files that have been set aside. */
#pragma once

#include "schema/format/set_aside.h"
#include "schema/write/store_writer.h"

/* The most bytes that each may take. */
struct room {
    uint64_t wal;                /* its share, and as much again for what one commit adds */
    uint64_t used;               /* the pages in use */
    uint64_t file;               /* those and the free ones */
    uint64_t used_for_last_hour; /* the pages in use, before any of the last hour goes */
    uint64_t held_wal;           /* what a full database leaves to a WAL that a reader holds back */
    uint64_t free_disk;
};

/* Tells the writer its share, and lists the files set aside that still have room. */
struct room share_out_room(struct store_writer *store, const struct retention *retention, int64_t now,
                           struct aside_files *aside);
