/*
 * Keeps read locks from stopping the writer, and keeps a second writer out.
 *
 * Whoever can read a file can put a read lock on any of its bytes, and SQLite would wait for that to go. So where it is
 * refused an exclusive lock, the writer takes a shared one in its place. Another writer's lock refuses that too, and
 * it keeps other writers out just as well. Only the locks that guard a reader's snapshot are respected, until the
 * writer evicts.
 */
#pragma once

#include "schema/format/database.h"

struct writer_locks {
    sqlite3_io_methods methods; /* first, so that SQLite's file leads here */
    const sqlite3_io_methods *original;
    int file;        /* of the database */
    int side_file;   /* PATH.lock, if `side_path` is set */
    char *side_path; /* set only if a reader has locked the byte that marks the writer */
    bool is_opening; /* readers cannot prevent the switch into WAL mode */
    bool is_evicting;
    bool has_early_readers; /* they may be reading the file as it was before WAL mode, and so hold no read mark */
    bool has_shared_file_lock;
    unsigned shared_shm_locks; /* a bit for each that stands in for an exclusive one */
};

/* Fails if another of fprof's writers has the file. The descriptor must outlive the locks. */
struct error *writer_locks_claim(struct writer_locks *locks, int file, const char *path);
/* Takes over the locking of a connection that has just been opened. */
void writer_locks_attach(struct writer_locks *locks, sqlite3 *sqlite);
/* Call it once the file is in WAL mode. */
void writer_locks_end_opening(struct writer_locks *locks, bool may_have_early_readers);
/* Call it after the connection has been closed. */
void writer_locks_cleanup(struct writer_locks *locks);
