/* The socket beside a live database, through which a reader asks fprofd to commit what it holds. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

/* Beside the file itself, as the WAL is, whichever link names it. The caller frees it. */
char *path_beside_database(const char *database, const char *suffix);

enum sync_result {
    SYNC_DONE,      /* the database has every sample taken before the call */
    SYNC_NO_DAEMON, /* nothing is writing to it */
    SYNC_NO_REPLY,  /* fprofd runs but has not committed in time, so the database lags */
};

/* Call it before opening the database. Waits a second at most. */
enum sync_result control_sync(const char *database);

/* fprofd's side. A connection is the request; control_reply answers and closes it. */
struct error *control_listen(const char *database, int *listener);
void control_reply(int connection, bool committed);
void control_remove(const char *database);
