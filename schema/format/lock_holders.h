/* Where SQLite puts its locks, and who holds them. */
#pragma once

#include "common/buffer.h"

enum {
    /* In the database, outside WAL mode: a byte for a writer that waits, a byte for the writer, and the readers'. */
    LOCK_PENDING_AT = 0x40000000,
    LOCK_SHARED_AT = LOCK_PENDING_AT + 2,
    LOCK_SHARED_SIZE = 510,
    /* In the -shm file, a byte each: for writing, checkpoints and recovery, and then the read marks. */
    SHM_LOCKS_AT = 120,
    SHM_FIRST_READ_MARK = 3,
    SHM_LOCK_COUNT = 8,
};

/* These append the likes of `process 12 (sqlite3)`, or nothing. They leave out the caller's own process. */
void lock_holders_name_writers(struct buffer *out, const char *database);
void lock_holders_name_readers(struct buffer *out, const char *database);
