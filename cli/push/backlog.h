/* Which part goes next. The cursor's parts are a stack, at whose bottom lie those that are set aside as doubtful. */
#pragma once

#include "cli/push/cursor.h"
#include "cli/push/push_log.h"

struct backlog {
    const char *database; /* NULL for a foreign file, which is one batch */
    struct feed feed;
    struct cursor cursor;
    struct push_log *log;
    /* Until something becomes of the newest batch, the cursor can go back to before it. */
    bool can_rewind;
    struct feed_position before;
    size_t parts_before;
};

/* With a stored cursor the window only says where a new one starts, and slots that are still open wait. */
struct error *backlog_open(struct backlog *backlog, const char *cursor);
void backlog_cleanup(struct backlog *backlog);

/* Puts the part to send last in the cursor, unless there are none. After a failure, new data has its turn first. */
struct error *backlog_choose(struct backlog *backlog, bool has_failed);
void backlog_set_aside(struct backlog *backlog, struct part part);
/* So that a batch which expires during an outage is found again in a coarser tier. */
void backlog_rewind(struct backlog *backlog);
struct error *backlog_save(struct backlog *backlog);
