/* Keeps a database and its control socket at one path, whatever becomes of the files. */
#pragma once

#include <sys/types.h>

#include "schema/format/control.h"
#include "schema/format/file.h"
#include "schema/upkeep/upkeep.h"

struct storage {
    char *path;
    struct store_writer *store; /* NULL while it cannot be opened */
    ino_t inodes[DATABASE_FILES];
    struct control control;
    int64_t next_repair; /* on CLOCK_MONOTONIC */
};

/* Fails only for what time will not mend: a wrong path, another's file, a second writer. */
struct error *storage_open(const char *path, struct storage **out);
void storage_close(struct storage *storage);
DEFINE_CLEANUP(storage, struct storage *, storage_close)

/* Tries to open the store, if it is closed, and to listen, if the socket is gone. */
struct error *storage_restore(struct storage *storage);
/* Fails if the open store's files are no longer at their path, or have been written over. */
struct error *storage_check(struct storage *storage);
/* Whether this failure means that the store must be given up. */
bool storage_is_lost(const struct error *failure);
/* After a failure that means that. True if the store has been mended, and may be kept. */
bool storage_repair(struct storage *storage, const struct error *failure);
/* Closes the store, and sets it aside if it is damaged. */
void storage_give_up(struct storage *storage, const struct error *failure);
