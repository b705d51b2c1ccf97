/*
 * Decides what to send next. The cursor's parts are a stack, whose top is sent first. Parts that failed for no clear
 * reason are set aside at its bottom.
 */
#pragma once

#include "cli/commands/push.h"
#include "cli/push/cursor.h"
#include "cli/push/push_log.h"

struct backlog {
    const char *database; /* NULL for a foreign file, which is one batch */
    struct feed feed;
    struct cursor cursor;
    const struct cursor_use *use; /* of this run */
    struct push_log *log;
    /* Until the cursor is next saved, it can go back to just before the newest batch. */
    bool can_rewind;
    struct feed_position before;
    size_t parts_before;
};

/* With a cursor file, the window only says where a new cursor starts, and a slot is sent only after it has closed. */
struct error *backlog_open(struct backlog *backlog, const struct push_options *options);
void backlog_cleanup(struct backlog *backlog);

/*
 * Leaves the next part to send on top of the cursor's stack, if there is one. After a failure, new data goes before
 * parts that were set aside.
 */
struct error *backlog_choose(struct backlog *backlog, bool has_failed);
void backlog_set_aside(struct backlog *backlog, struct part part);
/*
 * Moves the cursor back to before the newest batch. If that expires during an outage, it is then found again in a
 * coarser tier.
 */
void backlog_rewind(struct backlog *backlog);
struct error *backlog_save(struct backlog *backlog);
