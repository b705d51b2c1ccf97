/* Finds, unpacks and trims the blocks of a query. */
#include <sys/param.h>

#include "common/progress.h"
#include "schema/scan_plan.h"

struct scan {
    struct store_reader *store;
    const struct store_query *query;
    struct id_map threads_of_pid;
    struct thread_ids wanted; /* of the block at hand, in its order */
    struct block block;
    struct summary summary;
    struct scan_result *result;
};

static void scan_cleanup(struct scan *scan)
{
    id_map_free(&scan->threads_of_pid);
    vector_free(&scan->wanted);
    block_cleanup(&scan->block);
    summary_cleanup(&scan->summary);
}

static void find_threads_of_pid(struct scan *scan)
{
    struct database *db = &scan->store->db;
    scoped(rows) sqlite3_stmt *rows =
        sql_start(db, "SELECT threads.id FROM processes JOIN threads ON process = processes.id WHERE pid = ?",
                  VALUES(INT(scan->query->pid)));
    while (sql_next(db, rows))
        id_map_set(&scan->threads_of_pid, column_id(rows, 0), 1);
}

static void keep_wanted_threads(struct scan *scan)
{
    const struct store_query *query = scan->query;
    size_t kept = 0;
    vector_each (thread, &scan->wanted)
        if ((!query->pid || id_map_get(&scan->threads_of_pid, *thread)) &&
            (!query->wants_thread || query->wants_thread(query->context, *thread)))
            scan->wanted.at[kept++] = *thread;
    scan->wanted.count = kept;
}

static void keep_wanted_samples(struct scan *scan)
{
    struct window window = scan->block.places.count ? ALL_TIME : scan->query->window;
    size_t kept = 0, next = 0;
    vector_each (sample, &scan->block.samples) {
        while (next + 1 < scan->wanted.count && scan->wanted.at[next] < sample->thread)
            next++;
        if (scan->wanted.at[next] == sample->thread && sample->time >= window.since && sample->time < window.until)
            scan->block.samples.at[kept++] = *sample;
    }
    scan->block.samples.count = kept;
}

enum {
    ID,
    TIER,
    SLOT_START,
    MOST_LOST,
    SUMMARY
};

/* Sets the summary to what is wanted of it. Its rows are unpacked only if some owner is. */
static struct error *read_summary(struct scan *scan, struct reader packed)
{
    struct summary *summary = &scan->summary;
    TRY(summary_unpack(packed, false, summary));
    scan->wanted.count = 0;
    vector_each (owner, &summary->owners)
        vector_push(&scan->wanted, owner->thread);
    keep_wanted_threads(scan);
    if (scan->wanted.count && scan->query->wants_summary_rows)
        TRY(summary_unpack(packed, true, summary));
    size_t kept = 0, kept_rows = 0, row = 0;
    vector_each (owner, &summary->owners) {
        struct summary_owner found = *owner;
        if (kept < scan->wanted.count && scan->wanted.at[kept] == found.thread) {
            if (kept_rows != row)
                memmove(summary->rows.at + kept_rows, summary->rows.at + row,
                        found.row_count * sizeof(*summary->rows.at));
            summary->owners.at[kept++] = found;
            kept_rows += found.row_count;
        }
        row += found.row_count;
    }
    summary->owners.count = kept;
    summary->rows.count = kept_rows;
    return NULL;
}

static struct error *read_block(struct scan *scan, sqlite3_stmt *row)
{
    struct database *db = &scan->store->db;
    scoped(rows) sqlite3_stmt *data =
        sql_start(db, "SELECT data FROM blocks WHERE id = ?", VALUES(INT(column_number(row, ID))));
    if (!sql_next(db, data))
        return NULL;
    TRY(block_threads(column_blob(data, 0), &scan->wanted));
    keep_wanted_threads(scan);
    if (!scan->wanted.count)
        return NULL;
    TRY(block_unpack(column_blob(data, 0), column_number(row, SLOT_START), &scan->block));
    keep_wanted_samples(scan);
    return NULL;
}

static struct error *visit_row(struct scan *scan, sqlite3_stmt *row)
{
    const struct store_query *query = scan->query;
    enum tier tier = column_id(row, TIER);
    scan->block.samples.count = scan->summary.owners.count = 0;
    TRY(error_wrap(tier != TIER_FINE && query->visit_summary ? read_summary(scan, column_blob(row, SUMMARY))
                                                             : read_block(scan, row),
                   "%s is damaged: block %lld", scan->store->db.path, (long long)column_number(row, ID)));
    progress_count(scan->block.samples.count);
    if (!scan->block.samples.count && !scan->summary.owners.count)
        return NULL;
    struct scan_result *result = scan->result;
    result->longest_slot = MAX(result->longest_slot, tier == TIER_FINE ? 0 : tier_slot(tier));
    if (scan->summary.owners.count)
        return query->visit_summary(query->context, &scan->summary, column_number(row, SLOT_START));
    result->most_lost += (double)column_number(row, MOST_LOST);
    return query->visit(query->context, &scan->block);
}

static struct error *scan_part(struct scan *scan, const struct plan_part *part, enum tier tier)
{
#define SELECT_BLOCKS(index)                                                                                           \
    "SELECT id, tier, slot_start, most_lost, summary FROM blocks INDEXED BY " index                                    \
    " WHERE tier = ?2 AND slot_start >= ?3 AND slot_start < ?4 AND " BLOCK_IS_WANTED
    struct database *db = &scan->store->db;
    scoped(rows) sqlite3_stmt *rows = sql_start(
        db, tier == part->tier ? SELECT_BLOCKS("blocks_by_time") : SELECT_BLOCKS("blocks_to_roll") " AND NOT rolled",
        VALUES(INT(scan->query->kind), INT(tier), INT(part->slots.since), INT(part->slots.until),
               INT(scan->query->pid)));
    while (sql_next(db, rows))
        TRY(visit_row(scan, rows));
    return NULL;
}

struct error *store_scan(struct store_reader *store, const struct store_query *asked, struct scan_result *result)
{
    scoped(vector) struct plan plan = {0};
    *result = (struct scan_result){.window = plan_scan(store, asked, &plan)};
    struct store_query query = *asked;
    query.window = result->window;
    scoped(scan) struct scan scan = {.store = store, .query = &query, .result = result};
    if (query.pid)
        find_threads_of_pid(&scan);
    vector_each (part, &plan)
        for (int tier = (int)part->tier; tier >= TIER_FINE; tier--)
            TRY(scan_part(&scan, part, (enum tier)tier));
    return database_failure(&store->db);
}
