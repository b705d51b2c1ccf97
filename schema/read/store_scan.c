/* Finds, unpacks and trims the blocks of a query. */
#include <sys/param.h>

#include "common/progress.h"
#include "schema/format/tiers.h"
#include "schema/read/scan_plan.h"

struct listed_block {
    int64_t id, slot_start, most_lost;
    struct window sampled;
    enum tier tier;
    enum sample_kind kind;
};

struct store_scan {
    struct store_reader *store;
    struct store_query query;
    VECTOR(struct listed_block) listed;
    size_t next;
    struct id_map threads_of_pid;
    struct thread_ids wanted; /* of the block at hand, in its order */
    struct block block;
    struct summary summary;
    int64_t renamed;
    struct scan_result *result;
};

void store_scan_end(struct store_scan *scan)
{
    vector_free(&scan->listed);
    id_map_free(&scan->threads_of_pid);
    vector_free(&scan->wanted);
    block_cleanup(&scan->block);
    summary_cleanup(&scan->summary);
    free(scan);
}

static void find_threads_of_pid(struct store_scan *scan)
{
    struct database *db = &scan->store->db;
    scoped(rows) sqlite3_stmt *rows =
        sql_start(db, "SELECT threads.id FROM processes JOIN threads ON process = processes.id WHERE pid = ?",
                  VALUES(INT(scan->query.pid)));
    while (sql_next(db, rows))
        id_map_set(&scan->threads_of_pid, column_id(rows, 0), 1);
}

static void keep_wanted_threads(struct store_scan *scan)
{
    const struct store_query *query = &scan->query;
    size_t kept = 0;
    vector_each (thread, &scan->wanted)
        if ((!query->pid || id_map_get(&scan->threads_of_pid, *thread)) &&
            (!query->wants_thread || query->wants_thread(query->context, *thread)))
            scan->wanted.at[kept++] = *thread;
    scan->wanted.count = kept;
}

/* A wait counts for its part inside the window. */
static void clip_wait(struct sample *wait, struct window window)
{
    int64_t start = MAX(wait->time, window.since),
            end = MIN((int64_t)((uint64_t)wait->time + (uint64_t)wait->weight), window.until);
    if (start < end) {
        wait->time = start;
        wait->weight = (int64_t)((uint64_t)end - (uint64_t)start);
    }
}

static void keep_wanted_samples(struct store_scan *scan, enum sample_kind kind)
{
    struct window window = scan->block.places.count ? ALL_TIME : scan->query.window;
    size_t kept = 0, next = 0;
    vector_each (sample, &scan->block.samples) {
        while (next + 1 < scan->wanted.count && scan->wanted.at[next] < sample->thread)
            next++;
        if (kind == KIND_OFFCPU)
            clip_wait(sample, window);
        if (scan->wanted.at[next] == sample->thread && sample->time >= window.since && sample->time < window.until)
            scan->block.samples.at[kept++] = *sample;
    }
    scan->block.samples.count = kept;
}

static bool summary_will_do(const struct store_scan *scan, const struct listed_block *row)
{
    const struct store_query *query = &scan->query;
    if (!query->visit_summary || row->tier != TIER_FINE)
        return query->visit_summary;
    return query->joins_owners && !query->pid && !query->wants_thread && row->sampled.since >= scan->renamed &&
           row->sampled.since >= query->window.since && row->sampled.until <= query->window.until;
}

static struct error *visit_summary(struct store_scan *scan, const struct listed_block *row, bool *is_wanted)
{
    const struct store_query *query = &scan->query;
    struct summary *summary = &scan->summary;
    struct database *db = &scan->store->db;
    scoped(rows) sqlite3_stmt *found = sql_start(db, "SELECT summary FROM blocks WHERE id = ?", VALUES(INT(row->id)));
    if (!sql_next(db, found))
        return NULL;
    TRY(summary_parse(column_blob(found, 0), summary));
    scan->wanted.count = 0;
    vector_each (owner, &summary->owners)
        vector_push(&scan->wanted, owner->thread);
    keep_wanted_threads(scan);
    *is_wanted = scan->wanted.count || !summary->owners.count;
    if (query->joins_owners && scan->wanted.count == summary->owners.count)
        return query->visit_summary(query->context, &summary->whole, row->slot_start);
    size_t next = 0;
    vector_each (owner, &summary->owners) {
        if (next < scan->wanted.count && scan->wanted.at[next] == owner->thread) {
            TRY(query->visit_summary(query->context, owner, row->slot_start));
            next++;
        }
    }
    return NULL;
}

