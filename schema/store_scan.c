/* Finds, unpacks and trims the blocks of a query. */
#include <sys/param.h>

#include "common/progress.h"
#include "schema/scan_plan.h"
#include "schema/tiers.h"

struct scan {
    struct store_reader *store;
    const struct store_query *query;
    struct id_map threads_of_pid;
    struct thread_ids wanted; /* of the block at hand, in its order */
    struct block block;
    struct summary summary;
    int64_t renamed;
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
    SINCE,
    UNTIL,
    SUMMARY
};

static bool summary_will_do(const struct scan *scan, sqlite3_stmt *row)
{
    const struct store_query *query = scan->query;
    if (!query->visit_summary || column_id(row, TIER) != TIER_FINE)
        return query->visit_summary;
    return query->joins_owners && !query->pid && !query->wants_thread && column_number(row, SINCE) >= scan->renamed &&
           column_number(row, SINCE) >= query->window.since && column_number(row, UNTIL) <= query->window.until;
}

static struct error *visit_summary(struct scan *scan, sqlite3_stmt *row, bool *is_wanted)
{
    const struct store_query *query = scan->query;
    struct summary *summary = &scan->summary;
    TRY(summary_parse(column_blob(row, SUMMARY), summary));
    scan->wanted.count = 0;
    vector_each (owner, &summary->owners)
        vector_push(&scan->wanted, owner->thread);
    keep_wanted_threads(scan);
    *is_wanted = scan->wanted.count || !summary->owners.count;
    if (query->joins_owners && scan->wanted.count == summary->owners.count)
        return query->visit_summary(query->context, &summary->whole, column_number(row, SLOT_START));
    size_t next = 0;
    vector_each (owner, &summary->owners) {
        if (next < scan->wanted.count && scan->wanted.at[next] == owner->thread) {
            TRY(query->visit_summary(query->context, owner, column_number(row, SLOT_START)));
            next++;
        }
    }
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
    struct scan_result *result = scan->result;
    bool is_wanted = false, takes_summary = summary_will_do(scan, row);
    scan->block.samples.count = 0;
    TRY(error_wrap(takes_summary ? visit_summary(scan, row, &is_wanted) : read_block(scan, row),
                   "%s is damaged: block %lld", scan->store->db.path, (long long)column_number(row, ID)));
    progress_count(scan->block.samples.count);
    if (tier != TIER_FINE && (is_wanted || scan->block.samples.count))
        result->longest_slot = MAX(result->longest_slot, tier_slot(tier));
    result->has_old_names |= is_wanted && column_number(row, SINCE) < scan->renamed;
    if (tier == TIER_FINE && takes_summary)
        result->summed = (struct window){MIN(result->summed.since, column_number(row, SINCE)),
                                         MAX(result->summed.until, column_number(row, UNTIL) - BLOCK_TIME_UNIT + 1)};
    if (!scan->block.samples.count)
        return NULL;
    result->most_lost += (double)column_number(row, MOST_LOST);
    return query->visit(query->context, &scan->block);
}

#define SELECT_BLOCKS(index)                                                                                           \
    "SELECT id, tier, slot_start, most_lost, since, until, summary FROM blocks INDEXED BY " index                      \
    " WHERE tier = ?2 AND slot_start >= ?3 AND slot_start < ?4 AND " BLOCK_IS_WANTED

static struct error *scan_range(struct scan *scan, const struct block_range *range)
{
    struct database *db = &scan->store->db;
    scoped(rows) sqlite3_stmt *rows =
        sql_start(db, SELECT_BLOCKS("blocks_by_time") " AND id BETWEEN ?6 AND ?7",
                  VALUES(INT(scan->query->kind), INT(range->tier), INT(range->slot_start), INT(range->slot_start + 1),
                         INT(scan->query->pid), INT(range->first), INT(range->last)));
    while (sql_next(db, rows))
        TRY(visit_row(scan, rows));
    return NULL;
}

static struct error *scan_part(struct scan *scan, const struct plan_part *part, enum tier tier)
{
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
    *result = (struct scan_result){.window = asked->blocks ? asked->window : plan_scan(store, asked, &plan),
                                   .summed = {INT64_MAX, INT64_MIN}};
    struct store_query query = *asked;
    query.window = result->window;
    scoped(scan) struct scan scan = {.store = store, .query = &query, .result = result};
    if (query.visit_summary)
        scan.renamed = last_renaming(&store->db);
    if (query.pid)
        find_threads_of_pid(&scan);
    if (query.blocks)
        TRY(scan_range(&scan, query.blocks));
    vector_each (part, &plan)
        for (int tier = (int)part->tier; tier >= TIER_FINE; tier--)
            TRY(scan_part(&scan, part, (enum tier)tier));
    return database_failure(&store->db);
}
