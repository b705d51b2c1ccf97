#include "cli/push/backlog.h"

#include "cli/formats/database.h"
#include "common/time_text.h"

/* This long after a slot ends, fprofd has closed it without being asked. */
#define CLOSING_TIME (2 * SECOND)

static bool has_changed(const struct backlog *backlog, enum cursor_aspect aspect)
{
    const char *before = backlog->cursor.use.texts[aspect];
    return before && strcmp(before, backlog->use->texts[aspect]) != 0;
}

static void adopt_use(struct backlog *backlog, enum cursor_aspect aspect)
{
    free(backlog->cursor.use.texts[aspect]);
    backlog->cursor.use.texts[aspect] = xstrdup(backlog->use->texts[aspect]);
}

/* --follow is about new data, and a service must start after its settings were edited. So it goes on, and says so. */
static struct error *check_use(struct backlog *backlog, enum cursor_aspect aspect, bool follows)
{
    const struct cursor *cursor = &backlog->cursor;
    if (!has_changed(backlog, aspect))
        return NULL;
    const char *name = cursor_aspect_names[aspect], *before = cursor->use.texts[aspect];
    if (!follows)
        return error_new("%s is the cursor of another %s, `%s`; give this one its own --cursor, or delete that file's "
                         "line `%s` to go on from where it is",
                         cursor->path, name, before, name);
    scoped(vector) struct buffer time = {0};
    time_append(&time, cursor->position.time);
    log_line("%s was the cursor of another %s, `%s`; this one goes on from %s", cursor->path, name, before,
             buffer_text(&time));
    adopt_use(backlog, aspect);
    return NULL;
}

static struct error *open_cursor(struct backlog *backlog, const struct push_options *options, bool *is_new)
{
    struct cursor *cursor = &backlog->cursor;
    TRY(cursor_open(cursor, options->cursor, is_new));
    bool renumbers = has_changed(backlog, CURSOR_SELECTION) || has_changed(backlog, CURSOR_SPLIT);
    TRY(check_use(backlog, CURSOR_SELECTION, options->follows));
    TRY(check_use(backlog, CURSOR_STORE, options->follows));
    if (!renumbers)
        return NULL;
    /* A part is a range of stacks by number, so it would now stand for others, which may have been sent. */
    vector_each (part, &cursor->parts)
        push_log_unsent(backlog->log, block_range_slot(part->blocks), "as the selection or the labels have changed");
    cursor->parts.count = 0;
    return NULL;
}

struct error *backlog_open(struct backlog *backlog, const struct push_options *options)
{
    const char *cursor = options->cursor;
    if (!backlog->database) {
        vector_push(&backlog->cursor.parts, {.to = TO_THE_END});
        return NULL;
    }
    bool is_new = true;
    if (cursor)
        TRY(open_cursor(backlog, options, &is_new));
    enum sync_result sync;
    scoped(store_reader) struct store_reader *store = NULL;
    TRY(database_input_open(backlog->database, &sync, &store));
    if (is_new)
        TRY(feed_seek(store, &backlog->feed, &backlog->cursor.position));
    if (cursor)
        backlog->feed = (struct feed){backlog->feed.kinds, ALL_TIME, INT64_MAX};
    return cursor_save(&backlog->cursor);
}

void backlog_cleanup(struct backlog *backlog)
{
    cursor_cleanup(&backlog->cursor);
}

static struct error *read_step(const struct backlog *backlog, struct feed_step *step)
{
    scoped(store_reader) struct store_reader *store = NULL;
    TRY(store_reader_open(backlog->database, &store));
    return feed_next(store, &backlog->feed, backlog->cursor.position, step);
}

/*
 * Whether the slot of fprofd's last commit can get no more blocks. That is so once fprofd has stopped, or has committed
 * at a time outside the slot.
 */
static bool has_closed(const char *database, int64_t slot_start)
{
    scoped(memory) char *log = path_beside_database(database, "-wal");
    if (access(log, F_OK) && errno == ENOENT)
        return true;
    int64_t now = clock_now(CLOCK_REALTIME);
    return (now < slot_start - CLOSING_TIME || now >= slot_start + FINE_SLOT + CLOSING_TIME) &&
           !sync_lags(control_sync(database));
}

static struct error *add_batch(struct backlog *backlog)
{
    struct cursor *cursor = &backlog->cursor;
    struct feed_step step;
    TRY(read_step(backlog, &step));
    if (step.skipped.since < step.skipped.until) {
        push_log_unsent(backlog->log, step.skipped, UNSENT_EXPIRED);
        cursor->position.time = step.skipped.until;
        TRY(backlog_save(backlog));
    }
    if (!step.blocks.last)
        cursor->position = step.next;
    if (!step.blocks.last || (cursor->path && step.may_grow && !has_closed(backlog->database, step.blocks.slot_start)))
        return NULL;
    backlog->can_rewind = true;
    backlog->before = cursor->position;
    backlog->parts_before = cursor->parts.count;
    cursor->position = step.next;
    vector_push(&cursor->parts, {step.blocks, .to = TO_THE_END});
    return NULL;
}

struct error *backlog_choose(struct backlog *backlog, bool has_failed)
{
    const struct cursor *cursor = &backlog->cursor;
    bool wants_new = !cursor->parts.count || (vector_last(&cursor->parts)->unclear_failures && has_failed);
    return wants_new && backlog->database ? add_batch(backlog) : NULL;
}

void backlog_set_aside(struct backlog *backlog, struct part part)
{
    struct cursor *cursor = &backlog->cursor;
    vector_extend(&cursor->parts, 1);
    memmove(cursor->parts.at + 1, cursor->parts.at, (cursor->parts.count - 1) * sizeof(part));
    cursor->parts.at[0] = part;
}

void backlog_rewind(struct backlog *backlog)
{
    if (!backlog->can_rewind)
        return;
    backlog->cursor.position = backlog->before;
    backlog->cursor.parts.count = backlog->parts_before;
    backlog->can_rewind = false;
}

struct error *backlog_save(struct backlog *backlog)
{
    backlog->can_rewind = false;
    /* Only now has the cursor moved. A run with a wrong URL must not tie it to that. */
    adopt_use(backlog, CURSOR_SELECTION);
    adopt_use(backlog, CURSOR_SPLIT);
    if (backlog->log->requests)
        adopt_use(backlog, CURSOR_STORE);
    return cursor_save(&backlog->cursor);
}