static struct error *read_block(struct store_scan *scan, const struct listed_block *row)
{
    struct database *db = &scan->store->db;
    scoped(rows) sqlite3_stmt *data = sql_start(db, "SELECT data FROM blocks WHERE id = ?", VALUES(INT(row->id)));
    if (!sql_next(db, data))
        return NULL;
    TRY(block_threads(column_blob(data, 0), &scan->wanted));
    keep_wanted_threads(scan);
    if (!scan->wanted.count)
        return NULL;
    TRY(block_unpack(column_blob(data, 0), row->slot_start, &scan->block));
    keep_wanted_samples(scan, row->kind);
    return NULL;
}

static struct error *visit_row(struct store_scan *scan, const struct listed_block *row)
{
    const struct store_query *query = &scan->query;
    enum tier tier = row->tier;
    struct scan_result *result = scan->result;
    bool is_wanted = false, takes_summary = summary_will_do(scan, row);
    scan->block.samples.count = 0;
    TRY(error_wrap(takes_summary ? visit_summary(scan, row, &is_wanted) : read_block(scan, row),
                   "%s is damaged: block %lld", scan->store->db.path, (long long)row->id));
    progress_count(scan->block.samples.count);
    if (tier != TIER_FINE && (is_wanted || scan->block.samples.count))
        result->longest_slot = MAX(result->longest_slot, tier_slot(tier));
    result->has_old_names |= is_wanted && row->sampled.since < scan->renamed;
    if (tier == TIER_FINE && takes_summary)
        result->summed =
            window_join(result->summed, (struct window){row->sampled.since, row->sampled.until - BLOCK_TIME_UNIT + 1});
    if (!scan->block.samples.count)
        return NULL;
    result->block = row->id;
    result->tier = tier;
    result->kind = row->kind;
    result->most_lost += (double)row->most_lost;
    return query->visit(query->context, &scan->block);
}

#define SELECT_BLOCKS(index)                                                                                           \
    "SELECT id, slot_start, most_lost, since, until, kind FROM blocks INDEXED BY " index                               \
    " WHERE tier = ?2 AND slot_start >= ?3 AND slot_start < ?4 AND " BLOCK_IS_WANTED " AND id BETWEEN ?6 AND ?7"

static void list_blocks(struct store_scan *scan, const char *sql, enum tier tier, struct window slots)
{
    struct database *db = &scan->store->db;
    const struct block_range *range = scan->query.blocks;
    scoped(rows) sqlite3_stmt *rows =
        sql_start(db, sql,
                  VALUES(INT(scan->query.kinds), INT(tier), INT(slots.since), INT(slots.until), INT(scan->query.pid),
                         INT(range ? range->first : 0), INT(range ? range->last : INT64_MAX)));
    while (sql_next(db, rows))
        vector_push(&scan->listed, {column_number(rows, 0),
                                    column_number(rows, 1),
                                    column_number(rows, 2),
                                    {column_number(rows, 3), column_number(rows, 4)},
                                    tier,
                                    column_id(rows, 5)});
}

struct store_scan *store_scan_start(struct store_reader *store, const struct store_query *query,
                                    struct scan_result *result)
{
    scoped(vector) struct plan plan = {0};
    const struct block_range *range = query->blocks;
    *result = (struct scan_result){range ? query->window : plan_scan(store, query, &plan), .summed = NO_TIME};
    struct store_scan *scan = xcalloc(1, sizeof(*scan));
    *scan = (struct store_scan){.store = store, .query = *query, .result = result};
    scan->query.window = result->window;
    if (query->visit_summary)
        scan->renamed = last_renaming(&store->db);
    if (query->pid)
        find_threads_of_pid(scan);
    if (range)
        list_blocks(scan, SELECT_BLOCKS("blocks_by_time"), range->tier,
                    (struct window){range->slot_start, range->slot_start + 1});
    vector_each (part, &plan) {
        list_blocks(scan, SELECT_BLOCKS("blocks_by_time"), part->tier, part->slots);
        for (int tier = (int)part->tier - 1; tier >= TIER_FINE; tier--)
            list_blocks(scan, SELECT_BLOCKS("blocks_to_roll") " AND NOT rolled", (enum tier)tier, part->slots);
    }
    return scan;
}

struct error *store_scan_step(struct store_scan *scan, bool *is_over)
{
    *is_over = scan->next == scan->listed.count;
    TRY(*is_over ? NULL : visit_row(scan, &scan->listed.at[scan->next++]));
    return scan->store->db.failure ? database_failure(&scan->store->db) : NULL;
}

struct error *store_scan(struct store_reader *store, const struct store_query *query, struct scan_result *result)
{
    scoped(store_scan) struct store_scan *scan = store_scan_start(store, query, result);
    for (bool is_over = false; !is_over;)
        TRY(store_scan_step(scan, &is_over));
    return NULL;
}
